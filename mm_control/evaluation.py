"""Scoring a bundle in its world, closed-loop, through the same `Agent` that users run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mm_control import workers
from mm_control.agent import Agent
from mm_perception import evidence, faults
from mm_perception.bundle import Bundle
from mm_perception.evidence import Score, Subset
from mm_perception.limits import Limits
from mm_perception.rig import Rig

DROPOUT = 0.5


@dataclass(frozen=True)
class Condition:
    """What happens to the optional sensors throughout an episode."""

    name: str
    sensors: Subset
    dropout: float = 0.0  # the chance that each is missing, drawn anew at every tick
    perturbed: bool = False  # see faults.perturbation

    @property
    def is_subset(self) -> bool:
        """Whether the sensors that are there are undisturbed, as trust presumes."""
        return not (self.dropout or self.perturbed)


def conditions(rig: Rig) -> list[Condition]:
    """The sensor subsets, then all sensors under dropout, then all in a changed room."""
    found = [
        Condition(evidence.name_of(subset, rig.optional), subset)
        for subset in evidence.subsets(rig.optional)
    ]
    if rig.optional:
        found.append(Condition("dropout", rig.optional, dropout=DROPOUT))
    if _cameras(rig):
        found.append(Condition("perturbed", rig.optional, perturbed=True))
    return found


def score(
    bundle: Bundle,
    tried: Sequence[Condition],
    seeds: range,
    *,
    guard: bool,
    provider: str = "cpu",
    what: str = "Evaluating",
) -> dict[str, Score]:
    """The share of successes under each condition, on the episodes of `seeds`."""
    batches = workers.batches(seeds)
    jobs = [partial(_play, bundle, c, batch, guard, provider) for c in tried for batch in batches]
    results = iter(workers.spread(what, jobs))
    return {
        condition.name: Score.of_successes([won for _ in batches for won in next(results)])
        for condition in tried
    }


def score_holding_still(rig: Rig, seeds: range) -> Score:
    """The share of successes of a robot that is only ever sent its stop."""
    jobs = [partial(_hold_still, rig, batch) for batch in workers.batches(seeds)]
    results = workers.spread("Evaluating holding still", jobs)
    return Score.of_successes([won for batch in results for won in batch])


def _play(
    bundle: Bundle, condition: Condition, seeds: range, guard: bool, provider: str
) -> list[bool]:
    rig = bundle.rig
    agent, world = Agent(bundle, guard=guard, provider=provider), workers.world(rig)

    def plug(rng: np.random.Generator) -> None:
        kept = [name for name in condition.sensors if rng.random() >= condition.dropout]
        world.plugged = [*rig.required, *kept]

    successes = []
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])  # not the stream that places the objects
        perturb = faults.perturbation(_cameras(rig) if condition.perturbed else (), rng)
        agent.reset()
        plug(rng)
        readings, info = world.reset(seed=seed)
        ended = truncated = False
        while not (ended or truncated):
            plug(rng)
            readings, _, ended, truncated, info = world.step(agent.step(perturb(readings)).action)
        successes.append(info["success"])
    return successes


def _hold_still(rig: Rig, seeds: range) -> list[bool]:
    world, stop = workers.world(rig), Limits(rig).rest
    world.plugged = ()
    successes = []
    for seed in seeds:
        world.reset(seed=seed)
        ended = truncated = False
        while not (ended or truncated):
            _, _, ended, truncated, info = world.step(stop)
        successes.append(info["success"])
    return successes


def _cameras(rig: Rig) -> list[str]:
    return [name for name, sensor in rig.sensors.items() if sensor.kind == "camera"]
