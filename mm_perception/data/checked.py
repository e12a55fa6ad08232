"""What the readers of every format do alike: keep problems, and refuse what is not there."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path

from mm_perception.data.recording import Message, Recording, Stream
from mm_perception.errors import InputError, check_known


class CheckedRecording(Recording):
    """A subclass fills in `episodes` and the streams when it is opened, and supplies `_read`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems = []
        self._streams: dict[str, Stream] = {}
        self._obstacles: dict[str, str] = {}  # why a stream cannot be decoded, and the remedy

    def complain(self, problem: str) -> None:
        """Add to `problems`, once."""
        if problem not in self.problems:
            self.problems.append(problem)

    def streams(self) -> dict[str, Stream]:
        """Every stream, with the count of the messages that are really there."""
        return dict(self._streams)

    def messages(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        """One episode's messages on these topics, in the order of their times."""
        if not 0 <= episode < self.episodes:
            raise InputError(f"No episode {episode} in {self.path}. It has {self.episodes}.")
        readable = [topic for topic, stream in self._streams.items() if stream.readable]
        for topic in topics:
            if topic in self._obstacles:
                raise InputError(
                    f"{topic} in {self.path} cannot be decoded: {self._obstacles[topic]}. These "
                    f"can: {', '.join(readable) or 'none'}."
                )
            check_known("topic", topic, readable, str(self.path))
        return self._noting_malformed(self._read(episode, list(dict.fromkeys(topics))))

    def _noting_malformed(self, messages: Iterator[Message]) -> Iterator[Message]:
        for message in messages:
            if message.content is None:
                self.complain(
                    f"{message.topic} has messages that cannot be read; each costs one reading. "
                    "If they are many, copy or record it again."
                )
            yield message

    @abstractmethod
    def _read(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        """`messages`, for an episode and topics that are known to be there."""
