"""Imitation: the fusion and the policy learn together to give a teacher's action.

    L = smooth_L1(policy(z_S), a) + w * L1(linear(z_S), s) + the method's own terms

averaged over sensor subsets S. The state s is a simulator's, and privileged; its head is not
exported.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_control.learn import fitting
from mm_control.recipe import Recipe
from mm_control.recorded_evaluation import horizon, motion_scale
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.fusion import METHODS, checked_options
from mm_perception.fusion.export import export
from mm_perception.fusion.fit import Fit, best_device
from mm_perception.fusion.layers import HIDDEN, Standardise, mlp
from mm_perception.fusion.method import Method
from mm_perception.limits import Limits

SMOOTH_BELOW = 0.1  # of an action's reach


class _Policy(nn.Module):
    """A chunk of actions, flat: what the network says, in units of `reach`, from an anchor.

    The anchor is an affine function of the latent. It is the middle of the limits, or, for a joint
    whose position the latent ends with, that position: a motion is easier to learn than a place.
    """

    reach: Tensor
    anchor: Tensor
    centre: Tensor

    def __init__(self, method: Method, length: int, centre: np.ndarray, reach: np.ndarray) -> None:
        super().__init__()
        width = HIDDEN if length == 1 else 2 * HIDDEN
        self.network = mlp(method.latent_size, width, width, length * len(reach))
        anchor, middle = torch.zeros(method.latent_size, len(reach)), torch.tensor(centre).float()
        velocities = Limits(method.rig).is_velocity
        for index, source in enumerate(method.rig.measured_by()):
            if source and source[0] in method.rig.required and not velocities[index]:
                row, middle[index], scale = method.in_latent(*source)
                anchor[row, index] = scale
        self.register_buffer("anchor", anchor.repeat(1, length), persistent=False)
        self.register_buffer("centre", middle.repeat(length))
        self.register_buffer("reach", torch.tensor(reach).float().repeat(length))

    def forward(self, latent: Tensor) -> Tensor:
        return self.centre + latent @ self.anchor + self.reach * self.network(latent)


class Pupil:
    """One model in training. It takes its statistics from the `first` episodes.

    In a world it learns the next action, which an expert can correct. From recordings it learns
    the next second, so that it commits to a motion where the demonstrations hesitate or differ.
    """

    def __init__(self, recipe: Recipe, first: Episodes, checkpoint: Path) -> None:
        options, rig = checked_options(recipe.fusion), recipe.rig
        self._recipe, self._told = recipe, recipe.told(options)
        torch.manual_seed(recipe.seed)
        self._method = METHODS[options.method](rig, options)
        self._method.calibrate(first.readings, first.present)
        if rig.world:
            self._length, centre, reach = 1, Limits(rig).centre, Limits(rig).reach
        else:
            self._length, centre, reach = (
                horizon(rig),
                first.actions.mean(0),
                motion_scale(rig, first),
            )
        self._policy = _Policy(self._method, self._length, centre, reach)
        model, state_size = nn.ModuleList([self._method, self._policy]), first.states.shape[1]
        if state_size:
            self._standardise = Standardise(state_size)
            self._standardise.calibrate(torch.from_numpy(first.states))
            self._state_head = nn.Linear(self._method.latent_size, state_size)
            model += [self._standardise, self._state_head]
        rate = recipe.learning_rate
        self._fit = Fit(model, checkpoint, steps=recipe.steps, learning_rate=rate, seed=recipe.seed)

    @property
    def step(self) -> int:
        """How many steps it has been trained for."""
        return self._fit.step

    def learn(self, episodes: Episodes, until: int, what: str) -> None:
        """Train on these episodes up to step `until`."""
        recipe, settings, device = self._recipe, self._recipe.policy, best_device()
        draw, rig, shown = fitting.windows(episodes, self._method, recipe.batch), recipe.rig, None
        if settings.sensors:
            allowed = settings.sensors + rig.required
            shown = torch.tensor([name in allowed for name in rig.sensors], device=device)

        def losses() -> dict[str, Tensor]:
            readings, present, sent, rows = draw()
            latents, terms = self._method.unroll(
                readings, present, sent, recipe.jitter, self._fit.progress, shown
            )
            wanted = torch.from_numpy(episodes.chunks(rows, self._length)).to(device).flatten(2)
            error = (self._policy(latents) - wanted[:, None]) / self._policy.reach.clamp(min=1e-6)
            terms["action"] = functional.smooth_l1_loss(
                error, 0 * error.detach(), beta=SMOOTH_BELOW
            )
            if episodes.states.size:
                states = self._standardise(torch.from_numpy(episodes.states[rows]).to(device))
                error = self._state_head(latents) - states[:, None]
                terms["state"] = settings.state_weight * error.abs().mean()
            return terms

        fitting.run(self._fit, until, losses, what)

    def bundle(self, episodes: Episodes) -> Bundle:
        """The model as it stands, exported, and checked on these episodes."""
        bundle = export(self._method, {"policy": self._policy}, episodes.readings, episodes.sent)
        return replace(bundle, recipe=self._told)
