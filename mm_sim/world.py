"""What every simulated world offers."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import gymnasium
import numpy as np

from mm_perception.rig import Rig

Readings = dict[str, np.ndarray]


class World(gymnasium.Env[Readings, np.ndarray]):
    """An environment whose observation is {sensor name: raw reading}.

    A seed fixes the episode, whatever came before it. `info["success"]` says whether the task is
    done.
    """

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.plugged: Collection[str] = tuple(rig.sensors)  # only these are read, to save time

    @abstractmethod
    def read(self, name: str) -> np.ndarray:
        """One sensor's reading of the world as it is now."""

    def field_of_view(self, name: str) -> float | None:
        """The vertical angle of a pinhole camera, in radians. None for any other sensor."""
        return None

    def readings(self) -> Readings:
        """The reading of each plugged sensor."""
        return {name: self.read(name) for name in self.rig.sensors if name in self.plugged}

    @abstractmethod
    def expert(self) -> np.ndarray:
        """The scripted expert's action. It sees the true state: for training only."""

    @abstractmethod
    def privileged_state(self) -> np.ndarray:
        """What no sensor tells directly, as a target to learn from: for training only."""

    @abstractmethod
    def render(self) -> Any:
        """A picture of the scene for people, as uint8 RGB."""
