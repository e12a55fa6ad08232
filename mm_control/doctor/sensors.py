"""What a few seconds of a sensor's messages say about it."""

from typing import Any

import numpy as np

from mm_control.doctor.findings import FAULT, OK, WARNING, Finding
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds.images import ImageSensor
from mm_perception.rig import AGE_IN_PERIODS, Rig

WARN_ABOVE, FAULT_ABOVE = 0.01, 0.1  # share of the messages, or of the time
MAX_OFFSET = 0.1  # seconds
SLOW = 0.8  # of the rate that is expected
COSTLY_EVERY = 0.2  # seconds between pictures that are decoded; all would make us lose some

LESS_LOSS = (
    "Have its driver publish reliably, or smaller or compressed pictures; check the network, "
    "shared memory and the CPU's load."
)


class Trace:
    """Collects one sensor's messages. `trained` says that a bundle has fixed its rate."""

    def __init__(self, rig: Rig, name: str, *, trained: bool = False) -> None:
        self._rig, self._name, self._trained = rig, name, trained
        self._sensor = rig.sensors[name]
        self._decode = self._sensor.decoder()
        self.restart(0.0)

    def restart(self, now: float) -> None:
        """Measure from now on."""
        self._start, self._decode_due = now, now
        self.arrivals: list[float] = []
        self._stamps: list[float] = []
        self._offsets: list[float] = []
        self._tried, self._refusals = 0, list[str]()
        self._last: np.ndarray | None = None
        self._repeats = 0

    def hear(self, message: Any, now: float, wall: float) -> None:
        """A message that came at this steady time, and at this time of the system's clock."""
        self.arrivals.append(now)
        if (stamp := getattr(getattr(message, "header", None), "stamp", None)) is not None:
            self._stamps.append(stamp.sec + stamp.nanosec / 1e9)
            self._offsets.append(self._stamps[-1] - wall)
        if now < self._decode_due:
            return
        if isinstance(self._sensor, ImageSensor):
            self._decode_due = now + COSTLY_EVERY
        try:
            if (reading := self._decode(message, now)) is None:
                return
            self._sensor = self._sensor.settled(reading)
            self._sensor.preprocess(reading)
            self._repeats += self._last is not None and np.array_equal(reading, self._last)
            self._last = reading
        except (InvalidReadingError, InputError) as error:
            self._refusals.append(str(error))
        self._tried += 1

    def findings(self, now: float, trouble: str = "") -> list[Finding]:
        """The measurements first, then whatever is wrong. `trouble` is a known cause of silence."""
        subject, count = f"sensors.{self._name}", len(self.arrivals)
        values: dict[str, Any] = dict.fromkeys(("rate", "loss", "clock_offset", "missing"))
        values["messages"] = count
        if not count:
            silent = (
                f"{self._rig.topic(self._name)} has a publisher, but it sent nothing in "
                f"{now - self._start:.1f} s. Check that driver and its device."
            )
            return [Finding(subject, FAULT, trouble or silent, values)]
        arrivals, stamps = np.array(self.arrivals), np.array(self._stamps)
        if len(stamps) and stamps.any() and not self._rig.world:
            values["clock_offset"] = float(np.median(self._offsets))
        if count > 2 and arrivals[-1] > arrivals[0]:
            values["rate"] = float((count - 1) / (arrivals[-1] - arrivals[0]))
            values["loss"] = loss(stamps if _advance(stamps) else arrivals)
        gaps = np.diff([self._start, *arrivals, now])
        max_age = self._max_age(values["rate"])
        values["missing"] = float((gaps - max_age).clip(0).sum() / gaps.sum())
        wrong = [*self._timing(values, max_age), *self._content(), *self._clock(values)]
        if trouble:
            wrong.append((FAULT, trouble))
        summary = Finding(subject, OK, _summary(values), values)
        return [summary, *(Finding(subject, level, message) for level, message in wrong)]

    def _max_age(self, rate: float | None) -> float:
        if self._trained or self._sensor.rate or self._sensor.max_age:
            return self._rig.max_age(self._name)
        # Training will measure the rate, as we have.
        return AGE_IN_PERIODS / min(rate, self._rig.rate) if rate else np.inf

    def _timing(self, values: dict[str, Any], max_age: float) -> list[tuple[str, str]]:
        wrong, expected = [], self._sensor.rate
        if values["rate"] is None:
            wrong.append((WARNING, "Too few messages came to tell its rate. Raise --seconds."))
        elif expected and values["rate"] < SLOW * expected:
            slow = f"It is slower than the {expected:.3g} Hz that the rig expects."
            light = " In dim light, automatic exposure slows a camera."
            remedy = " Raise its driver's rate, or lower its `rate`."
            wrong.append((WARNING, slow + light * (self._sensor.kind == "camera") + remedy))
        if level := _level(values["loss"] or 0):
            wrong.append((level, f"{values['loss']:.0%} of its messages are lost. {LESS_LOSS}"))
        if level := _level(values["missing"]):
            missing = (
                f"It would be missing {values['missing']:.0%} of the time, since a reading serves "
                f"for {max_age:.3g} s. Make it faster and steadier, or raise its `max_age`."
            )
            wrong.append((level, missing))
        # A simulation runs as fast as the machine, or its pace, lets it.
        return [(WARNING, message) for _, message in wrong] if self._rig.world else wrong

    def _content(self) -> list[tuple[str, str]]:
        if refused := len(self._refusals):
            message = (
                f"{refused} of {self._tried} readings cannot be used: {self._refusals[-1]}. "
                "Change what its driver publishes, or the rig."
            )
            return [(FAULT if refused > FAULT_ABOVE * self._tried else WARNING, message)]
        if self._rig.world or not 1 < self._repeats == self._tried - 1:
            return []
        if isinstance(self._sensor, ImageSensor):
            return [(WARNING, "Its picture never changes. Uncover it, or restart its driver.")]
        if self._sensor.kind == "microphone" and not np.any(self._last):
            return [(WARNING, "Its sound is exactly zero. Unmute it.")]
        return []

    def _clock(self, values: dict[str, Any]) -> list[tuple[str, str]]:
        stamps, offset = self._stamps, values["clock_offset"]
        if not stamps or self._rig.world:
            return []
        if offset is None:
            cause = "Its stamps are zero. Have its driver stamp its messages."
        elif len(stamps) > 2 and stamps[0] == stamps[-1]:
            cause = "Its stamps stand still. Have its driver stamp each message afresh."
        elif abs(offset) > MAX_OFFSET:
            cause = (
                f"Its stamps are {abs(offset):.2f} s {'ahead of' if offset > 0 else 'behind'} "
                "this machine's clock. Synchronise the clocks (chrony), and check its driver's "
                "delay and use_sim_time."
            )
        else:
            return []
        return [(WARNING, f"{cause} The stack itself goes by arrival.")]


def loss(times: np.ndarray) -> float | None:
    """The share of a periodic stream that its gaps say is absent. None if it comes in bursts.

    ROS 2 messages carry no number, so the period is taken to be the usual gap.
    """
    gaps = np.diff(times)
    if np.quantile(gaps, 0.25) <= gaps.mean() / 4:
        return None
    period = np.median(gaps[gaps <= 1.75 * np.quantile(gaps, 0.25)])
    excess = gaps / period - 1
    extra = np.rint(excess)
    # Messages that are only late are made up for by short gaps after them. Most of those count
    # as -1; this finds the ones that round the other way.
    late = (extra[:-1] > 0) & (extra[1:] == 0) & (excess[:-1] + excess[1:] < extra[:-1] - 0.5)
    absent = max(extra.sum() - late.sum(), 0)
    return float(absent / (absent + len(gaps)))


def _advance(stamps: np.ndarray) -> bool:
    return len(stamps) > 2 and bool((np.diff(stamps) > 0).all())


def _level(share: float) -> str | None:
    return FAULT if share > FAULT_ABOVE else WARNING if share > WARN_ABOVE else None


def _summary(values: dict[str, Any]) -> str:
    parts = [f"{values['messages']} messages"]
    if values["rate"] is not None:
        parts[0] += f" at {values['rate']:.1f} Hz"
    parts.append("loss unknown" if values["loss"] is None else f"{values['loss']:.1%} lost")
    if values["clock_offset"] is not None:
        parts.append(f"clock offset {values['clock_offset']:+.3f} s")
    return f"{', '.join(parts)}."
