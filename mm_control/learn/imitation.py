"""Imitation: the fusion and the policy learn together to give a teacher's action.

    L = smooth_L1(policy(z_S), a) + w * L1(linear(z_S), s) + the method's own terms

averaged over sensor subsets S. The state s is privileged; its head is not exported.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_control import workers
from mm_control.recipe import Recipe
from mm_perception import documents
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError, check_known
from mm_perception.fusion import METHODS
from mm_perception.fusion.encoders import Standardise, mlp
from mm_perception.fusion.export import export
from mm_perception.fusion.fit import Fit, best_device
from mm_perception.fusion.method import HIDDEN, Options
from mm_perception.limits import Limits

SMOOTH_BELOW = 0.1  # of half an action's range


def fusion_options(recipe: Recipe) -> Options:
    """The recipe's `fusion`, checked by its method and with that method's defaults."""
    check_known("fusion.method", str(recipe.fusion["method"]), METHODS)
    return documents.validate(METHODS[recipe.fusion["method"]].Options, recipe.fusion, "fusion")


class _Policy(nn.Module):
    centre: Tensor
    reach: Tensor

    def __init__(self, latent_size: int, limits: Limits) -> None:
        super().__init__()
        low, high = limits.low, limits.high
        self.network = mlp(latent_size, HIDDEN, HIDDEN, len(low))
        self.register_buffer("centre", torch.tensor((high + low) / 2, dtype=torch.float32))
        self.register_buffer("reach", torch.tensor((high - low) / 2, dtype=torch.float32))

    def forward(self, latent: Tensor) -> Tensor:
        action: Tensor = self.centre + self.reach * self.network(latent)
        return action


class Pupil:
    """One model in training. It takes its statistics from the `first` episodes."""

    def __init__(self, recipe: Recipe, first: Episodes, checkpoint: Path) -> None:
        options, rig, settings = fusion_options(recipe), recipe.rig, recipe.policy
        self._recipe = recipe.model_copy(update={"fusion": options.model_dump()})
        torch.manual_seed(recipe.seed)
        self._method = METHODS[options.method](rig, options)
        self._method.calibrate(first)
        self._policy = _Policy(self._method.latent_size, Limits(rig))
        self._standardise = Standardise(first.states.shape[1])
        self._standardise.calibrate(first.states)
        self._state_head = nn.Linear(self._method.latent_size, first.states.shape[1])
        model = nn.ModuleList([self._method, self._policy, self._standardise, self._state_head])
        self._fit = Fit(
            model,
            checkpoint,
            steps=settings.steps,
            learning_rate=settings.learning_rate,
            seed=recipe.seed,
        )

    @property
    def step(self) -> int:
        """How many steps it has been trained for."""
        return self._fit.step

    def learn(self, episodes: Episodes, until: int, what: str) -> None:
        """Train on these episodes up to step `until`."""
        window, settings, device = self._method.window, self._recipe.policy, best_device()
        starts = episodes.window_starts(window)
        if not starts.size:
            raise InputError(f"No episode has the {window} ticks that memory trains on.")

        def losses() -> dict[str, Tensor]:
            drawn = torch.randint(len(starts), (settings.batch // window,)).numpy()
            rows = starts[drawn] + np.arange(window)[:, None]

            def batch(values: np.ndarray) -> Tensor:
                return torch.from_numpy(values[rows]).to(device)

            readings = {name: batch(values) for name, values in episodes.readings.items()}
            latents, terms = self._method.unroll(readings, batch(episodes.sent))
            error = self._policy(latents) - batch(episodes.actions)[:, None]
            error = error / self._policy.reach.clamp(min=1e-6)
            state = self._standardise(batch(episodes.states))[:, None]
            return terms | {
                "action": functional.smooth_l1_loss(
                    error, torch.zeros_like(error), beta=SMOOTH_BELOW
                ),
                "state": settings.state_weight * (self._state_head(latents) - state).abs().mean(),
            }

        with workers.progress(what, until, self.step) as advance:
            self._fit.run(until, losses, advance)

    def bundle(self, episodes: Episodes) -> Bundle:
        """The model as it stands, exported, and checked on these episodes."""
        recipe = self._recipe.model_dump(mode="json", exclude={"rig"})
        return replace(export(self._method, self._policy, episodes), recipe=recipe)
