"""Collecting ticks of random actions, from which a fusion can learn with no teacher."""

import math
from functools import partial
from pathlib import Path

import numpy as np

import mm_sim
from mm_control import collection
from mm_control.arena import Arena, Film, training_seed
from mm_control.conditions import Condition
from mm_perception.data.episodes import Episodes
from mm_perception.rig import Rig

PIECE = 320  # ticks of each world in a file
KEPT_ACTION = 0.5  # the chance that an action is repeated


def collect(rig: Rig, ticks: int, first_seed: int, folder: Path) -> list[Path]:
    """Files of `Episodes` with at least so many ticks. Those that are there already are kept."""
    worlds = min(mm_sim.kind(rig).AT_ONCE // 4, math.ceil(ticks / PIECE))
    seeds = range(first_seed, first_seed + math.ceil(ticks / (worlds * PIECE)))
    jobs = {folder / f"random-{seed}.npz": partial(_play, rig, worlds, seed) for seed in seeds}
    collection.fill("Playing at random", jobs)
    return list(jobs)


def _play(rig: Rig, count: int, seed: int) -> Episodes:
    arena, rng = Arena(rig, count), np.random.default_rng(seed)
    film, over = Film(arena, complete=True), arena.rows
    for _ in range(PIECE):
        for row in over.tolist():
            arena.begin(row, training_seed(rng), Condition("all", rig.optional))
        film.add(arena.look(arena.rows))
        kept = rng.random((count, 1)) < KEPT_ACTION
        actions = np.where(kept, arena.sent, arena.limits.random(rng, count))
        outcome = arena.step(arena.rows, actions)
        over = np.flatnonzero(outcome.ended | outcome.truncated)
    return film.cut()
