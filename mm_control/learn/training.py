"""A recipe in, a bundle out: collect or read, fit, export, measure, calibrate, write."""

from collections.abc import Callable
from pathlib import Path

from mm_control import workers
from mm_control.learn import fitting, for_team, from_arrays, from_recordings, from_world
from mm_control.learn.work import work_folder
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle, check_destination
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.fusion import METHODS
from mm_perception.health.calibration import calibrate


def train(recipe: Recipe, out: Path) -> Bundle:
    """Make the recipe's bundle in the folder `out`, which is untouched until all is done."""
    check(recipe)
    check_destination(out)
    with work_folder(recipe, out) as work:
        if recipe.rig.team:
            bundle = for_team.train(recipe, work)
        elif recipe.rig.actions:
            bundle, episodes = _way(recipe)(recipe, work)
            with workers.progress("Calibrating the health checks", 1) as advance:
                bundle = calibrate(bundle, episodes)
                advance(1)
        else:
            bundle = from_arrays.train(recipe, work)
        bundle.save(out)
    return bundle


def check(recipe: Recipe) -> None:
    """Refuse all that can be known to fail before any work."""
    if recipe.rig.team:
        for_team.options(recipe)
    else:
        _check_fusion(recipe)
    for path in filter(None, [recipe.data.path, recipe.data.test]):
        if not path.exists():
            raise InputError(f"There is no {path}. Check the path.")
    if recipe.by_reward:
        recipe.check_memory()
    if recipe.rig.world:
        world = workers.world(recipe.rig)  # refuses a rig that its world cannot serve
        if not (world.HAS_EXPERT or recipe.by_reward or recipe.data.path):
            raise InputError("This world has no expert to imitate. Use policy.learner=ppo.")


def _check_fusion(recipe: Recipe) -> None:
    rig, options = recipe.rig, fitting.options(recipe)
    METHODS[options.method].check(rig, options)
    # Only the fusion's own loss trains a sensor that the policy may not use.
    denied = [name for name in rig.optional if name not in (recipe.policy.sensors or rig.optional)]
    if denied and not METHODS[options.method](rig, options).has_loss:
        raise InputError(
            f"Nothing would train {denied[0]}, which policy.sensors leaves out. Add "
            "fusion.weight=1, or fusion.supervised=false."
        )


def _way(recipe: Recipe) -> Callable[[Recipe, Path], tuple[Bundle, Episodes]]:
    if recipe.by_reward:
        from mm_control.learn import from_rewards  # the others need no Stable-Baselines3

        return from_rewards.train
    return from_world.train if recipe.rig.world else from_recordings.train
