"""What every kind of sensor has, and what each must supply."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field

from mm_perception.documents import Section
from mm_perception.errors import InputError, InvalidReadingError

LARGEST = 1e15  # its square still fits float32

# (message, time of arrival) -> the reading, or None if the message does not complete one.
Decoder = Callable[[Any, float], np.ndarray | None]


def _check_topic(topic: str) -> str:
    if not re.fullmatch(r"[\w./-]{1,200}", topic, re.ASCII):
        raise InputError(f"{topic!r:.60} is no topic. Write it like /camera/image_raw.")
    return topic


Topic = Annotated[str, AfterValidator(_check_topic)]  # or the key of a LeRobot feature


class Sensor(Section):
    """A sensor as a rig describes it. A message is decoded to a reading, which is preprocessed.

    Messages are handled by field name, so live topics and recordings share this code.
    """

    TYPES: ClassVar[tuple[str, ...]]  # the messages that it reads; the stack publishes the first
    TOPIC: ClassVar[str] = ""  # what follows `sensors/NAME` when the stack publishes it
    LEARNT: ClassVar[tuple[str, ...]]  # keys that training settles, if the rig does not, for good
    DTYPE: ClassVar[type[np.generic]] = np.float32  # of a preprocessed reading
    SENSES_ITSELF: ClassVar[bool] = False  # whether it tells of the robot and not of its world

    kind: str
    topic: Topic | None = None  # someone else's driver
    required: bool | None = None  # by default, only joints that the action drives are
    rate: float | None = Field(default=None, gt=0)  # readings a second; training measures it
    max_age: float | None = Field(default=None, gt=0, le=10)  # seconds; by default a few periods
    history: int | None = Field(
        default=None, ge=1, le=16
    )  # ticks whose readings are fused together

    @property
    def has_driver(self) -> bool:
        """Whether the stack itself reads it from a device."""
        return False

    @property
    @abstractmethod
    def layout(self) -> tuple[int, ...]:
        """The axes of a preprocessed reading: any time, any height and width, then channels."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which a preprocessed reading is kept. Only a camera's is not flat."""
        return (math.prod(self.layout),)

    def reads(self, message_type: str) -> bool:
        """Whether `package/msg/Name` is a type that it can decode."""
        return message_type in self.TYPES

    def decoder(self) -> Decoder:
        """A new decoder for one stream of messages. It raises InvalidReadingError."""
        return lambda message, _: self.decode(message)

    def quick_decoder(self) -> Decoder:
        """The same for readings that will only be preprocessed, and may lack what that drops."""
        return self.decoder()

    def decode(self, message: Any) -> np.ndarray:
        """The reading in a message, for the kinds that have one in each."""
        raise NotImplementedError

    def settled(self, reading: np.ndarray) -> Self:
        """This sensor with the LEARNT keys that the rig left open, chosen to suit a reading."""
        return self

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Put a reading into an empty message of the first of TYPES, if the stack publishes it."""
        raise NotImplementedError

    @abstractmethod
    def preprocess(self, reading: Any) -> np.ndarray:
        """What the encoder takes, in training and in deployment. Raises InvalidReadingError."""

    def preprocess_many(self, readings: np.ndarray) -> np.ndarray:
        """The same for a batch that a world has made. Some kinds are quicker at that."""
        return np.stack([self.preprocess(reading) for reading in readings])

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """A reading that preprocesses to about this, which a decoder has made."""
        return ready.reshape(self.layout)


def finite(reading: Any) -> np.ndarray:
    """A reading as a float32 array of any shape, if every value is a usable number."""
    values = numbers(reading, axes=None)
    if not (usable := np.abs(values) < LARGEST).all():
        raise InvalidReadingError(f"it holds the value {values[~usable][0]}")
    return values.astype(np.float32)


def resampled(values: np.ndarray, count: int, axis: int = 0) -> np.ndarray:
    """The values with `count` steps along an axis: interpolated, or averaged where fewer."""
    if values.shape[axis] == count:
        return values
    import cv2

    rows = np.moveaxis(values, axis, 0)
    way = cv2.INTER_AREA if count < len(rows) else cv2.INTER_LINEAR
    made = cv2.resize(rows.reshape(len(rows), -1), (rows[0].size, count), interpolation=way)
    return np.moveaxis(made.reshape(count, *rows.shape[1:]), 0, axis)


def numbers(reading: Any, axes: int | None = 1) -> np.ndarray:
    """A reading as a float array with so many axes (None: any), none of them empty."""
    try:
        values = np.asarray(reading, np.float64)
    except (TypeError, ValueError):
        raise InvalidReadingError(f"{reading!r:.40} is not an array of numbers") from None
    if axes not in (None, values.ndim) or not values.size:
        needed = f"{axes} filled axes" if axes else "values"
        raise InvalidReadingError(f"its shape is {values.shape}; it needs {needed}")
    return values
