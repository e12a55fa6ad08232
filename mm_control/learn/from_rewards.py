"""Training in a world from its rewards and sensors alone: no teacher, and no true state.

The fusion first learns by its own loss, from random actions. Then it is frozen, or, if it is
`supervised`, goes on learning together with the policy.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from mm_control import collection, random_play
from mm_control.learn import fitting, reinforcement, world_evidence
from mm_control.recipe import Recipe
from mm_control.recipe_sections import MAX_EPISODES
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.fusion import METHODS
from mm_perception.fusion.export import export
from mm_perception.fusion.fit import Fit
from mm_perception.fusion.method import Losses

HEALTHY_EPISODES = 25  # of random play, and as many of the policy's


def train(recipe: Recipe, work: Path) -> tuple[Bundle, Episodes]:
    """The bundle with its evidence, and episodes that show what is healthy."""
    rig, first = recipe.rig, world_evidence.first_training_seed(recipe)
    paths = random_play.collect(rig, recipe.pretraining.ticks, first, work)
    fitted = partial(_fitted, Episodes.load(paths, list(rig.sensors)), work)
    bundle = fitted("model", recipe)
    bundle = replace(bundle, evidence=world_evidence.measure(recipe, bundle, work, fitted))
    count = min(HEALTHY_EPISODES, recipe.evidence.episodes)
    seeds = range(first + MAX_EPISODES, first + MAX_EPISODES + 2 * count)
    return bundle, Episodes.load(collection.healthy(bundle, seeds, work), list(rig.sensors))


def _fitted(episodes: Episodes, work: Path, name: str, recipe: Recipe) -> Bundle:
    options, settings = fitting.options(recipe), recipe.pretraining
    whose = "" if name == "model" else f" of the {name} baseline"
    torch.manual_seed(recipe.seed)
    method = METHODS[options.method](recipe.rig, options)
    method.calibrate(episodes.readings, episodes.present)
    if method.has_loss and (steps := settings.steps):
        checkpoint, rate = work / f"{name}-fusion.pt", settings.learning_rate
        fit = Fit(method, checkpoint, steps=steps, learning_rate=rate, seed=recipe.seed)
        draw = fitting.windows(episodes, method, settings.batch)

        def losses() -> Losses:
            return method.unroll(*draw()[:3], recipe.jitter, fit.progress, only_losses=True)[1]

        fitting.run(fit, steps, losses, f"Fitting the fusion{whose}")
    policy = reinforcement.learn(recipe, method, episodes, work / f"{name}-policy.pt", whose)
    bundle = export(method, {"policy": policy}, episodes.readings, episodes.sent)
    return replace(bundle, recipe=recipe.told(options))
