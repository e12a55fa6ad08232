"""The folder in which a training keeps each finished piece of work, so that it can resume."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from mm_control.recipe import Recipe
from mm_perception.errors import InputError
from mm_perception.files import replacing

T = TypeVar("T")

CURVES = "curves"


@contextmanager
def work_folder(recipe: Recipe, out: Path) -> Iterator[Path]:
    """A folder beside `out`, for this recipe and data and this process alone.

    It is removed once the block succeeds, or fails on bad input before any fitting. Its curves
    stay, in `OUT.curves`.
    """
    out = out.resolve()
    work = out.with_name(f"{out.name}.work") / identity(recipe)
    if work.exists():
        print(f"Resuming from {work}.", file=sys.stderr)
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock = (work / "lock").open("w")
        (curves := out.with_name(f"{out.name}.{CURVES}") / work.name).mkdir(
            parents=True, exist_ok=True
        )
        with suppress(FileExistsError):
            (work / CURVES).symlink_to(os.path.relpath(curves, work))
    except OSError as error:
        raise InputError(f"Cannot write {work}: {error.strerror}. Choose another --out.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"This recipe is already being trained into {out}.") from None
        try:
            yield work
        except InputError:
            if not any(work.glob("*.pt")):
                _remove(work)
            raise
        _remove(work)


def curves_folder(checkpoint: Path) -> Path:
    """Where the fit that keeps this checkpoint logs its curves for TensorBoard."""
    return checkpoint.parent / CURVES / checkpoint.stem


def identity(recipe: Recipe) -> str:
    """A name that changes with the recipe and its data."""
    # Adding a baseline to an interrupted run keeps what that run has done.
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"evidence": {"baselines"}}).encode())
    for path in filter(None, [recipe.data.path, recipe.data.test]):
        for file in sorted([path, *path.rglob("*")]):
            with suppress(OSError):
                digest.update(f"{file} {file.stat().st_size} {file.stat().st_mtime}".encode())
    return digest.hexdigest()[:12]


def kept(path: Path, kind: type[T], make: Callable[[], T]) -> T:
    """What `make` returns, which is only called if `path` does not hold that yet."""
    adapter = TypeAdapter(kind)
    if not path.exists():
        value = make()
        with replacing(path) as file:
            file.write(adapter.dump_json(value))
    return adapter.validate_json(path.read_bytes())


def _remove(work: Path) -> None:
    curves = (work / CURVES).resolve()
    shutil.rmtree(work)
    for folder in work.parent, curves, curves.parent:
        with suppress(OSError):  # it holds curves, or another recipe's work
            folder.rmdir()
