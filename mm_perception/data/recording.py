"""What bags and LeRobot data sets look like to everything that reads them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple


class Message(NamedTuple):
    """One recorded message."""

    time: float  # seconds since its episode began, by the recorder's clock
    topic: str
    content: Any  # has the fields of its ROS type; None if this one message cannot be read


@dataclass(frozen=True)
class Stream:
    """One topic of a bag, or one feature of a data set, over all episodes."""

    type: str  # package/msg/Name: for a data set, the type that its messages imitate
    count: int
    rate: float | None  # messages a second, from the median interval
    readable: bool  # false if the type's definition is not known


class Recording(ABC):
    """A recording, opened read-only. Nothing is held in memory that grows with its length."""

    episodes: int
    problems: list[str]  # what is wrong but not fatal, each with its remedy; reading may add more

    @abstractmethod
    def streams(self) -> dict[str, Stream]:
        """Every stream, with the count of the messages that are really there."""

    @abstractmethod
    def messages(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        """One episode's messages on these topics, in the order of their times."""
