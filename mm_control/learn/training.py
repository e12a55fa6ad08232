"""A recipe in, a bundle out: collect or read, fit, export, measure, calibrate, write."""

import sys
from collections.abc import Callable
from pathlib import Path

from mm_control import workers
from mm_control.learn import from_arrays, from_recordings, from_world
from mm_control.learn.work import work_folder
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle, check_destination
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.fusion import METHODS, checked_options
from mm_perception.fusion.method import Options
from mm_perception.health.calibration import calibrate


def train(recipe: Recipe, out: Path) -> Bundle:
    """Make the recipe's bundle in the folder `out`, which is untouched until all is done."""
    options = checked_options(recipe.fusion)
    METHODS[options.method].check(recipe.rig, options)
    _check_alignment(recipe, options)
    check_destination(out)
    if recipe.rig.world:
        world = workers.world(recipe.rig)  # refuses a rig that its world cannot serve
        if not (world.HAS_EXPERT or recipe.by_reward or recipe.data.path):
            raise InputError("This world has no expert to imitate. Use policy.learner=ppo.")
    with work_folder(recipe, out) as work:
        if recipe.rig.actions:
            bundle, episodes = _way(recipe)(recipe, work)
            print("Calibrating the health checks.", file=sys.stderr)
            bundle = calibrate(bundle, episodes)
        else:
            bundle = from_arrays.train(recipe, work)
        bundle.save(out)
    return bundle


def _check_alignment(recipe: Recipe, options: Options) -> None:
    """Only the fusion's own loss trains a sensor that the policy may not use."""
    policy, optional = recipe.policy, recipe.rig.optional
    together = options.supervised and policy.learner in ("imitation", "ppo")
    has_loss = options.weight or (options.weight is None and options.faithful)
    denied = [name for name in optional if name not in (policy.sensors or optional)]
    if denied and together and not has_loss:
        raise InputError(
            f"Nothing would train {denied[0]}, which policy.sensors leaves out. Add "
            "fusion.weight=1, or fusion.supervised=false."
        )


def _way(recipe: Recipe) -> Callable[[Recipe, Path], tuple[Bundle, Episodes]]:
    if recipe.by_reward:
        from mm_control.learn import from_rewards  # the others need no Stable-Baselines3

        return from_rewards.train
    return from_world.train if recipe.rig.world else from_recordings.train
