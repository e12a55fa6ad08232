"""Sensors whose reading is a few named numbers."""

import array
from typing import Any

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor

LARGEST = 1e15  # its square still fits float32


class Vector(Sensor):
    """A fixed list of numbers."""

    MESSAGE = "mm_msgs/msg/Vector"
    LEARNT = ("names",)
    DTYPE = np.float32

    names: tuple[str, ...] = Field(min_length=1, max_length=4096)

    @property
    def shape(self) -> tuple[int, ...]:
        """One number for each name."""
        return (len(self.names),)

    def decode(self, message: Any) -> np.ndarray:
        """The message's `data`."""
        return np.asarray(message.data)

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Set the message's `data`."""
        message.data = array.array("d", reading.tolist())

    def preprocess(self, reading: Any) -> np.ndarray:
        """The numbers as float32, if they are all there and finite."""
        try:
            values = np.asarray(reading, np.float64)
        except (TypeError, ValueError):
            raise InvalidReadingError(f"{reading!r:.40} is not a list of numbers") from None
        if values.shape != self.shape:
            raise InvalidReadingError(f"its shape is {values.shape}, not {self.shape}")
        usable = np.abs(values) < LARGEST
        if not usable.all():
            first = int(usable.argmin())
            raise InvalidReadingError(f"{self.names[first]} is {values[first]}")
        return values.astype(np.float32)
