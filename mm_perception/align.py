"""When to tick, and which readings serve. Times are seconds on the receiver's steady clock."""

import math
from abc import ABC, abstractmethod

from mm_perception.rig import Rig

# In periods of the rig:
EARLIEST, LATEST = 0.4, 1.5  # from a tick on a complete set to the next tick
SAME_TICK = 0.25  # a reading this soon after a complete set was late for it, not early for the next
DRIFT = 0.01  # how far the sensors' clocks may pull the tick rate
STALL = 2.0  # this long past a deadline, it was this process that stood still

SAME_RATE = 0.05  # relative
SHORTEST_STALL = 0.05
RECOVERY = 1.0  # seconds after a stall, in which DDS may still be handing over what queued
LOCKSTEP_PATIENCE = 0.25  # for a sensor that has gone silent
MEETING = 0.4  # periods for which a robot waits for its teammates' observations
LOCKSTEP_IDLE = 2.0  # without a word from the world, all its sensors are lost


class Schedule(ABC):
    """Is told of each reading's arrival, and says when the next tick is due."""

    @abstractmethod
    def arrive(self, name: str, stamp: int, now: float) -> bool:
        """Note a reading. False if it must be dropped."""

    def announce(self, stamp: int, now: float) -> None:  # noqa: B027
        """Note that a simulated world has sent the readings of a step."""

    @abstractmethod
    def due(self) -> float:
        """When to tick, unless more arrives."""

    @abstractmethod
    def tick(self, now: float) -> list[str]:
        """Begin a tick. Returns the sensors that have no reading that serves it."""


class Realtime(Schedule):
    """Holds the rig's rate whatever arrives.

    It ticks as soon as each awaited sensor has a new reading, and at a deadline otherwise. A sensor
    is awaited if it runs at the rig's rate and met the last deadline, so a dead one delays a single
    tick by half a period. Devices' clocks are often wrong, so stamps count only after a stall, and
    only against how late they were before it.
    """

    def __init__(self, rig: Rig, now: float) -> None:
        self._period = 1 / rig.rate
        self._max_age = {name: rig.max_age(name) for name in rig.sensors}
        self._in_step = {
            name
            for name, sensor in rig.sensors.items()
            if math.isclose(sensor.rate or rig.rate, rig.rate, rel_tol=SAME_RATE)
        }
        self._arrived = dict.fromkeys(rig.sensors, -math.inf)
        self._awaited: set[str] = set()
        self._new_from = self._opens = self._deaf_until = now
        self._deadline, self._wary_until = now + self._period, now
        self._lateness: dict[str, tuple[int, float]] = {}  # the last stamp, and its seconds

    def arrive(self, name: str, stamp: int, now: float) -> bool:
        """Note a reading, unless it may have queued while this process was suspended."""
        self._notice_stall(now)
        if now < self._deaf_until or self._has_queued(name, stamp, now):
            return False
        self._arrived[name] = now
        if name in self._in_step:
            self._awaited.add(name)
        return True

    def due(self) -> float:
        """As soon as the rate allows if the set is complete, and else the deadline."""
        return self._opens if self._complete() else self._deadline

    def tick(self, now: float) -> list[str]:
        """Begin a tick. Returns the sensors whose last reading is past its age."""
        self._notice_stall(now)
        period = self._period
        if self._complete():
            self._opens = max(self._opens + (1 - DRIFT) * period, now + EARLIEST * period)
            self._deadline = min(self._deadline + (1 + DRIFT) * period, now + LATEST * period)
            self._new_from = now + SAME_TICK * period
        else:
            # If all are late, all stay awaited, or the first of them would make a set by itself.
            self._awaited = set(filter(self._is_new, self._awaited)) or self._awaited
            self._opens = max(self._opens + (1 - DRIFT) * period, now)
            self._deadline += period
            self._new_from = now  # or readings that come just after each deadline would never lead
        self._deadline = max(self._deadline, self._opens)
        return [name for name, at in self._arrived.items() if now - at > self._max_age[name]]

    def _has_queued(self, name: str, stamp: int, now: float) -> bool:
        late = now - stamp / 1e9
        if now >= self._wary_until:
            self._lateness[name] = stamp, late
            return False
        before, usual = self._lateness.get(name, (0, late))
        return bool(stamp and before and stamp != before and late > usual + self._max_age[name])

    def _is_new(self, name: str) -> bool:
        return self._arrived[name] >= self._new_from

    def _complete(self) -> bool:
        return bool(self._awaited) and all(map(self._is_new, self._awaited))

    def _notice_stall(self, now: float) -> None:
        if now > self._deadline + max(STALL * self._period, SHORTEST_STALL):
            self._deaf_until = self._deadline = now + self._period
            self._wary_until = now + RECOVERY


class Lockstep(Schedule):
    """Ticks once for each step of a world that waits, on the readings with that step's stamp."""

    def __init__(self, rig: Rig, now: float) -> None:
        self._stamps: dict[str, int | None] = dict.fromkeys(rig.sensors)
        self._awaited = set(rig.sensors)
        self._step: int | None = None
        self._since, self._patience = now, LOCKSTEP_PATIENCE

    def arrive(self, name: str, stamp: int, now: float) -> bool:
        """Note a reading."""
        self._stamps[name] = stamp
        self._awaited.add(name)
        return True

    def announce(self, stamp: int, now: float) -> None:
        """Note the step to tick for. A sensor that missed the last one is not awaited again."""
        if (last := self._step) is not None:  # or each new step would renew the wait for it
            stamps = self._stamps
            self._awaited = {n for n in self._awaited if (at := stamps[n]) and at >= last}
        self._step, self._since = stamp, now

    def due(self) -> float:
        """At once when the step's readings are all there."""
        if self._step is None:
            return self._since + LOCKSTEP_IDLE
        complete = all(self._stamps[name] == self._step for name in self._awaited)
        return self._since + (0 if complete else self._patience)

    def tick(self, now: float) -> list[str]:
        """Begin a tick. Returns the sensors that have no reading of this step."""
        lost = [name for name, at in self._stamps.items() if at is None or at != self._step]
        self._awaited.difference_update(lost)
        self._step, self._since = None, now
        return lost


class Meeting(Lockstep):
    """Waits at every step for every teammate, but not for long. A late message is a lost one."""

    def __init__(self, rig: Rig, now: float, *, lockstep: bool) -> None:
        super().__init__(rig, now)
        self._patience = LOCKSTEP_PATIENCE if lockstep else MEETING / rig.rate

    def announce(self, stamp: int, now: float) -> None:
        """Note the step to tick for."""
        self._step, self._since, self._awaited = stamp, now, set(self._stamps)
