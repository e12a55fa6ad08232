"""A timeline in the bundle's world, with no ROS and no clock. A seed fixes the result."""

import math
from collections.abc import Sequence

import numpy as np

from mm_control import workers
from mm_control.agent import Agent
from mm_control.timeline.script import SETTLE, Phase
from mm_control.timeline.verdict import Seen, Verdict, judge
from mm_perception import communication, faults
from mm_perception.bundle import Bundle
from mm_perception.limits import Limits
from mm_perception.session import UNPLUG


def run(
    bundle: Bundle, phases: Sequence[Phase], seed: int, *, guard: bool, provider: str
) -> list[Verdict]:
    """Episodes follow one another, as in `mm run`."""
    play, verdicts = _Play(bundle, seed, guard, provider), []
    with workers.progress("Playing the timeline", len(phases)) as advance:
        for phase in phases:
            play.spoil(phase)
            play.go_on(SETTLE)
            verdicts.append(judge(bundle, phase, play.go_on(phase.seconds)))
            advance(1)
    return verdicts


class _Play:
    def __init__(self, bundle: Bundle, seed: int, guard: bool, provider: str) -> None:
        self._rig, self._world, self._seed = bundle.rig, workers.world(bundle.rig), seed
        self._agents = [Agent(its, guard=guard, provider=provider) for its in bundle.each_robot()]
        self._limits, self._guard = [Limits(agent.rig) for agent in self._agents], guard
        self._kinds: dict[str, str] = {}
        self._faults: dict[str, faults.Fault] = {}
        self._ticks, self._step, self._return = 0, 0, 0.0
        self._begin()

    def spoil(self, phase: Phase) -> None:
        self._faults = {
            name: self._faults[name]
            if self._kinds.get(name) == kind
            else faults.make(kind, self._rig.sensors[name], self._seed)
            for name, kind in phase.faults.items()
            if kind != UNPLUG
        }
        self._kinds = phase.faults

    def go_on(self, seconds: float) -> Seen:
        seen, rig = Seen(), self._rig
        for _ in range(math.ceil(seconds * rig.rate)):
            steps = [a.step(its) for a, its in zip(self._agents, self._readings(), strict=True)]
            for step, agent, limits in zip(steps, self._agents, self._limits, strict=True):
                seen.used.append(
                    [name for name in step.used if name not in agent.rig.actions or not rig.team]
                )
                seen.commands.append((limits, step.action, step.trusted or not self._guard))
            self._world.plugged = ()
            _, reward, ended, truncated, info = self._world.step(
                np.hstack([s.action for s in steps])
            )
            self._ticks, self._step, self._return = (
                self._ticks + 1,
                self._step + 1,
                self._return + reward,
            )
            if ended or truncated:
                seen.episodes, seen.successes = seen.episodes + 1, seen.successes + info["success"]
                seen.returns += self._return
                self._seed += 1
                self._begin()
        return seen

    def _begin(self) -> None:
        self._world.reset(seed=self._seed)
        self._step, self._return = 0, 0.0
        for agent in self._agents:
            agent.next_episode()

    def _readings(self) -> list[dict]:
        """Each robot's. In a team a fault is a link's, so a robot keeps its own observation."""
        rig, now = self._rig, self._ticks / self._rig.rate
        cut = [name for name, kind in self._kinds.items() if kind == UNPLUG]
        true = {name: self._world.read(name) for name in rig.sensors if rig.team or name not in cut}
        told: dict = {n: its for n, its in true.items() if n not in cut}
        told |= {name: fault(true[name], now) for name, fault in self._faults.items()}
        if not rig.team:
            return [told]
        heard = communication.heard(rig.links, len(true), self._seed, self._step + 1)[-1]
        return [
            {
                n: told.get(n)
                for n, arrives in zip(true, its, strict=True)
                if arrives and own not in cut
            }
            | {own: true[own]}
            for own, its in zip(true, heard, strict=True)
        ]
