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
    returns: float = 0.0  # their sum


@dataclass
class _Seat:
    """What one robot was last told."""

    limits: Limits
    command: np.ndarray
    commanded_at: float = -math.inf
    answered: bool = False  # ever


class Simulation:
    """Says when the world steps, and with what. Times are seconds on one steady clock.

    The first episode waits for the stack's first answer, and its readings are sent again until
    then. After that a real-time world waits for nothing, and stops its robot when commands stop.
    In a team that goes for each robot by itself.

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
        rigs = [world.rig.of_robot(name) for name in world.rig.robots] or [world.rig]
        self._seats = [_Seat(limits, limits.rest) for limits in map(Limits, rigs)]
        self._starts_at = math.inf
        self._stamp = self._first_stamp = 0  # of the last readings sent, and the episode's first
        self.due = 0.0
        self.begin_episode()

    def begin_episode(self) -> None:
        """Reset the world with the next seed."""
        self.seed = self._first_seed + self.tally.episodes
        self.readings, _ = self.world.reset(seed=self.seed)
        self.step, self.applied, self.ended, self.success = 0, self._limits.rest, False, False
        self._return = 0.0
        self._expire()
        self._first_stamp = self._stamp + 1

    def command(
        self, values: np.ndarray, stamp: int, now: float, *, stop: bool = False, robot: int = 0
    ) -> None:
        """Take a command that answers the readings of `stamp`, or none if that is 0."""
        answers = self._first_stamp <= stamp <= self._stamp
        current = stamp == self._stamp if self._lockstep else answers or not stamp
        seat = self._seats[robot]
        if not (current and seat.limits.fits(values)):
            return
        pauses = stop and self._waits and not self._lockstep
        seat.command, seat.commanded_at = values, -math.inf if pauses else now
        seat.answered |= answers
        if all(its.answered for its in self._seats):
            self._starts_at = min(self._starts_at, now + SETTLE)
        if self._lockstep and now >= self._starts_at and all(self._fresh(now)):
            self.due = now

    def advance(self, now: float) -> None:
        """Step the world if it may, or else read its sensors again. Call it at `due`."""
        fresh, started = self._fresh(now), now >= self._starts_at
        if self._lockstep:
            self.due = now + (RESEND if started else SETTLE / 2)
            self._expire()
        else:
            self.due = max(self.due + self._period, now + self._period / 2)  # never a burst
        if not started or (self._waits and not all(fresh)):
            self.readings = self.world.readings()
            return
        commands = np.concatenate([seat.command for seat in self._seats])
        self.applied = np.where(fresh, commands, self._limits.stop(self.applied))
        self.readings, reward, ended, truncated, info = self.world.step(self.applied)
        self.step, self.ended, self.success = self.step + 1, ended or truncated, info["success"]
        self._return += reward
        if self.ended:
            self.tally.returns += self._return
            self.tally.episodes += 1
            self.tally.successes += self.success

    def _fresh(self, now: float) -> list[bool]:
        lasts = math.inf if self._lockstep else self._limits.timeout
        return [now - seat.commanded_at < lasts for seat in self._seats]

    def _expire(self) -> None:
        for seat in self._seats:
            seat.commanded_at = -math.inf

    def sent(self, stamp: int) -> None:
        """Note the stamp with which `readings` went out."""
        self._stamp = stamp
