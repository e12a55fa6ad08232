"""Readings in, latent out: rigs, alignment, health, bundles and their ONNX graphs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_perception.perception import Perception

__all__ = ["Perception"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the guard and `mm --help` do not wait for ONNX Runtime.
    if name != "Perception":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mm_perception.perception import Perception

    return Perception
