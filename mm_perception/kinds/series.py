"""Trajectories and other series. A reading is [time, ...], and may be of any length."""

import math
from collections import deque
from typing import Any, Self

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Decoder, Sensor, finite, resampled
from mm_perception.kinds.vector import MAX_VALUES, gather

LENGTH, LONGEST, SHORTEST = 32, 256, 4  # rows
KEPT_VALUES = 16_384  # of a reading, at most; a wide one is kept shorter


class Series(Sensor):
    """On a topic, each message gives one row, and a reading is the last `length` of them."""

    TYPES = ("mm_msgs/msg/Vector",)
    LEARNT = ("fields", "length", "width")

    fields: tuple[str, ...] | None = None  # as for a vector
    length: int | None = Field(default=None, ge=2, le=100_000)
    width: int | None = Field(default=None, ge=1, le=MAX_VALUES)

    @property
    def layout(self) -> tuple[int, ...]:
        """Rows x values."""
        width = self.width or 1
        return (max(min(self.length or LENGTH, LONGEST, KEPT_VALUES // width), SHORTEST), width)

    def reads(self, message_type: str) -> bool:
        """Any type may have the fields."""
        return True

    def decoder(self) -> Decoder:
        """Joins messages into windows."""
        rows: deque[np.ndarray] = deque(maxlen=self.length or LENGTH)

        def decode(message: Any, _: float) -> np.ndarray | None:
            row = gather(message, self.fields or ("data",))
            if rows and len(row) != len(rows[-1]):
                rows.clear()
            rows.append(row)
            return np.array(rows) if len(rows) == rows.maxlen else None

        return decode

    def settled(self, reading: np.ndarray) -> Self:
        """The reading's own length and width."""
        length, width = self.length or len(reading), self.width or math.prod(reading.shape[1:])
        return self.model_copy(update={"length": length, "width": width})

    def preprocess(self, reading: Any) -> np.ndarray:
        """The series stretched to the layout's rows."""
        values, (rows, width) = finite(reading), self.layout
        if not values.ndim or len(values) < 2 or values[0].size != width:
            raise InvalidReadingError(f"its shape is {values.shape}, not rows of {width} values")
        return resampled(values.reshape(-1, width), rows).ravel()
