"""Reinforcement learning on the latent, with Stable-Baselines3's PPO, TD3 and DQN.

When PPO trains the fusion too, the fusion's own loss on the latest rollout joins every update.
"""

import copy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, PPO, TD3
from stable_baselines3.common import logger
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from torch import Tensor, nn

from mm_control import workers
from mm_control.learn import fitting
from mm_control.learn.perceived import Extractor, Fusing, Perceived
from mm_control.learn.work import curves_folder
from mm_control.recipe import Recipe
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.files import replacing
from mm_perception.fusion.fit import SAVE_EVERY, best_device, tune_process
from mm_perception.fusion.method import Method, total
from mm_perception.limits import Limits

BUFFER, RANDOM_STEPS = 300_000, 5000
STEPS_AN_UPDATE = 4  # off-policy
OWN_SHARE = 0.25  # of a batch: the ticks that the fusion's own loss gets beside it
LARGEST_KL = 0.1  # an update that moves the policy further is cut short
SETTLING = 30  # batches from which the normalising layers take their first statistics


class _Action(nn.Module):
    """From -1 to 1, to within the rig's limits."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._centre, self._reach = torch.tensor(np.array([limits.centre, limits.reach])).float()

    def forward(self, action: Tensor) -> Tensor:
        return self._centre + action.clamp(-1, 1) * self._reach


def learn(
    recipe: Recipe, method: Method, random_play: Episodes, checkpoint: Path, whose: str
) -> nn.Module:
    """The policy: from a latent to the likeliest action, or to a score for each choice.

    If `checkpoint` exists it goes on from there, with new episodes and an empty replay buffer.
    """
    tune_process()
    torch.distributions.Distribution.set_default_validate_args(False)  # a fifth of a small update
    fusing = Fusing(method).to(best_device())
    worlds = Perceived(recipe, fusing, recipe.worlds)
    model = _model(recipe, worlds, fusing)
    _settle(fusing, random_play, recipe.pretraining.batch)
    if checkpoint.exists():
        saved = torch.load(checkpoint, best_device(), weights_only=True)
        model.set_parameters(saved["parameters"])
        worlds.scale.ended = saved["scale"]
        model.num_timesteps = saved["steps"]
    done = model.num_timesteps
    worlds.rng = np.random.default_rng([recipe.seed, done])
    what = f"Learning to act{whose}, on the {best_device().type.upper()}"
    if done < recipe.steps:
        model.set_logger(logger.configure(str(curves_folder(checkpoint)), ["tensorboard"]))
        with workers.progress(what, recipe.steps, done) as advance:
            keeper = _Keeper(checkpoint, worlds, advance, recipe.steps)
            callbacks = [keeper, *([_OwnLoss(recipe, worlds, method)] if worlds.film else [])]
            model.learn(recipe.steps - done, callbacks, reset_num_timesteps=False)
        model.logger.close()
    limits = Limits(recipe.rig)
    return nn.Sequential(
        fusing.standardise, *_actor(model), nn.Identity() if limits.choices else _Action(limits)
    )


def _model(recipe: Recipe, env: Perceived, fusing: Fusing) -> BaseAlgorithm:
    settings, count = recipe.policy, env.num_envs
    network: dict[str, Any] = {
        "net_arch": [settings.width] * 2,
        "activation_fn": nn.ReLU,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    shared: dict[str, Any] = {
        "learning_rate": lambda left: recipe.learning_rate * max(left, 0),
        "gamma": settings.discount,
        "stats_window_size": max(count, 100),
        "policy_kwargs": network,
        "seed": recipe.seed,
        "device": best_device(),
    }
    if settings.learner == "ppo":
        # PPO initialises all that it holds, which suits a fusion that has learnt nothing yet.
        method = fusing.method
        kept: Any = method if method.has_loss and recipe.pretraining.steps else method.encoders
        weights = copy.deepcopy(kept.state_dict())
        together, size, trunk = method.options.supervised, method.latent_size, nn.Sequential()
        if settings.trunk:  # a rare reward teaches the critic first, and the actor through this
            trunk.extend([nn.Linear(size, size := settings.width), nn.LayerNorm(size), nn.ReLU()])
            trunk.extend([nn.Linear(size, size), nn.ReLU()])
            network["net_arch"] = [size // 4]
        network["features_extractor_class"] = Extractor
        network["features_extractor_kwargs"] = {
            "fusing": fusing if together else None,
            "trunk": trunk,
            "size": size,
        }
        network["log_std_init"] = np.log(settings.noise)
        model = PPO(
            "MultiInputPolicy" if together else "MlpPolicy",
            env,
            n_steps=settings.rollout,
            batch_size=min(recipe.batch, count * settings.rollout),
            n_epochs=settings.epochs,
            target_kl=LARGEST_KL,
            vf_coef=settings.critic,
            ent_coef=settings.entropy if recipe.rig.choices else 0.0,
            **shared,
        )
        kept.load_state_dict(weights)
        return model
    shared |= {
        "batch_size": recipe.batch,
        "buffer_size": min(BUFFER, recipe.steps),
        "learning_starts": min(RANDOM_STEPS, recipe.steps // 10),
        "train_freq": 1,
        "gradient_steps": max(count // STEPS_AN_UPDATE, 1),
    }
    if settings.learner == "dqn":
        return DQN("MlpPolicy", env, n_steps=3, target_update_interval=1000, **shared)
    deviation = np.full(recipe.rig.action_size, settings.noise / 2)
    noise = NormalActionNoise(0 * deviation, deviation)
    return TD3("MlpPolicy", env, tau=0.01, action_noise=noise, **shared)


def _actor(model: Any) -> list[nn.Module]:
    if isinstance(model, PPO):
        its: Any = model.policy
        return [its.features_extractor.trunk, its.mlp_extractor.policy_net, its.action_net]
    return [model.q_net.q_net if isinstance(model, DQN) else model.actor.mu]


@torch.no_grad()
def _settle(fusing: Fusing, episodes: Episodes, batch: int) -> None:
    """Take the latent's statistics, and before them those of any layer that normalises."""
    method = fusing.method
    draw = fitting.windows(episodes, method, batch)
    for _ in range(SETTLING):
        _renormalise(method, draw())
    latents = [method.unroll(*draw()[:3], None, 1)[0][:, 0] for _ in range(SETTLING)]
    states = torch.cat(latents)[..., : method.options.latent]
    standardise, spread = fusing.standardise, states.flatten(0, 1).var(0).mean().sqrt()
    standardise.mean[: method.options.latent] = states.mean((0, 1))
    standardise.deviation[: method.options.latent] = spread.clamp(min=1e-3)


@torch.no_grad()
def _renormalise(method: Method, drawn: fitting.Drawn) -> None:
    for index, (name, encoder) in enumerate(zip(method.rig.sensors, method.encoders, strict=True)):
        if len(readings := drawn.readings[name][drawn.present[..., index]]) > 1:
            encoder.train()(readings)
    method.eval()


class _OwnLoss(BaseCallback):
    """Adds the gradient of the fusion's own loss to each of PPO's."""

    def __init__(self, recipe: Recipe, worlds: Perceived, method: Method) -> None:
        super().__init__()
        self._recipe, self._worlds, self._method = recipe, worlds, method

    def _on_training_start(self) -> None:
        if self._method.has_loss:
            self.model.policy.optimizer.register_step_pre_hook(self._add)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        assert self._worlds.film
        ticks = round(OWN_SHARE * self._recipe.batch)
        self._draw = fitting.windows(self._worlds.film.cut(), self._method, ticks)

    def _on_rollout_start(self) -> None:
        if self.n_calls:
            _renormalise(self._method, self._draw())

    def _add(self, *_: Any) -> None:
        terms = self._method.unroll(*self._draw()[:3], self._recipe.jitter, 1, only_losses=True)[1]
        total(terms.values()).backward()
        for name, term in terms.items():
            self.logger.record_mean(f"loss/{name}", term.item())


class _Keeper(BaseCallback):
    """Shows the progress, and keeps the last checkpoint whose weights are all finite."""

    def __init__(
        self, checkpoint: Path, env: Perceived, advance: Callable[[int], None], steps: int
    ) -> None:
        super().__init__()
        self._checkpoint, self._env, self._advance, self._steps = checkpoint, env, advance, steps
        self._saved_at = time.monotonic()

    def _on_step(self) -> bool:
        count = self._env.num_envs
        if (left := self._steps - self.num_timesteps + count) > 0:
            self._advance(min(count, left))
        return True

    def _on_rollout_start(self) -> None:
        if not nn.utils.get_total_norm(self.model.policy.parameters()).isfinite():
            raise InputError(
                f"Training diverged at step {self.model.num_timesteps}. Check that the world's "
                "rewards are finite, and lower policy.learning_rate."
            )
        if (
            time.monotonic() - self._saved_at > SAVE_EVERY
            or self.model.num_timesteps >= self._steps
        ):
            state = {"parameters": self.model.get_parameters(), "steps": self.model.num_timesteps}
            with replacing(self._checkpoint) as file:
                torch.save(state | {"scale": self._env.scale.ended}, file)
            self._saved_at = time.monotonic()

    def _on_training_end(self) -> None:
        self._on_rollout_start()
