"""Sensors whose reading is a few named numbers: the numeric fields of any message."""

import array
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import LARGEST, Sensor, finite, numbers

MAX_VALUES = 4096


class Vector(Sensor):
    """A fixed list of numbers."""

    TYPES: ClassVar[tuple[str, ...]] = ("mm_msgs/msg/Vector",)
    LEARNT: ClassVar[tuple[str, ...]] = ("fields", "names")

    fields: tuple[str, ...] | None = None  # such as wrench.force or points.0.x; by default `data`
    names: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=MAX_VALUES)

    @property
    def layout(self) -> tuple[int, ...]:
        """One number for each name."""
        return (len(self.names or ()),)

    def reads(self, message_type: str) -> bool:
        """Any type may have the fields."""
        return self.kind == "vector" or super().reads(message_type)

    def decode(self, message: Any) -> np.ndarray:
        """The numbers under each of `fields`, in order."""
        return gather(message, self.fields or ("data",))

    def settled(self, reading: np.ndarray) -> Self:
        """Number the values, if the rig does not name them."""
        return self.model_copy(update={"names": self.names or tuple(map(str, range(len(reading))))})

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Set the message's `data`."""
        message.data = array.array("d", reading.tolist())

    def preprocess(self, reading: Any) -> np.ndarray:
        """The numbers as float32, if they are all there and finite."""
        values = numbers(reading, axes=None).ravel()
        if values.shape != self.shape:
            raise InvalidReadingError(f"it has {values.size} values, not {self.shape[0]}")
        usable = np.abs(values) < LARGEST
        if not usable.all():
            first = int(usable.argmin())
            raise InvalidReadingError(f"{(self.names or ())[first]} is {values[first]}")
        return values.astype(np.float32)

    def preprocess_many(self, readings: np.ndarray) -> np.ndarray:
        """All at once."""
        return finite(readings) if self.kind == "vector" else super().preprocess_many(readings)


def field_names(message: Any) -> list[str]:
    """The fields of a message from rclpy or from a recording, in the order of its definition."""
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    # A recorded message lists its constants too, which are in capitals.
    return [name for name in getattr(message, "__dict__", ()) if name.islower() and name[0] != "_"]


def gather(message: Any, paths: tuple[str, ...]) -> np.ndarray:
    """Every number in and below these dotted paths, other than those of headers."""
    parts = []
    for path in paths:
        value = message
        for step in path.split("."):
            try:
                value = value[int(step)] if step.isdecimal() else getattr(value, step)
            except (AttributeError, IndexError, TypeError):
                known = ", ".join(field_names(value)) or "no named fields"
                raise InvalidReadingError(
                    f"no field {path!r}: at {step!r} there is {known}"
                ) from None
        parts += _flatten(value)
    values = np.concatenate(parts or [[]], dtype=np.float64)
    if not 0 < values.size <= MAX_VALUES:
        raise InvalidReadingError(
            f"{list(paths)} hold {values.size} numbers, not 1 to {MAX_VALUES}"
        )
    return values


def _flatten(value: Any) -> list[Any]:
    if isinstance(value, str):
        return []
    if isinstance(value, bytes):
        return [list(value)]
    if isinstance(value, int | float | np.generic | np.ndarray | array.array):
        return [np.ravel(value)]
    if not isinstance(value, list | tuple):
        value = [getattr(value, name) for name in field_names(value) if name != "header"]
    return [part for item in value for part in _flatten(item)]
