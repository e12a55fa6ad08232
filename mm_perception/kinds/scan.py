"""Planar laser scanners. A reading is the range of each beam in metres, infinite for no echo."""

from typing import Any, Self

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor, numbers

SECTORS = 60
MAX_BEAMS = 100_000
NEAR = 0.5  # metres, at which closeness is a half


class Scan(Sensor):
    """The encoder gets how close the nearest echo of each sector is, from 0 (none) to 1."""

    TYPES = ("sensor_msgs/msg/LaserScan",)
    LEARNT = ("sectors",)

    sectors: int | None = Field(default=None, ge=1, le=1024)

    @property
    def layout(self) -> tuple[int, ...]:
        """One number for each sector."""
        return (self.sectors or SECTORS,)

    def decode(self, message: Any) -> np.ndarray:
        """The ranges. Drivers mark a failed beam by NaN, 0 or a value out of range (REP 117)."""
        ranges = numbers(message.ranges)
        if np.isnan(ranges).all():
            raise InvalidReadingError("every range is NaN")
        valid = (ranges > 0) & (ranges >= message.range_min) & (ranges <= message.range_max)
        return np.where(valid, ranges, np.where(ranges == -np.inf, message.range_min, np.inf))

    def settled(self, reading: np.ndarray) -> Self:
        """No more sectors than beams."""
        return self.model_copy(update={"sectors": self.sectors or min(SECTORS, len(reading))})

    def preprocess(self, reading: Any) -> np.ndarray:
        """Sectors are shares of the sweep, so the number of beams may vary, as on many lidars."""
        ranges, (sectors,) = numbers(reading), self.shape
        if not sectors <= len(ranges) <= MAX_BEAMS:
            raise InvalidReadingError(f"it has {len(ranges)} beams, not {sectors} to {MAX_BEAMS}")
        if not (ranges >= 0).all():
            raise InvalidReadingError("a range is NaN or negative")
        nearest = np.minimum.reduceat(ranges, np.arange(sectors) * len(ranges) // sectors)
        return (NEAR / (NEAR + nearest)).astype(np.float32)
