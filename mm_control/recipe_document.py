"""Putting a recipe together from its file, its rig and the command line, before it is checked."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

import mm_sim
from mm_control.recipe_sections import Data
from mm_perception import documents, shipped
from mm_perception.batches import LABEL
from mm_perception.data.inferred_rig import infer
from mm_perception.data.npz import Npz
from mm_perception.errors import InputError

MAX_RUNS = 256  # of a sweep


def assembled(name: str, overrides: Sequence[str], data: Path | None) -> dict[str, Any]:
    """See `Recipe.load`."""
    if is_arrays(Path(name)):
        raise InputError(f"{name} is data, not a recipe. Use: mm train arrays --data {name}")
    path = shipped.find("recipe", name)
    document = documents.read(path)
    if isinstance(rig := document.get("rig"), str) and (path.parent / rig).is_file():
        document["rig"] = str(path.parent / rig)
    _resolve_data(document, path.parent)
    settings = _settings(overrides)
    if data and settings.setdefault("data.path", data) is not data:
        raise InputError("--data and data.path are the same setting. Keep one.")
    if "rig" in settings:
        document["rig"] = settings.pop("rig")
    if isinstance(document.get("rig"), str):
        document["rig"] = mm_sim.load_rig(document["rig"]).model_dump(exclude_defaults=True)
    for key, value in settings.items():
        _assign(document, key, value)
    _resolve_data(document, Path())
    if isinstance(rig := document.setdefault("rig", {}), dict) and not rig.keys() & {
        "actions",
        "world",
    }:
        its = documents.validate(Data, document.get("data", {}), f"Recipe {name}, data")
        document["rig"] = _rig_of_arrays(its, rig)
    elif isinstance(rig, dict) and not rig.keys() & {"sensors", "actions"}:
        rig = document["rig"] = mm_sim.completed(rig, f"Recipe {name}, rig").model_dump()
    if isinstance(fusion := document.setdefault("fusion", {}), dict):
        fusion.setdefault("method", "maro" if isinstance(rig, dict) and rig.get("team") else "f2c")
    return document


def is_arrays(path: Path | None) -> bool:
    """Whether it is the name of an .npz file."""
    return bool(path and path.suffix.lower() == ".npz")


def _resolve_data(document: dict[str, Any], folder: Path) -> None:
    for key in "path", "test":
        if isinstance(its := document.get("data"), dict) and its.get(key):
            its[key] = (folder / Path(str(its[key])).expanduser()).resolve()


def _rig_of_arrays(data: Data, stated: dict[str, Any]) -> dict[str, Any]:
    if not (data.path and is_arrays(data.path)):
        raise InputError(
            "A recipe with no rig, or whose rig has no `actions`, learns from arrays. Give "
            "--data FILE.npz, or a rig with actions."
        )
    file = Npz(data.path)
    names = [name for name in data.sensors or file.sensors if name != LABEL]
    return infer(file, names + [LABEL] * (bool(names) and data.label == "sensor"), stated)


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


def _settings(overrides: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key or key.endswith(":"):
            raise InputError(f"Write {override!r} as key=value, for example fusion.method=concat.")
        if key in settings:
            raise InputError(f"The key {key!r} is given twice. Keep one.")
        settings[key] = documents.parse(text, f"The value of {key}")
    return settings


def _assign(document: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
        if not isinstance(document, dict):
            raise InputError(f"No key {key!r}: {parent!r} has no keys below it.")
    document[last] = value
