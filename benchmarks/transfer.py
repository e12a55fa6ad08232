"""Policies that transfer between sensors: the tables of docs/transfer.md.

Usage: python benchmarks/transfer.py [ROW ...] [--seeds N] [--out DIR]

A ROW is the start of one or more rows' names. Each is `mm train` with the words below, and then
`mm eval --no-guard`; for Metaworld the bundle's own evidence serves. A run that has finished is
kept. It uses one core, so start it twice, with other rows, to use two.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from mm_control import evaluation, tables
from mm_control.conditions import conditions
from mm_control.learn import training
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle

EPISODES = {"pendulum": 2000, "hyperhot": 1000, "walker": 100}
TASKS = ("pick-place", "push", "hammer", "box-close", "peg-unplug-side", "basketball")


class Row(NamedTuple):
    """A recipe with its overrides, and how many seeds it gets."""

    words: str
    seeds: int = 1


def faithful(game: str, method: str, latent: int) -> Row:
    """The paper's loss and fusion, frozen, under a policy that only ever has both sensors."""
    recipe = "hyperhot-frozen" if game == "hyperhot" else game
    return Row(f"{recipe} fusion={{method:{method},faithful:true,latent:{latent}}}")


ROWS = {
    "pendulum-both": Row("pendulum", seeds=3),
    "pendulum-sight": Row("pendulum policy.sensors=image", seeds=3),
    "hyperhot-dropout": Row("hyperhot", seeds=3),
    "hyperhot-both": Row("hyperhot-frozen", seeds=3),
    "hyperhot-sight": Row("hyperhot-frozen policy.sensors=image", seeds=3),
    **{
        f"{game}-faithful-{method}": faithful(game, method, latent)
        for game, latent in (("pendulum", 10), ("hyperhot", 40))
        for method in ("muse", "gmc", "f2c", "mvae")
    },
    "walker": Row("walker"),
    **{
        f"metaworld-{task}": Row(
            f"metaworld-quick rig.world.task={task} evidence.baselines=[concat-dropout]"
        )
        for task in TASKS
    },
    **{
        f"metaworld-by-{method}": Row(f"metaworld-quick fusion.method={method}")
        for method in ("muse", "gmc", "smuco")
    },
    "metaworld-rewards": Row("metaworld-rewards"),
}


def result(name: str, seed: int, out: Path) -> dict[str, float]:
    """The CPU minutes of training, the bundle's scores, and those of its baselines."""
    folder, path = out / f"{name}-{seed}", out / f"{name}-{seed}.json"
    recipe, *words = (word.replace(":", ": ") for word in ROWS[name].words.split())
    if not path.exists():
        began = time.process_time()
        training.train(Recipe.load(recipe, [*words, f"seed={seed}"]), folder)
        path.write_text(json.dumps({"minutes": (time.process_time() - began) / 60}))
    found: dict[str, float] = json.loads(path.read_text())
    if "all" not in found:
        found |= scores(Bundle.load(folder), EPISODES.get(recipe.partition("-")[0]))
        path.write_text(json.dumps(found))
    return found


def scores(bundle: Bundle, episodes: int | None) -> dict[str, float]:
    """On so many episodes from seed 0, or else from the evidence."""
    if episodes:
        few = len(bundle.rig.optional) <= 3
        tried = [c for c in conditions(bundle.rig) if few or c.missing or c.name == "all"]
        found = evaluation.score(bundle, tried, range(episodes), guard=False)
    else:
        found = dict(bundle.evidence.scores)
        for baseline, its in bundle.evidence.baselines.items():
            found |= {f"{baseline}: {key}": score for key, score in its.items()}
    return {key: score.mean for key, score in found.items()}


def main() -> None:
    """Train what is not there yet, and print each row's means and deviations over its seeds."""
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("rows", nargs="*", default=[""], help=f"of {', '.join(ROWS)}")
    parser.add_argument("--seeds", type=int, default=3, help="at most")
    parser.add_argument("--out", type=Path, default=Path("runs/transfer"))
    given = parser.parse_args()
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    for name in [name for name in ROWS if name.startswith(tuple(given.rows))]:
        runs = [result(name, seed, given.out) for seed in range(min(ROWS[name].seeds, given.seeds))]
        columns = {key: [run[key] for run in runs] for key in runs[0]}
        cells = [
            f"{fmean(its):.3f}" + (f" ± {stdev(its):.3f}" if len(its) > 1 else "")
            for its in columns.values()
        ]
        print(f"{name}: mm train {ROWS[name].words}\n{tables.table([list(columns), cells])}\n")


if __name__ == "__main__":
    main()
