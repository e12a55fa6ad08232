"""Labels. A reading is the name of a class, or each class's probability."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor, finite

MAX_CLASSES = 1000


def class_name(value: Any) -> str:
    """The one spelling of a class: 3, 3.0 and b"3" are all "3"."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def class_names(values: np.ndarray) -> Sequence[str]:
    """The classes among these values, in order."""
    return [class_name(value) for value in np.unique(values)]


class Label(Sensor):
    """On a topic it is any message whose `data` is a class's name or number."""

    TYPES = ("std_msgs/msg/String",)
    LEARNT = ("classes",)
    model_config = Sensor.model_config | {"coerce_numbers_to_str": True}

    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)

    @property
    def layout(self) -> tuple[int, ...]:
        """One number for each class."""
        return (len(self.classes),)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.classes)}

    def reads(self, message_type: str) -> bool:
        """Any type may have `data`."""
        return True

    def decode(self, message: Any) -> np.ndarray:
        """The probabilities, so that a fault can spoil them as it does any numbers."""
        return self.preprocess(message.data)

    def preprocess(self, reading: Any) -> np.ndarray:
        """Each class's probability."""
        if np.shape(reading) == self.layout and len(self.classes) > 1:
            return finite(reading)
        name = class_name(np.ravel(reading)[0]) if np.size(reading) == 1 else str(reading)
        if name not in self._places:
            raise InvalidReadingError(f"{name!r:.40} is none of {', '.join(self.classes):.200}")
        ready = np.zeros(self.layout, np.float32)
        ready[self._places[name]] = 1
        return ready

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """The name of the likeliest class."""
        return np.array(self.classes[ready.argmax()])
