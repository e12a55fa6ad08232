"""Any Gymnasium environment, with its observation cut into the sensors that the rig names.

A vector's view is a list of indices into the flattened observation. A camera's is `observation`, a
key of that, or `render`.
"""

import os
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig
from mm_sim.world import World

IMPORTS = "MM_GYMNASIUM_IMPORTS"
LONGEST = 10_000  # steps of an episode, where the environment sets no limit
RENDER, WHOLE = "render", "observation"


class Views(World):
    """The score is an episode's return. One that reaches the environment's threshold succeeds."""

    KEYS = ("task", "options", "views")
    METRIC = "return"

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        assert rig.world
        self._task, self._views = rig.world.task or "", rig.world.views or {}
        self._env = _environment(self._task, rig.world.options or {})
        self._check_actions()
        self.action_space = self._env.action_space
        if rig.choices:
            self.action_space = spaces.Discrete(len(rig.choices))
        elif self.action_space.shape != (rig.action_size,):
            self.action_space = spaces.flatten_space(self.action_space)
        self.begin(0)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            [(name, self._space(name)) for name in rig.sensors]
        )

    def begin(self, seed: int | None) -> None:
        """Reset the environment."""
        self._see(self._env.reset(seed=seed)[0])
        self._return = 0.0

    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """Step it."""
        space: Any = self._env.action_space
        if self._limits.choices:
            given: Any = int(space.start + action[0])
        else:
            given = action.reshape(space.shape).clip(space.low, space.high).astype(space.dtype)
        observation, reward, ended, truncated, info = self._env.step(given)
        self._see(observation)
        self._return += float(reward)
        enough = self._env.spec.reward_threshold if self._env.spec else None
        solved = enough is not None and (ended or truncated) and self._return >= enough
        success = info.get("success", info.get("is_success", solved))
        return float(reward), bool(ended), bool(truncated), bool(success)

    def _see(self, observation: Any) -> None:
        self._observation, self._flat = observation, np.zeros(0, np.float32)

    def read(self, name: str) -> np.ndarray:
        """One view."""
        view = self._views[name]
        if isinstance(view, str):
            seen = self._observation
            return np.array(
                self.render() if view == RENDER else seen if view == WHOLE else seen[view]
            )
        if not self._flat.size:
            flat = spaces.flatten(self._env.observation_space, self._observation)
            self._flat = np.asarray(flat, np.float32)
        return self._flat.take(view)

    def render(self) -> Any:
        """The environment's own picture."""
        try:
            return self._env.render()
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"Cannot draw {self._task}: {error}") from None

    def close(self) -> None:
        """Close the environment."""
        self._env.close()

    def _space(self, name: str) -> spaces.Box:
        if name not in self._views:
            raise InputError(f"world.views says nothing of {name!r}. List its indices there.")
        view, sensor, whole = self._views[name], self.rig.sensors[name], self._env.observation_space
        if sensor.kind != ("camera" if isinstance(view, str) else "vector"):
            raise InputError(
                f"world.views.{name} does not fit a {sensor.kind}. Give a vector a list of "
                f"indices, and a camera `{RENDER}`, `{WHOLE}` or a key of the observation."
            )
        if isinstance(view, str):
            check_known("view", view, [RENDER, WHOLE, *getattr(whole, "keys", tuple)()], self._task)
            try:
                sensor.preprocess(picture := self.read(name))
            except ValueError as error:
                raise InputError(f"world.views.{name}: {error}. Mend the rig.") from None
            return spaces.Box(0, 255, picture.shape, np.uint8)
        if not whole.is_np_flattenable:
            raise InputError(f"{self._task} observes {whole}, which has no fixed size to cut.")
        size = spaces.flatdim(whole)
        if outside := [index for index in view if not 0 <= index < size]:
            raise InputError(
                f"world.views.{name} has the index {outside[0]}, but the observation of "
                f"{self._task} has {size} values. Use 0 to {size - 1}."
            )
        if sensor.shape != (len(view),):
            raise InputError(f"Give {name} one of `names` for each index of its view, or none.")
        # Environments overstep the bounds that they declare, BipedalWalker among them.
        largest = np.finfo(np.float32).max
        return spaces.Box(-largest, largest, sensor.shape)

    def _check_actions(self) -> None:
        space, limits = self._env.action_space, self._limits
        if isinstance(space, spaces.Discrete):
            if limits.choices != space.n:
                raise InputError(
                    f"{self._task} takes one of {space.n} actions. Give the rig one action of "
                    "`kind: discrete`, with so many `choices`."
                )
        elif not isinstance(space, spaces.Box):
            raise InputError(f"{self._task} acts in {space}. Wrap it to act in a Box or Discrete.")
        elif (
            limits.choices
            or limits.low.size != space.low.size
            or (limits.low.astype(space.dtype) < space.low.ravel()).any()
            or (limits.high.astype(space.dtype) > space.high.ravel()).any()
        ):
            raise InputError(
                f"{self._task} takes {space.low.size} values, from {space.low.ravel()} to "
                f"{space.high.ravel()}. Give the rig such an action, of `kind: continuous`."
            )


def import_registrations(variable: str) -> None:
    """Import the modules that an environment variable names, separated by commas."""
    for module in filter(None, os.environ.get(variable, "").split(",")):
        import_module(module.strip())


def _environment(task: str, options: dict[str, Any]) -> gymnasium.Env:
    # Gymnasium would import whatever stands before a colon, and a rig must not run code.
    if not task or ":" in task:
        raise InputError(
            f"world.task is an environment's id, such as CartPole-v1, not {task!r}. If a module "
            f"of yours registers it, name that in the environment variable {IMPORTS}."
        )
    try:
        import_registrations(IMPORTS)
        spec = gymnasium.spec(task)
        usual: dict[str, Any] = {
            "max_episode_steps": spec.max_episode_steps or LONGEST,
            "disable_env_checker": True,
        }
        env = gymnasium.make(spec, **usual | options)
        if env.render_mode or "rgb_array" not in env.metadata.get("render_modes", ()):
            return env
        env.close()
        return gymnasium.make(spec, **usual | options, render_mode="rgb_array")
    except (gymnasium.error.Error, ImportError, AssertionError, TypeError, ValueError) as error:
        raise InputError(
            f"Gymnasium cannot make {task} ({error}). Check the rig's `world`, and {IMPORTS}."
        ) from None
