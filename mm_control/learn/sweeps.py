"""One recipe with each combination of a few keys' values, trained side by side."""

import json
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from mm_control import workers
from mm_control.learn import training
from mm_control.learn.work import identity
from mm_control.recipe import Recipe
from mm_perception.bundle import MANIFEST, Bundle, check_destination
from mm_perception.errors import InputError
from mm_perception.files import replacing

DONE = "sweep.json"  # each finished run's name, and what it was made of


def train(recipes: dict[str, Recipe], out: Path) -> dict[str, Bundle]:
    """Each bundle, in a folder of its name within `out`. One that is there already is kept."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} is a bundle, and a sweep makes several. Choose another --out.")
    for name, recipe in recipes.items():
        training.check(recipe)
        check_destination(out / name)
    done, bundles = {}, {}
    made_of = {name: f"{identity(its)} {its.evidence.baselines}" for name, its in recipes.items()}
    with suppress(OSError, ValueError):
        done = dict(json.loads((out / DONE).read_bytes()))
    for name in (name for name in recipes if done.get(name) == made_of[name]):
        with suppress(InputError):
            bundles[name] = Bundle.load(out / name)
    if bundles:
        print(f"Keeping the finished {', '.join(bundles)}.", file=sys.stderr)
    jobs = {
        name: partial(training.train, its, out / name)
        if workers.are_local()
        else partial(_away, its)
        for name, its in recipes.items()
        if name not in bundles
    }
    for name, bundle in workers.each("Training each", jobs):
        if not workers.are_local():
            bundle.save(out / name)
        bundles[name], done[name] = bundle, made_of[name]
        with replacing(out / DONE) as file:
            file.write(json.dumps(done, indent=1).encode())
    return {name: bundles[name] for name in recipes}


def _away(recipe: Recipe) -> Bundle:
    with tempfile.TemporaryDirectory(prefix="mm-sweep-") as folder:
        return training.train(recipe, Path(folder, "bundle"))
