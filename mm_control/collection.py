"""Collecting episodes from a world's scripted expert, which sees the true state.

In a world without one, episodes of random actions and of the stop take its place. Those only show
what is healthy.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from mm_control import workers
from mm_control.agent import Agent
from mm_control.guard import Guard
from mm_perception import evidence
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.limits import Limits
from mm_perception.rig import Rig

LARGEST_NOISE = 0.5  # of half an action's range; each demonstration draws its own strength
NOISE_MEMORY = 0.7  # from one tick to the next
EXPERT_SHARE = 0.2  # of the ticks on which a pupil is in charge
HOLD_SHARE = 0.05  # of all ticks, on which the stop is sent, as the guard will


def files(folder: Path, seeds: range) -> dict[Path, range]:
    """The files that hold the episodes of `seeds`, and the seeds of each."""
    return {folder / f"episodes-{batch.start}.npz": batch for batch in workers.batches(seeds)}


def collect(rig: Rig, wanted: dict[Path, range], pupil: Bundle | None, what: str) -> None:
    """Write those of the `wanted` files that are not there yet.

    Each tick is labelled with the expert's action, whoever acts: the expert with noise, or a pupil
    that has one subset of the sensors for the episode. So the data shows how to recover.
    """
    fill(what, {path: partial(_record, rig, pupil, seeds) for path, seeds in wanted.items()})


def fill(what: str, jobs: Mapping[Path, Callable[[], Episodes]]) -> None:
    """Write each file that is not there yet, with what its job returns."""
    lacking = {path: job for path, job in jobs.items() if not path.exists()}
    for path, episodes in workers.each(what, lacking):
        episodes.save(path)


def healthy(bundle: Bundle, seeds: range, folder: Path) -> list[Path]:
    """Files to calibrate health on: half are the expert's episodes, and half the policy's own."""
    shown, played = files(folder, seeds[: len(seeds) // 2]), files(folder, seeds[len(seeds) // 2 :])
    collect(bundle.rig, shown, None, "Collecting healthy episodes")
    collect(bundle.rig, played, bundle, "Collecting the policy's episodes")
    return [*shown, *played]


def _idle(limits: Limits, seed: int, rng: np.random.Generator) -> np.ndarray:
    return limits.random(rng) if seed % 2 else limits.rest


def _record(rig: Rig, pupil: Bundle | None, seeds: range) -> Episodes:
    world = workers.world(rig)
    world.plugged = tuple(rig.sensors)
    agent = Agent(pupil, guard=False, provider="cpu") if pupil else None
    shares = (EXPERT_SHARE, HOLD_SHARE, LARGEST_NOISE) if world.HAS_EXPERT else (0, 0, 0)
    expert_share, hold_share, largest_noise = shares
    dropout = bool(pupil and pupil.recipe["fusion"]["dropout"])
    subsets = [s for s in evidence.subsets(rig.optional) if s and dropout] or [rig.optional]
    limits = Limits(rig)
    rows = []
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        seen = rig.required + subsets[rng.integers(len(subsets))]
        strength, noise = rng.uniform(0, largest_noise) * limits.reach, np.zeros(rig.action_size)
        guard = Guard(rig)
        if agent:
            agent.reset()
        readings, _ = world.reset(seed=seed)
        tick, ended, truncated = 0, False, False
        while not (ended or truncated):
            label = world.expert() if world.HAS_EXPERT else _idle(limits, seed, rng)
            rows.append((readings, label, guard.sent, world.privileged_state(), tick))
            if agent:
                step = agent.step({name: readings[name] for name in seen}, sent=guard.sent)
                action = label if rng.random() < expert_share else step.action
            else:
                noise = (
                    NOISE_MEMORY * noise + rng.normal(0, strength) * (1 - NOISE_MEMORY**2) ** 0.5
                )
                action = label + noise
            now = tick / rig.rate
            guard.submit(action, trusted=rng.random() >= hold_share, made=now, now=now)
            readings, _, ended, truncated, _ = world.step(guard.sent)
            tick += 1
    raw, labels, sent, states, ticks = zip(*rows, strict=True)
    ready = {
        name: np.stack([sensor.preprocess(readings[name]) for readings in raw])
        for name, sensor in rig.sensors.items()
    }
    labels, sent, states = (np.array(column, np.float32) for column in (labels, sent, states))
    present = {name: np.ones(len(rows), bool) for name in ready}
    return Episodes(ready, present, labels, sent, states, np.array(ticks))
