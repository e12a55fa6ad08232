"""Classifiers that are trained on one sensor alone: a baseline, and the judges of generation.

They depend on the data and not on the bundle, so they are kept in the user's cache folder.
"""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np

from mm_control.array_evaluation import senses
from mm_control.learn import from_arrays
from mm_control.learn.work import work_folder
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle
from mm_perception.data.samples import Samples
from mm_perception.errors import InputError
from mm_perception.rig import Rig


def judges(bundle: Bundle, training: Samples) -> dict[str, Bundle]:
    """One for each sensor that has labelled samples, trained with the defaults."""
    home, found = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"), {}
    for name in senses(bundle.rig):
        rows = np.flatnonzero(training.present[name] & (training.labels != ""))
        if not rows.size:
            continue
        recipe = Recipe.model_validate(
            {
                "rig": Rig(rate=1, sensors={name: bundle.rig.sensors[name]}),
                "fusion": {"method": "concat"},
                "policy": {"augment": bundle.recipe["policy"]["augment"]},
            }
        )
        its = Samples(
            {name: training.readings[name]}, {name: training.present[name]}, training.labels
        ).take(rows)
        digest = hashlib.sha256(f"{version('mm_control')} {recipe.model_dump_json()}".encode())
        digest.update(its.readings[name].tobytes() + its.labels.tobytes())
        folder = home / "mm_control" / f"classifier-{digest.hexdigest()[:16]}"
        try:
            found[name] = Bundle.load(folder)
        except InputError:
            with work_folder(recipe, folder) as work:
                what = f"Fitting a classifier of {name} alone"
                found[name] = from_arrays.fitted(recipe, its, work / "model.pt", what)
                found[name].save(folder)
    return found
