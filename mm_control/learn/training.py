"""A recipe in, a bundle out: collect or read, fit, export, measure, calibrate, write."""

import sys
from pathlib import Path

from mm_control import workers
from mm_control.learn import from_arrays, from_recordings, from_world
from mm_control.learn.work import work_folder
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle, check_destination
from mm_perception.fusion import METHODS, checked_options
from mm_perception.health.calibration import calibrate


def train(recipe: Recipe, out: Path) -> Bundle:
    """Make the recipe's bundle in the folder `out`, which is untouched until all is done."""
    options = checked_options(recipe.fusion)
    METHODS[options.method].check(recipe.rig, options)
    check_destination(out)
    if recipe.rig.world:
        workers.world(recipe.rig)  # refuses a rig that its world cannot serve
    with work_folder(recipe, out) as work:
        if recipe.rig.actions:
            bundle, episodes = (from_world if recipe.rig.world else from_recordings).train(
                recipe, work
            )
            print("Calibrating the health checks.", file=sys.stderr)
            bundle = calibrate(bundle, episodes)
        else:
            bundle = from_arrays.train(recipe, work)
        bundle.save(out)
    return bundle
