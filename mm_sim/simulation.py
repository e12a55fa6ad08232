"""A world run as a robot would be: episode after episode, on whatever commands arrive."""

import math
from dataclasses import dataclass

import numpy as np

from mm_perception.limits import Limits
from mm_sim.world import World

SETTLE = 0.25  # seconds after the first answer, for the rest of the graph to connect
RESEND = 0.5  # seconds for which lockstep waits for an answer


@dataclass
class Tally:
    """The episodes that have ended."""

    episodes: int = 0
    successes: int = 0


class Simulation:
    """Says when the world steps, and with what. Times are seconds on one steady clock.

    The first episode waits for the stack's first answer, and its readings are sent again until
    then. After that a real-time world waits for nothing, and stops its robot when commands stop.

    For a person it has a `slowdown`, and stands still during a stop. So their demonstrations fit
    into the time that the world allows a policy.
    """

    def __init__(
        self, world: World, first_seed: int, tally: Tally, *, lockstep: bool, slowdown: float = 0
    ) -> None:
        self.world, self.tally = world, tally
        self._first_seed, self._lockstep = first_seed, lockstep
        self._limits, self._period = Limits(world.rig), (slowdown or 1) / world.rig.rate
        self._waits = lockstep or bool(slowdown)
        self._starts_at = math.inf
        self._stamp = self._first_stamp = 0  # of the last readings sent, and the episode's first
        self.due = 0.0
        self.begin_episode()

    def begin_episode(self) -> None:
        """Reset the world with the next seed."""
        self.seed = self._first_seed + self.tally.episodes
        self.readings, _ = self.world.reset(seed=self.seed)
        self.step, self.applied, self.ended, self.success = 0, self._limits.rest, False, False
        self._command, self._commanded_at = self.applied, -math.inf
        self._first_stamp = self._stamp + 1

    def command(self, values: np.ndarray, stamp: int, now: float, *, stop: bool = False) -> None:
        """Take a command that answers the readings of `stamp`, or none if that is 0."""
        answers = self._first_stamp <= stamp <= self._stamp
        current = stamp == self._stamp if self._lockstep else answers or not stamp
        if not (current and self._limits.fits(values)):
            return
        pauses = stop and self._waits and not self._lockstep
        self._command, self._commanded_at = values, -math.inf if pauses else now
        if answers:
            self._starts_at = min(self._starts_at, now + SETTLE)
        if self._lockstep and now >= self._starts_at:
            self.due = now

    def advance(self, now: float) -> None:
        """Step the world if it may, or else read its sensors again. Call it at `due`."""
        fresh = now - self._commanded_at < (math.inf if self._lockstep else self._limits.timeout)
        started = now >= self._starts_at
        if self._lockstep:
            self.due, self._commanded_at = now + (RESEND if started else SETTLE / 2), -math.inf
        else:
            self.due = max(self.due + self._period, now + self._period / 2)  # never a burst
        if not started or (self._waits and not fresh):
            self.readings = self.world.readings()
            return
        self.applied = self._command if fresh else self._limits.stop(self.applied)
        self.readings, _, ended, truncated, info = self.world.step(self.applied)
        self.step, self.ended, self.success = self.step + 1, ended or truncated, info["success"]
        if self.ended:
            self.tally.episodes += 1
            self.tally.successes += self.success

    def sent(self, stamp: int) -> None:
        """Note the stamp with which `readings` went out."""
        self._stamp = stamp
