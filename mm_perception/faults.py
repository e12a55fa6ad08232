"""Ways to spoil readings, for measuring what a policy can stand."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from mm_perception.errors import InputError
from mm_perception.kinds.sensor import Sensor

GAINS = (0.8, 1.2)
NOISE = 5.0  # standard deviation, of 255
SHIFT = 2  # pixels

Readings = dict[str, np.ndarray]


# (reading, time in seconds) -> the reading as it goes on, or None if none does.
Fault = Callable[[np.ndarray, float], np.ndarray | None]


def make(kind: str, sensor: Sensor, seed: int = 0) -> Fault:
    """A fault of this kind, which begins with the first reading that it is given."""
    raise InputError(f"No fault {kind!r}.")


def perturbation(
    cameras: Collection[str], rng: np.random.Generator
) -> Callable[[Mapping[str, np.ndarray]], Readings]:
    """One episode's changed room: darker or brighter, noisy, and each camera moved a little."""
    gain = rng.choice(GAINS)
    shifts = {name: rng.integers(-SHIFT, SHIFT + 1, 2) for name in cameras}

    def perturb(readings: Mapping[str, np.ndarray]) -> Readings:
        changed = dict(readings)
        for name, (down, right) in shifts.items():
            height, width, _ = readings[name].shape
            rows = (np.arange(height) - down).clip(0, height - 1)
            columns = (np.arange(width) - right).clip(0, width - 1)
            picture = gain * readings[name][rows][:, columns]
            picture += NOISE * rng.standard_normal(picture.shape, np.float32)
            changed[name] = picture.round().clip(0, 255).astype(np.uint8)
        return changed

    return perturb
