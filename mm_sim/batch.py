"""Many worlds that step together, for training and for quick evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from mm_sim.world import World


class Outcome(NamedTuple):
    """What a step gave each of the worlds that made it."""

    rewards: np.ndarray
    ended: np.ndarray
    truncated: np.ndarray
    success: np.ndarray


class Batch(ABC):
    """Each world is a row. It plays the episode of a seed exactly as a single world does."""

    @abstractmethod
    def begin(self, row: int, seed: int) -> None:
        """Start an episode in one world."""

    @abstractmethod
    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """Apply actions [rows, action], which are within the limits, to those worlds."""

    @abstractmethod
    def read(self, rows: np.ndarray, name: str) -> np.ndarray:
        """One sensor's readings [rows, ...] of those worlds."""


class Copies(Batch):
    """Any worlds, one after another."""

    def __init__(self, worlds: Sequence["World"]) -> None:
        self._worlds = worlds
        for world in worlds:
            world.plugged = ()

    def begin(self, row: int, seed: int) -> None:
        """Reset that world."""
        self._worlds[row].reset(seed=int(seed))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """Step each."""
        steps = [self._worlds[row].step(its) for row, its in zip(rows, actions, strict=True)]
        _, rewards, ended, truncated, infos = zip(*steps, strict=True)
        successes = [info["success"] for info in infos]
        return Outcome(*map(np.array, (rewards, ended, truncated, successes)))

    def read(self, rows: np.ndarray, name: str) -> np.ndarray:
        """Read each."""
        return np.stack([self._worlds[row].read(name) for row in rows])
