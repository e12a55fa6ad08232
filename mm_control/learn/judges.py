"""Classifiers that are trained on one sensor alone: a baseline, and the judges of generation.

They depend on the data and not on the bundle, so they are kept in the user's cache folder.
"""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mm_control.array_evaluation import senses
from mm_control.learn import from_arrays
from mm_control.learn.work import identity, work_folder
from mm_control.recipe import Data, Recipe
from mm_perception.bundle import Bundle
from mm_perception.data.samples import Samples, training_and_test
from mm_perception.errors import InputError
from mm_perception.rig import Rig


def judges(bundle: Bundle) -> dict[str, Bundle]:
    """One for each sensor, trained with the defaults on the samples that the bundle was."""
    data = Data(**{key: bundle.recipe["data"].get(key) for key in ("path", "test")})
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

    @cache
    def samples() -> Samples:
        path = Path(str(data.path))
        return (
            Samples.load(path, bundle.rig)
            if data.test
            else training_and_test(path, None, bundle.rig)[0]
        )

    found = {}
    for name in senses(bundle.rig):
        rig = Rig(rate=bundle.rig.rate, sensors={name: bundle.rig.sensors[name]})
        policy = {"augment": bundle.recipe["policy"]["augment"]}
        recipe = Recipe.model_validate(
            {"rig": rig, "data": data, "fusion": {"method": "concat"}, "policy": policy}
        )
        folder = home / "mm_control" / version("mm_control") / f"judge-{identity(recipe)}"
        try:
            found[name] = Bundle.load(folder)
        except InputError:
            rows = samples().present[name].nonzero()[0]
            its = samples().take(rows)
            its = Samples({name: its.readings[name]}, {name: its.present[name]}, its.labels)
            with work_folder(recipe, folder) as work:
                found[name] = from_arrays.fitted(
                    recipe, its, work / "model.pt", f"Fitting a classifier of {name} alone"
                )
                found[name].save(folder)
    return found
