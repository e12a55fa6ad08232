"""What every kind of sensor has, and what each must supply."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from mm_perception.documents import Section


class Sensor(Section):
    """A sensor as a rig describes it. A message is decoded to a reading, which is preprocessed.

    Messages are handled by field name, so nothing here needs ROS.
    """

    MESSAGE: ClassVar[str]  # the type that the stack's own sources publish
    TOPIC: ClassVar[str] = ""  # what follows `sensors/NAME` in their topic
    LEARNT: ClassVar[tuple[str, ...]]  # the keys that cannot change after training
    DTYPE: ClassVar[type[np.generic]]  # of a preprocessed reading

    kind: str
    required: bool = False
    rate: float | None = Field(default=None, gt=0)  # readings a second; by default the rig's rate
    max_age: float | None = Field(default=None, gt=0)  # seconds; by default a few periods

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of a preprocessed reading."""

    @abstractmethod
    def decode(self, message: Any) -> np.ndarray:
        """The reading in a message. Raises InvalidReadingError."""

    @abstractmethod
    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Put a reading into an empty message of type MESSAGE."""

    @abstractmethod
    def preprocess(self, reading: Any) -> np.ndarray:
        """What the encoder takes, in training and in deployment. Raises InvalidReadingError."""
