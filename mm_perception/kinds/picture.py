"""Pictures and clips of any numbers, as data sets have them: grey, depth, heat, channels first."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds.sensor import Sensor, finite, resampled

MAX_CHANNELS = 4


class Picture(Sensor):
    """A reading is height x width, with perhaps up to four channels before or after.

    On a topic it is a message whose `data` has those numbers in order.
    """

    TYPES = ("mm_msgs/msg/Vector",)
    LEARNT = ("dimensions",)
    FRAMES: ClassVar[int] = 0  # that it keeps at most, if a reading has a first axis of time
    PIXELS: ClassVar[int] = 64 * 64  # that it keeps at most

    dimensions: Annotated[tuple[PositiveInt, ...], Field(max_length=4)] | None = None  # a reading's

    @model_validator(mode="after")
    def _check_dimensions(self) -> Self:
        axes = self._axes
        if self.dimensions and (len(axes) not in (2, 3) or self._sides[2] > MAX_CHANNELS):
            raise InputError(
                f"A {self.kind} is {'time x ' * bool(self.FRAMES)}height x width, with up to "
                f"{MAX_CHANNELS} channels, not {self.dimensions}. Choose another kind."
            )
        return self

    @property
    def _axes(self) -> tuple[int, ...]:
        return self.dimensions[bool(self.FRAMES) :] if self.dimensions else (1, 1)

    @property
    def _channels_first(self) -> bool:
        return len(self._axes) == 3 and self._axes[2] > MAX_CHANNELS

    @property
    def _sides(self) -> tuple[int, ...]:
        axes = self._axes
        return (*axes[1:], axes[0]) if self._channels_first else (*axes, 1)[:3]

    @property
    def layout(self) -> tuple[int, ...]:
        """Any frames, then height x width x channels."""
        height, width, channels = self._sides
        scale = min(math.sqrt(self.PIXELS / (height * width)), 1)
        frames = [min((self.dimensions or (1,))[0], self.FRAMES)] if self.FRAMES else []
        return (*frames, max(round(scale * height), 1), max(round(scale * width), 1), channels)

    def decode(self, message: Any) -> np.ndarray:
        """The message's `data` in the dimensions of a reading."""
        return np.asarray(message.data).reshape(self.dimensions or ())

    def settled(self, reading: np.ndarray) -> Self:
        """The reading's own dimensions."""
        return self.model_validate(dict(self) | {"dimensions": self.dimensions or reading.shape})

    def preprocess(self, reading: Any) -> np.ndarray:
        """The values, shrunk to the layout."""
        values, timed = finite(reading), bool(self.FRAMES)
        if values.shape == (math.prod(self.dimensions or ()),):
            values = values.reshape(self.dimensions or ())
        if values.shape[timed:] != self._axes:
            raise InvalidReadingError(f"its shape is {values.shape}, not {self.dimensions}")
        if self._channels_first:
            values = np.moveaxis(values, -3, -1)
        values = values.reshape(*values.shape[:timed], *self._sides)
        for axis, count in enumerate(self.layout):
            values = resampled(values, count, axis)
        return values.ravel()

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """A reading of the original dimensions."""
        values, dimensions = ready.reshape(self.layout), self.dimensions or ()
        for axis, count in enumerate(dimensions[: bool(self.FRAMES)] + self._sides):
            values = resampled(values, count, axis)
        return (np.moveaxis(values, -1, -3) if self._channels_first else values).reshape(dimensions)


class Clip(Picture):
    """A reading is any number of pictures in the order of time."""

    FRAMES = 16
    PIXELS = 48 * 48
