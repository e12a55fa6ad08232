"""An arena as Stable-Baselines3 sees it: through a frozen fusion, or with the fusion left to do."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

import mm_sim
from mm_control.arena import Arena, Film, Ready, training_seed
from mm_control.conditions import Condition
from mm_control.learn.reward_scale import RewardScale
from mm_control.recipe import Recipe
from mm_perception.fusion.fit import best_device
from mm_perception.fusion.layers import Standardise
from mm_perception.fusion.method import Method

# The first episodes are cut after one of these numbers of ticks, so that the rest are out of step.
STAGGER = range(20, 320, 20)


class Fusing(nn.Module):
    """A method's tick on an observation, with the latent brought to a size of about 1."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method, self.standardise = method, Standardise(method.latent_size)

    def forward(self, seen: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The scaled latent, and the next carry."""
        mask = seen["-mask"]
        given = self._features(seen), mask, seen.get("-carry", mask[:, :0]), seen["-sent"]
        latent, carry = self.method.tick(*given)
        return self.standardise(latent), carry

    def carry(self, seen: dict[str, Tensor]) -> Tensor:
        """The next carry alone. Histories need no fusion for that."""
        if self.method.carry_size:
            return self.forward(seen)[1]
        return self.method.stacked(self._features(seen), seen["-mask"], seen["-carry"])[1]

    def _features(self, seen: dict[str, Tensor]) -> list[Tensor]:
        pairs = zip(self.method.rig.sensors.items(), self.method.encoders, strict=True)
        return [encoder(seen[name].reshape(-1, *its.shape)) for (name, its), encoder in pairs]

    def train(self, mode: bool = True) -> "Fusing":
        """It stays as deployed, or PPO would compare two different policies."""
        return super().train(False)


class Extractor(BaseFeaturesExtractor):
    """What PPO's actor and critic share. With `fusing` in it, the policy's loss trains that."""

    def __init__(
        self, observation_space: spaces.Space, fusing: Fusing | None, trunk: nn.Module, size: int
    ) -> None:
        super().__init__(observation_space, size)
        self.fusing, self.trunk = fusing, trunk

    def forward(self, observations: Any) -> Tensor:
        """What the trunk makes of the scaled latent."""
        made: Tensor = self.trunk(self.fusing(observations)[0] if self.fusing else observations)
        return made


class Perceived(VecEnv):
    """Restarts each world as it ends, with the sensors that the recipe lets the policy have.

    An observation is the latent, or, if the fusion is `supervised`, all that one tick of it takes.
    Its carry is then from the weights of the tick before, so a gradient goes back one tick.
    Continuous actions are from -1 to 1.
    """

    def __init__(self, recipe: Recipe, fusing: Fusing, count: int) -> None:
        rig, method = recipe.rig, fusing.method
        self._recipe, self._fusing, self._arena = recipe, fusing, Arena(rig, count)
        self._allowed = [n for n in rig.optional if n in (recipe.policy.sensors or rig.optional)]
        self._rewards_go_on = mm_sim.kind(rig).REWARDS_GO_ON
        self._together = method.options.supervised
        # The fusion's own loss may see what the policy was denied. The paper's does not.
        self._complete = bool(self._together and method.has_loss and not method.options.faithful)
        self.film = Film(self._arena, complete=self._complete) if self._together else None
        self._carry = np.zeros((count, method.whole_carry_size), np.float32)
        self.rng = np.random.default_rng(recipe.seed)
        self.scale = RewardScale(count, recipe.policy.discount)
        observations: spaces.Space = _box(method.latent_size)
        if self._together:
            flat = {n: _box(np.prod(s.shape), s.DTYPE) for n, s in rig.sensors.items()}
            sizes = {
                "mask": len(rig.sensors),
                "carry": self._carry.shape[1],
                "sent": rig.action_size,
            }
            observations = spaces.Dict(flat | {f"-{key}": _box(n) for key, n in sizes.items() if n})
        actions = (
            spaces.Discrete(n) if (n := len(rig.choices)) else spaces.Box(-1, 1, (rig.action_size,))
        )
        super().__init__(count, observations, actions)

    def reset(self) -> Any:
        """Begin everywhere."""
        self._cuts = self.rng.choice(STAGGER, self.num_envs)
        return self._next(self._arena.rows)

    def step_async(self, actions: np.ndarray) -> None:
        """Note the actions."""
        limits, actions = self._arena.limits, actions.reshape(self.num_envs, -1)
        self._actions = actions if limits.choices else limits.centre + actions * limits.reach

    def step_wait(self) -> Any:
        """Step, and tell of the episodes that this has ended."""
        arena = self._arena
        outcome = arena.step(arena.rows, self._actions)
        finished = outcome.ended | outcome.truncated
        over = finished | (arena.ticks == self._cuts)
        infos: list[dict[str, Any]] = [{} for _ in arena.rows]
        for row in np.flatnonzero(finished):
            episode = {"r": arena.returns[row], "l": arena.ticks[row]}
            infos[row] = {"episode": episode, "is_success": outcome.success[row]}
        final = outcome.ended & ~(outcome.success & self._rewards_go_on)
        if (cut := np.flatnonzero(over & ~final)).size:  # their worth is still to come
            last, _ = self._observe(cut, arena.look(cut))
            for at, row in enumerate(cut):
                its = {key: x[at] for key, x in last.items()} if self._together else last[at]
                infos[row] |= {"terminal_observation": its, "TimeLimit.truncated": True}
        self._cuts[over] = 0
        return self._next(np.flatnonzero(over)), self.scale(outcome.rewards, over), over, infos

    def _next(self, beginning: np.ndarray) -> Any:
        arena = self._arena
        for row in beginning.tolist():
            arena.begin(row, training_seed(self.rng), self._condition())
        self._carry[beginning] = 0
        ready = arena.look(arena.rows, complete=self._complete)
        if self.film:
            self.film.add(ready)
        observation, self._carry = self._observe(arena.rows, ready)
        return observation

    def _condition(self) -> Condition:
        settings, rng, sensors = self._recipe.policy, self.rng, self._allowed
        if len(sensors) > 1 and rng.random() < settings.unplugged:
            sensors = rng.permutation(sensors)[: rng.integers(1, len(sensors))].tolist()
        return Condition("", tuple(sensors), dropout=rng.uniform(*settings.dropout))

    @torch.no_grad()
    def _observe(self, rows: np.ndarray, ready: Ready) -> tuple[Any, np.ndarray]:
        seen = {name: its.reshape(len(rows), -1) for name, its in ready.items()}
        seen["-mask"] = self._arena.present[rows].astype(np.float32)
        seen["-sent"] = self._arena.sent[rows]
        if self._carry.size:
            seen["-carry"] = self._carry[rows]
        elif self._together:
            return seen, self._carry[rows]
        given = {key: torch.from_numpy(its).to(best_device()) for key, its in seen.items()}
        if self._together:
            return seen, self._fusing.carry(given).cpu().numpy()
        latents, carry = self._fusing(given)
        return latents.cpu().numpy(), carry.cpu().numpy()

    def close(self) -> None:
        """There is nothing to free."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The worlds have no attributes to show."""
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Nor any to set."""
        raise NotImplementedError

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        """Nor any methods."""
        raise NotImplementedError

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """Nor any wrappers."""
        return [False] * self.num_envs


def _box(size: Any, dtype: Any = np.float32) -> spaces.Box:
    low, high = (0, 255) if dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(low, high, (int(size),), dtype)
