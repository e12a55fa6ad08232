"""What every simulated world offers."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar

import gymnasium
import numpy as np

from mm_perception.errors import InputError
from mm_perception.evidence import WorldMetric
from mm_perception.limits import Limits
from mm_perception.rig import Rig
from mm_sim.batch import Batch, Copies

Readings = dict[str, np.ndarray]


class World(gymnasium.Env[Readings, Any]):
    """An environment whose observation is {sensor name: raw reading}.

    A seed fixes the episode, whatever came before it. `info["success"]` says whether the task is
    done.
    """

    KEYS: ClassVar[tuple[str, ...]] = ()  # that it takes under a rig's `world`, beside `name`
    METRIC: ClassVar[WorldMetric] = "success"
    HAS_EXPERT: ClassVar[bool] = False
    # Whether a success only cuts the episode short. If it ended the rewards, avoiding it would pay.
    REWARDS_GO_ON: ClassVar[bool] = False
    TEAM: ClassVar[bool] = False
    LIGHT: ClassVar[bool] = True  # whether a step costs less than the agent's own tick
    AT_ONCE: ClassVar[int] = 32  # worlds in a batch, by default

    def __init__(self, rig: Rig) -> None:
        self.rig, self._limits = rig, Limits(rig)
        self.plugged: Collection[str] = tuple(rig.sensors)  # only these are read, to save time
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": rig.rate}
        self.render_mode = "rgb_array"
        self._begun = False

    @classmethod
    def batch(cls, rig: Rig, count: int) -> Batch:
        """So many of this world."""
        return Copies([cls(rig) for _ in range(count)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Readings, dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed, options=options)
        self.begin(seed)
        self._begun = True
        return self.readings(), {"success": False}

    def step(self, action: Any) -> tuple[Readings, float, bool, bool, dict[str, Any]]:
        """Apply an action for one tick. A discrete one is a number, or an array of one."""
        values, limits = np.array(action, np.float32, ndmin=1), self._limits
        if not limits.fits(values):
            wanted = f"{len(limits.names)} finite numbers ({', '.join(limits.names)})"
            if limits.choices:
                wanted = " and ".join(f"a whole number below {x + 1:g}" for x in limits.high)
            raise InputError(f"An action is {wanted}, not {action}.")
        if not self._begun:
            raise InputError("The episode has not begun. Call reset() first.")
        reward, ended, truncated, success = self.advance(values)
        if not np.isfinite(reward):
            raise InputError(f"The world gave a reward of {reward}. Mend it.")
        return self.readings(), reward, ended, truncated, {"success": success}

    @abstractmethod
    def begin(self, seed: int | None) -> None:
        """Set up an episode. `np_random` has been seeded, if there is a seed."""

    @abstractmethod
    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """The reward of a tick, and whether the episode has ended, run out of time, succeeded."""

    @abstractmethod
    def read(self, name: str) -> np.ndarray:
        """One sensor's reading of the world as it is now."""

    def field_of_view(self, name: str) -> float | None:
        """The vertical angle of a pinhole camera, in radians. None for any other sensor."""
        return None

    def readings(self) -> Readings:
        """The reading of each plugged sensor."""
        return {name: self.read(name) for name in self.rig.sensors if name in self.plugged}

    def expert(self) -> np.ndarray:
        """The scripted expert's action, if there is one. It sees the true state."""
        raise NotImplementedError

    def privileged_state(self) -> np.ndarray:
        """What no sensor tells directly, as a target for imitation to learn from."""
        return np.zeros(0, np.float32)

    @abstractmethod
    def render(self) -> Any:
        """A picture of the scene for people, as uint8 RGB."""
