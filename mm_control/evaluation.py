"""Scoring a bundle in its world, closed-loop, through the same `Agent` that users run.

The bare policy of a light world plays many episodes at once instead. That gives the same actions as
an `Agent` with no guard and no health checks, in a small part of the time.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import mm_sim
from mm_control import workers
from mm_control.agent import Agent
from mm_control.arena import Arena, outages
from mm_control.conditions import Condition, cameras
from mm_control.policy import Policy
from mm_perception import faults
from mm_perception.bundle import Bundle
from mm_perception.evidence import Score
from mm_perception.limits import Limits
from mm_perception.networks import Networks
from mm_perception.rig import Rig
from mm_sim.world import Readings, World

Result = tuple[bool, float, int]  # an episode's success, return and ticks


def score(
    bundle: Bundle,
    tried: Sequence[Condition],
    seeds: range,
    *,
    guard: bool,
    provider: str = "cpu",
    what: str = "Evaluating",
) -> dict[str, Score]:
    """The world's metric under each condition, on the episodes of `seeds`."""
    kind, jobs = mm_sim.kind(bundle.rig), {}
    for condition in tried:
        if kind.LIGHT and not (guard or condition.perturbed or condition.fault):
            play, size = partial(_play_at_once, bundle, condition, provider), kind.AT_ONCE
        else:
            play, size = partial(_play, bundle, condition, provider, guard), workers.EPISODES_A_JOB
        jobs[condition.name] = [partial(play, batch) for batch in workers.batches(seeds, size)]
    results = iter(workers.spread(what, [job for its in jobs.values() for job in its]))
    return {name: _score(bundle.rig, [next(results) for _ in its]) for name, its in jobs.items()}


def score_holding_still(rig: Rig, seeds: range) -> Score:
    """That of a robot that is only ever sent its stop."""
    jobs = [partial(_hold_still, rig, batch) for batch in workers.batches(seeds)]
    return _score(rig, workers.spread("Evaluating holding still", jobs))


def _score(rig: Rig, batches: list[list[Result]]) -> Score:
    successes, returns, ticks = zip(*(result for its in batches for result in its), strict=True)
    metric = mm_sim.kind(rig).METRIC
    if metric == "success":
        return Score.of_successes(successes)
    return Score.of_values(np.divide(returns, ticks if metric == "reward" else 1))


def _play(
    bundle: Bundle, condition: Condition, provider: str, guard: bool, seeds: range
) -> list[Result]:
    rig = bundle.rig
    agent, world = Agent(bundle, guard=guard, provider=provider), workers.world(rig)

    def episode(seed: int) -> Result:
        rng = outages(seed)
        perturb = faults.perturbation(cameras(rig), rng) if condition.perturbed else dict
        if condition.fault:
            perturb = _spoiling(rig, condition, seed)

        def act(readings: Readings) -> np.ndarray:
            world.plugged = [*rig.required, *condition.draw(rng)]  # for the tick that follows
            return agent.step(perturb(readings)).action

        agent.reset()
        world.plugged = [*rig.required, *condition.draw(rng)]
        return _episode(world, seed, act)

    return [episode(seed) for seed in seeds]


def _spoiling(rig: Rig, condition: Condition, seed: int) -> Callable[[Any], Any]:
    name, ticks = condition.sensors[seed % len(condition.sensors)], itertools.count()
    fault = faults.make(condition.fault, rig.sensors[name], seed)
    return lambda readings: readings | {name: fault(readings[name], next(ticks) / rig.rate)}


def _hold_still(rig: Rig, seeds: range) -> list[Result]:
    world, stop = workers.world(rig), Limits(rig).rest
    world.plugged = ()
    return [_episode(world, seed, lambda _: stop) for seed in seeds]


def _episode(world: World, seed: int, act: Callable[[Readings], np.ndarray]) -> Result:
    readings, info = world.reset(seed=seed)
    total, ticks, ended, truncated = 0.0, 0, False, False
    while not (ended or truncated):
        readings, reward, ended, truncated, info = world.step(act(readings))
        total, ticks = total + reward, ticks + 1
    return info["success"], total, ticks


def _play_at_once(
    bundle: Bundle, condition: Condition, provider: str, seeds: range
) -> list[Result]:
    rig, arena = bundle.rig, Arena(bundle.rig, len(seeds))
    networks, policy = Networks(bundle, provider), Policy(bundle, provider)
    for row, seed in enumerate(seeds):
        arena.begin(row, seed, condition)
    rows, carry, successes = arena.rows, None, np.zeros(len(seeds), bool)
    while rows.size:
        ready, present = (
            arena.look(rows),
            dict(zip(rig.sensors, arena.present[rows].T, strict=True)),
        )
        features = {n: networks.encode(n, ready[n]) for n in rig.required + condition.sensors}
        latents, carry = networks.fuse(features, carry, arena.sent[rows], present)
        outcome = arena.step(rows, policy.chunks(latents)[:, 0])
        successes[rows], going = outcome.success, ~(outcome.ended | outcome.truncated)
        rows, carry = rows[going], None if carry is None else carry[going]
    return list(zip(successes.tolist(), arena.returns.tolist(), arena.ticks.tolist(), strict=True))
