"""Ways to spoil readings, for measuring what a policy can stand."""

import math
from collections import deque
from collections.abc import Callable, Collection, Mapping

import numpy as np

from mm_perception.errors import check_known
from mm_perception.kinds.images import ImageSensor
from mm_perception.kinds.sensor import Sensor

PICTURE_STATIC = 50.0  # standard deviation, of 255
RANGE_STATIC = 0.7  # the same, of a range's logarithm
STATIC = 0.3  # the same, and an offset, as a share of any other reading's size
COVERED = 0.4  # of a reading, from one of its ends
COVER_RANGE = 0.05  # metres
MUFFLED = 0.01
BUMP = 0.1  # of a picture's longer side, or of a sweep
DELAY = 0.5  # seconds
FLICKER = 0.5  # the chance that a reading is lost
RANGED = ("depth", "scan")

# A changed room, which is no fault:
GAINS = (0.8, 1.2)
NOISE = 5.0  # standard deviation, of 255
SHIFT = 2  # pixels

Readings = dict[str, np.ndarray]


# (reading, time in seconds) -> the reading as it goes on, or None if none does.
Fault = Callable[[np.ndarray, float], np.ndarray | None]


def make(kind: str, sensor: Sensor, seed: int = 0) -> Fault:
    """A fault of this kind, which begins with the first reading that it is given.

    It takes a picture, depths, ranges, a vector, or a block of sound [samples, channels], and
    leaves that array as it is.
    """
    check_known("fault", kind, KINDS)
    return KINDS[kind](sensor, np.random.default_rng(seed))


def _freeze(sensor: Sensor, rng: np.random.Generator) -> Fault:
    first: list[np.ndarray] = []

    def freeze(reading: np.ndarray, now: float) -> np.ndarray:
        if not first:
            first.append(reading.copy())
        return first[0].copy()

    return freeze


def _black(sensor: Sensor, rng: np.random.Generator) -> Fault:
    return lambda reading, now: np.zeros_like(reading)


def _nan(sensor: Sensor, rng: np.random.Generator) -> Fault:
    return lambda reading, now: np.full(reading.shape, np.nan, np.float32)


def _noise(sensor: Sensor, rng: np.random.Generator) -> Fault:
    def noise(reading: np.ndarray, now: float) -> np.ndarray:
        if isinstance(sensor, ImageSensor):
            # In specks as large as the encoder's pixels: finer ones vanish when it is shrunk.
            specks = rng.standard_normal((*sensor.shape[:2], *reading.shape[2:]), np.float32)
            rows, columns = (np.arange(n) * m // n for n, m in _sides(reading, sensor))
            draw = specks[rows][:, columns]
        else:
            draw = rng.standard_normal(reading.shape, np.float32)
        if sensor.kind == "camera":
            return (reading + PICTURE_STATIC * draw).round().clip(0, 255).astype(np.uint8)
        if sensor.kind in RANGED:
            return reading * np.exp(RANGE_STATIC * draw)
        return reading + STATIC * _size(sensor, reading) * draw

    return noise


def _cover(sensor: Sensor, rng: np.random.Generator) -> Fault:
    axis, from_end = rng.integers(2), rng.random() < 0.5
    value = {"camera": rng.integers(10, 60, 3), "depth": COVER_RANGE, "scan": COVER_RANGE}

    def cover(reading: np.ndarray, now: float) -> np.ndarray:
        if sensor.kind == "microphone":
            return reading * MUFFLED
        covered = reading.copy()
        view = covered.swapaxes(0, axis) if isinstance(sensor, ImageSensor) else covered
        view[:: -1 if from_end else 1][: math.ceil(COVERED * len(view))] = value.get(sensor.kind, 0)
        return covered

    return cover


def _shift(sensor: Sensor, rng: np.random.Generator) -> Fault:
    axis, sign = int(rng.integers(2)), int(rng.choice([-1, 1]))
    offset: list[float] = []

    def shift(reading: np.ndarray, now: float) -> np.ndarray:
        if isinstance(sensor, ImageSensor):
            side, step = reading.shape[axis], sign * round(BUMP * max(reading.shape[:2]))
            return reading.take((np.arange(side) - step).clip(0, side - 1), axis)
        if sensor.kind == "scan":
            return np.roll(reading, sign * math.ceil(BUMP * len(reading)))
        if not offset:
            offset.append(sign * STATIC * _size(sensor, reading))
        return reading + offset[0]

    return shift


def _delay(sensor: Sensor, rng: np.random.Generator) -> Fault:
    waiting: deque[tuple[float, np.ndarray]] = deque()

    def delay(reading: np.ndarray, now: float) -> np.ndarray:
        waiting.append((now, reading.copy()))
        while len(waiting) > 1 and waiting[1][0] <= now - DELAY + 1e-6:
            waiting.popleft()
        return waiting[0][1].copy()

    return delay


def _flicker(sensor: Sensor, rng: np.random.Generator) -> Fault:
    return lambda reading, now: None if rng.random() < FLICKER else reading


def _sides(reading: np.ndarray, sensor: Sensor) -> list[tuple[int, int]]:
    return list(zip(reading.shape[:2], sensor.shape[:2], strict=True))


def _size(sensor: Sensor, reading: np.ndarray) -> float:
    """The scale of a reading's values: that of loud sound, or at least 1."""
    if sensor.kind == "microphone":
        return 1.0
    return float(np.abs(reading).max(initial=1.0, where=np.isfinite(reading)))


KINDS: dict[str, Callable[[Sensor, np.random.Generator], Fault]] = {
    "freeze": _freeze,
    "black": _black,
    "noise": _noise,
    "nan": _nan,
    "cover": _cover,
    "shift": _shift,
    "delay": _delay,
    "flicker": _flicker,
}


def perturbation(
    cameras: Collection[str], rng: np.random.Generator
) -> Callable[[Mapping[str, np.ndarray]], Readings]:
    """One episode's changed room: darker or brighter, noisy, and each camera moved a little."""
    gain = rng.choice(GAINS)
    shifts = {name: rng.integers(-SHIFT, SHIFT + 1, 2) for name in cameras}

    def perturb(readings: Mapping[str, np.ndarray]) -> Readings:
        changed = dict(readings)
        for name in [name for name in shifts if name in readings]:
            down, right = shifts[name]
            height, width, _ = readings[name].shape
            rows = (np.arange(height) - down).clip(0, height - 1)
            columns = (np.arange(width) - right).clip(0, width - 1)
            picture = gain * readings[name][rows][:, columns]
            picture += NOISE * rng.standard_normal(picture.shape, np.float32)
            changed[name] = picture.round().clip(0, 255).astype(np.uint8)
        return changed

    return perturb
