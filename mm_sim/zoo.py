"""Any registered PettingZoo parallel environment with discrete actions, as a team's world."""

from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo.env_registry.exceptions import PettingZooRegistryError

from mm_perception.actions import MAX_CHOICES
from mm_perception.errors import InputError
from mm_perception.kinds.vector import MAX_VALUES
from mm_perception.rig import Rig
from mm_sim.team import Robots, TeamWorld
from mm_sim.views import import_registrations

IMPORTS = "MM_PETTINGZOO_IMPORTS"


class Zoo(TeamWorld):
    """A robot that has left the episode observes zeros, and its choices are ignored."""

    KEYS = ("task", "options")

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        assert rig.world
        self._env = _environment(rig.world.model_dump())
        self.check_rig(rig, _robots(self._env))
        self.observation_space = spaces.Dict(self.boxes)  # type: ignore[assignment]

    @classmethod
    def robots(cls, world: dict) -> Robots:
        """The environment's possible agents."""
        return _robots(_environment(world))

    def begin(self, seed: int | None) -> None:
        """Reset the environment."""
        self._observations, self._steps = self._env.reset(seed=seed)[0], 0

    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """Step it."""
        env, chosen = self._env, dict(zip(self.rig.robots, action.astype(int), strict=True))
        self._observations, rewards, _, cut, _ = env.step(
            {name: int(env.action_space(name).start + chosen[name]) for name in env.agents}
        )
        self._steps += 1
        truncated = self._steps >= self.LONGEST or (not env.agents and any(cut.values()))
        return float(sum(rewards.values())), not (env.agents or truncated), truncated, False

    def read(self, name: str) -> np.ndarray:
        """A robot's observation, flat."""
        if name not in self._observations:
            return np.zeros(self.rig.sensors[name].shape, np.float32)
        flat = spaces.flatten(self._env.observation_space(name), self._observations[name])
        return np.array(flat, np.float32)

    def render(self) -> Any:
        """The environment's own picture, if `options` has `render_mode: rgb_array`."""
        return self._env.render()

    def close(self) -> None:
        """Close the environment."""
        self._env.close()


def _environment(world: dict) -> Any:
    task = world.get("task")
    try:
        import_registrations(IMPORTS)
        return pettingzoo.make("parallel", task or "", **world.get("options") or {})
    except (PettingZooRegistryError, ImportError, AssertionError, TypeError, ValueError) as error:
        raise InputError(
            f"PettingZoo cannot make the parallel environment {task!r} ({error}). Check the rig's "
            f"`world`, and name the module that registers it in the environment variable {IMPORTS}."
        ) from None


def _robots(env: Any) -> Robots:
    robots = {}
    for name in env.possible_agents:
        observed, acts = env.observation_space(name), env.action_space(name)
        if not (isinstance(acts, spaces.Discrete) and 2 <= acts.n <= MAX_CHOICES):
            raise InputError(
                f"{name} acts in {acts}. Give it a Discrete of 2 to {MAX_CHOICES} choices."
            )
        if not observed.is_np_flattenable or spaces.flatdim(observed) > MAX_VALUES:
            raise InputError(
                f"{name} observes {observed!s:.100}. Wrap it to observe a fixed number of values, "
                f"{MAX_VALUES} at most."
            )
        robots[name] = spaces.flatdim(observed), int(acts.n)
    return robots
