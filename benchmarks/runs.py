"""Trainings whose bundles and scores are kept, so that a long table can be made in pieces."""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from mm_control import tables, workers
from mm_control.learn import training
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle

Scores = dict[str, float]


class Row(NamedTuple):
    """A recipe with its overrides, and how many seeds it gets."""

    words: str
    seeds: int = 1


def arguments(about: str, rows: Mapping[str, Row], out: str) -> argparse.Namespace:
    """Those of the command line."""
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "rows", nargs="*", default=[""], help="how names begin:\n" + "\n".join(rows)
    )
    parser.add_argument("--seeds", type=int, default=3, help="at most")
    parser.add_argument("--out", type=Path, default=Path(out))
    return parser.parse_args()


def each(
    given: argparse.Namespace, rows: Mapping[str, Row], score: Callable[[Bundle], Scores]
) -> Iterator[tuple[str, Scores]]:
    """Train what is not there yet, one run a core. Print each row, and yield its means."""
    chosen = {name: row for name, row in rows.items() if name.startswith(tuple(given.rows))}
    seeds = {name: range(min(row.seeds, given.seeds)) for name, row in chosen.items()}
    jobs = [
        partial(_run, row, seed, given.out / f"{name}-{seed}", score)
        for name, row in chosen.items()
        for seed in seeds[name]
    ]
    results = iter(workers.spread("Training", jobs))
    for name, row in chosen.items():
        runs = [next(results) for _ in seeds[name]]
        columns = {key: [run[key] for run in runs] for key in runs[0]}
        cells = [
            f"{fmean(its):.3f}" + (f" ± {stdev(its):.3f}" if len(its) > 1 else "")
            for its in columns.values()
        ]
        print(f"{name}: mm train {row.words}\n{tables.table([list(columns), cells])}\n")
        yield name, {key: fmean(its) for key, its in columns.items()}


def _run(row: Row, seed: int, folder: Path, score: Callable[[Bundle], Scores]) -> Scores:
    path = folder.with_name(f"{folder.name}.json")
    if not path.exists():
        recipe, *words = (word.replace(":", ": ") for word in row.words.split())
        began = time.process_time()
        training.train(Recipe.load(recipe, [*words, f"seed={seed}"]), folder)
        path.write_text(json.dumps({"minutes": (time.process_time() - began) / 60}))
    if len(found := json.loads(path.read_text())) == 1:
        path.write_text(json.dumps(found := found | score(Bundle.load(folder))))
    return found
