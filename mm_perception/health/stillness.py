"""`frozen`: a reading that stays the same when a healthy one would not.

Sameness alone proves nothing, since a resting joint and a simulated camera repeat themselves. It
takes a sensor that is known to be noisy, or a robot that is known to move.
"""

import math
from collections.abc import Iterable

import numpy as np

from mm_perception.health import motion as motions
from mm_perception.health.motion import Motion
from mm_perception.health.state import FROZEN, Verdict
from mm_perception.health.thresholds import Packed, Range, Stillness
from mm_perception.rig import Rig

NOISY_SECONDS = 0.6  # of identical readings from a sensor with noise
LAG = 0.25  # seconds by which one real device may trail another
WORLD_LAG = 1.5  # readings; a gripper that closes edge-on to a camera changes no pixel at first
SPEED_LAG = 0.5  # seconds that a base may take to answer a step in its command
WITNESSED = 4  # sights of motion
OUTSEEN = 12  # the same, by which other cameras alone show a world's camera to be frozen
MARGIN, STILL_MARGIN = 2.0, 3.0  # over the most that healthy readings did
GLITCHES = 0.002  # the share of a recording that may itself have been frozen
REPEAT_SPAN, STILL_SPAN = 0.01, 0.15  # the least travel that must show, of all that was seen
SPEED_SECONDS = 0.1  # the same for integrals, in seconds at the largest speed


class Run:
    """Follows one sensor's run of readings that do not change."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._first: np.ndarray | None = None
        self._start: np.ndarray | None = None
        self._began, self._sights = 0.0, 0
        self.repeats, self.seconds = 0, 0.0

    def add(self, reading: np.ndarray, tolerance: float, now: float) -> None:
        """Go on with the run, or begin a new one if any value is off by over `tolerance`."""
        if self._first is None or _differs(self._first, reading, tolerance):
            self._motion.sights += self._first is not None and tolerance > 0
            self._first, self._began, self.repeats, self._start = reading.copy(), now, 0, None
        else:
            self.repeats += 1
            # From the first repeat on: a new scene may reach this sensor before it does the others.
            if self.repeats == 1:
                self._sights = self._motion.sights
            if self._start is None:
                self._start = self._motion.place()
            elif (unknown := np.isnan(self._start)).any():
                self._start[unknown] = self._motion.place()[unknown]
        self.seconds = now - self._began

    def forget(self) -> None:
        """Count the robot's travel afresh. What the cameras have seen meanwhile still counts."""
        self._start = None

    def travel(self) -> np.ndarray:
        """How far the robot has gone during the run, in each channel."""
        if self._start is None:
            return np.zeros(len(self._motion.state))
        return np.fmax(np.abs(self._motion.place() - self._start), 0)

    @property
    def sights(self) -> int:
        """How often the cameras have seen motion during the run."""
        return self._motion.sights - self._sights


def _differs(first: np.ndarray, reading: np.ndarray, tolerance: float) -> bool:
    if tolerance:
        return bool(np.count_nonzero(np.abs(first - reading) > tolerance))
    return first.tobytes() != reading.tobytes()


class Check:
    """Once it finds a sensor frozen, only a change of the reading clears it.

    With `by_sight`, what other cameras see counts as motion, since the robot's own sensors may have
    failed too. That is for a world, where nobody walks past a resting robot.
    """

    def __init__(self, limits: Stillness, run: Run, cause: str, *, by_sight: bool = False) -> None:
        self.run, self._limits, self._cause, self._by_sight = run, limits, cause, by_sight
        self._travel = limits.travel.unpack()
        self._verdict: Verdict = None
        self._due = math.inf

    def __call__(self, reading: np.ndarray, tolerance: float, now: float) -> Verdict:
        """Judge a new reading."""
        run, limits = self.run, self._limits
        run.add(reading, tolerance, now)
        if not run.repeats:
            self._verdict, self._due = None, math.inf
        elif not self._verdict:
            moved = bool((run.travel() > self._travel).any())
            moved = moved and (run.sights >= WITNESSED or not limits.needs_witness)
            moved = moved or (self._by_sight and run.sights >= OUTSEEN)
            self._due = min(self._due, now + limits.lag) if moved else math.inf
            if now >= self._due:
                self._verdict = FROZEN, f"its reading has not changed since {self._cause}"
            elif run.repeats > 1 and run.seconds > (limits.seconds or math.inf):
                self._verdict = FROZEN, "it repeats one reading, without its usual noise"
        return self._verdict


Tick = tuple[np.ndarray, float, np.ndarray, float]  # reading, tolerance, the motion's state, time


def follow(motion: Motion, pieces: Iterable[Iterable[Tick]]) -> tuple[np.ndarray, np.ndarray]:
    """The age [ticks] and the travel [ticks, channels] of the runs in recorded stretches."""
    ages, travels = [0.0], [np.zeros(len(motion.state))]
    for piece in pieces:
        run = Run(motion)
        for reading, tolerance, state, now in piece:
            motion.state = state
            run.add(reading, tolerance, now)
            ages.append(run.seconds)
            travels.append(run.travel())
    return np.array(ages), np.array(travels)


def calibrate(
    rig: Rig,
    name: str,
    seen: Range,
    sent: np.ndarray,
    runs: tuple[np.ndarray, np.ndarray],
    *,
    exact: bool,
    noisy: bool,
) -> Stillness:
    """A sensor's limits, from what `follow` found. `noisy` is whether it seems to have noise."""
    ages, travels = runs
    sensor = rig.sensors[name]
    period = 1 / min(sensor.rate or rig.rate, rig.rate)
    longest = float(np.quantile(ages, 0.99))
    rests = longest > NOISY_SECONDS / 2 + 2 * period
    own = motions.senses_itself(rig, name)
    least = _least_commanded(rig, name, sent) if own else _least_seen(rig, name, seen, sent, exact)
    if sensor.kind == "microphone" or (sensor.kind == "vector" and not own and rests):
        least[:] = np.inf  # a bumper, say, which owes the robot's motion nothing
    lag = (0.0 if own else WORLD_LAG * period) if rig.world else LAG
    if motions.gives_speeds(rig, name):
        # A commanded speed changes in one step, so only a change that went unanswered counts.
        lag = SPEED_LAG + period
        travels = np.roll(travels, math.ceil(lag * rig.rate), axis=0) * (ages > lag)[:, None]
    healthy = np.quantile(travels, 1 - GLITCHES * exact, axis=0, method="higher")
    driven = any(found and found[0] == name for found in rig.measured_by())
    return Stillness(
        seconds=max(NOISY_SECONDS, MARGIN * longest) if noisy and not rests else None,
        travel=Packed.of(np.maximum((MARGIN if exact else STILL_MARGIN) * healthy, least)),
        lag=lag,
        needs_witness=own and not driven and not motions.gives_speeds(rig, name),
    )


def _least_seen(rig: Rig, name: str, seen: Range, sent: np.ndarray, exact: bool) -> np.ndarray:
    """The travel that a sensor of the world must show: measured, or else commanded."""
    motion, share = Motion(rig), REPEAT_SPAN if exact else STILL_SPAN
    if not motion.witnesses(name):
        return _least_commanded(rig, "", sent) * share / REPEAT_SPAN
    least = np.where(seen.high.unpack() > seen.low.unpack(), share * motion.spans(seen), np.inf)
    least[motion.measured.stop :] = np.inf
    return least


def _least_commanded(rig: Rig, name: str, sent: np.ndarray) -> np.ndarray:
    """The commands that must show. Not a gripper's, which stalls on what it holds."""
    motion = Motion(rig)
    least, change = np.full(len(motion.state), np.inf), motions.least_commands(rig, sent)
    if name and motions.gives_speeds(rig, name):
        least[motion.commands] = np.where(motion.is_velocity, 4 * change, np.inf)
        return least
    ours = np.array([bool(found and found[0] == name) for found in rig.measured_by()])
    if not ours.any() and not (name and rig.sensors[name].kind == "joints"):
        ours[:] = True
    distance = SPEED_SECONDS * change / motions.COMMANDED_SPAN
    least[motion.commands] = np.where(ours & motion.is_position, change, np.inf)
    least[motion.integrals] = np.where(ours & motion.is_velocity, distance, np.inf)
    return least
