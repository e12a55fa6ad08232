"""One recipe with each combination of a few keys' values, trained side by side."""

import itertools
import json
import math
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from mm_control import workers
from mm_control.learn import training
from mm_control.learn.work import identity
from mm_control.recipe import Recipe
from mm_perception.bundle import MANIFEST, Bundle, check_destination
from mm_perception.errors import InputError
from mm_perception.files import replacing

MAX_RUNS = 256
DONE = "sweep.json"  # each finished run's name, and what it was made of


def combinations(words: Sequence[str]) -> dict[str, list[str]]:
    """Each run's name and its overrides, for words such as `seed=0,1,2`."""
    axes: dict[str, list[str]] = {}
    for word in words:
        key, _, listed = (part.strip() for part in word.partition("="))
        if not (key and (values := _split(listed))):
            raise InputError(f"Write --sweep {word!r} as KEY=A,B, for example seed=0,1,2.")
        if key in axes:
            raise InputError(f"--sweep has {key} twice. List all its values at once.")
        axes[key] = [f"{key}={value}" for value in values]
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"That is {count} runs, and the limit is {MAX_RUNS}. Sweep over less.")
    runs = {_name(its): list(its) for its in itertools.product(*axes.values())}
    if len(runs) < count:
        raise InputError("--sweep has a value twice, or two that differ only in signs. Drop one.")
    return runs


def _split(listed: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    try:
        values: Any = yaml.compose(text := f"[{listed}]", yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return []
    return [text[its.start_mark.index : its.end_mark.index] for its in values.value]


def _name(overrides: Sequence[str]) -> str:
    return "_".join(re.sub(r"[^\w.-]+", "-", word).strip("-.") for word in overrides)[:200]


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
        bundle.save(out / name)
        bundles[name], done[name] = bundle, made_of[name]
        with replacing(out / DONE) as file:
            file.write(json.dumps(done, indent=1).encode())
    return {name: bundles[name] for name in recipes}


def _away(recipe: Recipe) -> Bundle:
    with tempfile.TemporaryDirectory(prefix="mm-sweep-") as folder:
        return training.train(recipe, Path(folder, "bundle"))
