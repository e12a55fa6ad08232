"""Messages in, ticks out. Live topics and replayed recordings both come through here."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from mm_perception.align import Schedule
from mm_perception.errors import InvalidReadingError
from mm_perception.rig import Rig

if TYPE_CHECKING:
    from mm_perception.faults import Fault

T = TypeVar("T")


class Sink(Protocol):
    """What is told of readings. See `Perception`."""

    def take(self, name: str, reading: Any, now: float) -> None: ...
    def reject(self, name: str, reason: str, now: float) -> None: ...
    def lose(self, name: str, reason: str, now: float) -> None: ...


def decode(decoder: Callable[[Any, float], T], message: Any, now: float) -> T:
    """What a decoder makes of a message. However malformed, it raises only InvalidReadingError."""
    if message is None:
        raise InvalidReadingError("its message is damaged")
    try:
        return decoder(message, now)
    except InvalidReadingError:
        raise
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InvalidReadingError(f"its message is malformed: {error}") from None


class Intake:
    """Decodes each message, keeps the schedule, and tells the sink what serves each tick.

    A sensor's first reading after a tick goes on at once, so that the next tick need not encode
    it. Of any more, only the last does, so a fast sensor costs no more than a slow one.
    """

    def __init__(
        self, rig: Rig, schedule: Schedule, sink: Sink, taps: "Mapping[str, Fault] | None" = None
    ) -> None:
        self.schedule, self._sink, self._taps = schedule, sink, taps or {}
        self._decoders = {name: sensor.quick_decoder() for name, sensor in rig.sensors.items()}
        self._since_tick: dict[str, tuple[np.ndarray, float] | None] = {}

    def arrive(self, name: str, message: Any, now: float, stamp: int = 0) -> None:
        """Take in one message of a sensor."""
        try:
            reading = decode(self._decoders[name], message, now)
        except InvalidReadingError as error:
            if self.schedule.arrive(name, stamp, now):
                self._since_tick.pop(name, None)
                self._sink.reject(name, str(error), now)
            return
        if reading is not None and name in self._taps:
            reading = self._taps[name](reading, now)
        if reading is None or not self.schedule.arrive(name, stamp, now):
            return
        if name in self._since_tick:
            self._since_tick[name] = reading, now
        else:
            self._since_tick[name] = None
            self._sink.take(name, reading, now)

    def tick(self, now: float, why_silent: Callable[[str], str] = str) -> None:
        """Bring the sink up to date. Call it at `schedule.due()`."""
        for name, newest in self._since_tick.items():
            if newest:
                self._sink.take(name, *newest)
        self._since_tick.clear()
        for name in self.schedule.tick(now):
            self._sink.lose(name, why_silent(name), now)
