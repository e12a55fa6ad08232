"""Latent in, safe command out: the agent, the guard, training and the `mm` command."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_control.agent import Agent

__all__ = ["Agent"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the guard and `mm --help` do not wait for ONNX Runtime.
    if name != "Agent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mm_control.agent import Agent

    return Agent
