"""Every fusion method on three public data sets: the tables and the picture of docs/fusion.md.

Usage: python benchmarks/fusion.py [SET ...], after the converters in examples/arrays have written
runs/data. A run that has finished is kept in runs/fusion, and is not repeated.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from mm_control import array_report
from mm_control.learn import training
from mm_control.recipe import Recipe
from mm_perception import Perception, media
from mm_perception.data.npz import Npz

EXAMPLES = Path(__file__).parents[1] / "examples" / "arrays"
SETS = ("digits", "utd_mhad", "mfeat")
CELL, MARGIN = 56, 150  # pixels


class Row(NamedTuple):
    """A method and its options, as keys under `fusion`."""

    title: str
    fusion: str
    seeds: int = 1
    alone: str = ""  # the one sensor that it is given, with labels

    def overrides(self, name: str) -> list[str] | None:
        """What `mm train` is given for this data set, or None if the row does not apply."""
        words = [f"fusion.{word}" for word in f"method={self.fusion}".split()]
        if self.alone:
            return [*words, f"data.sensors=[{self.alone}]", "data.label=target"]
        if name == "mfeat":
            return None if "supervised" in self.fusion else words
        # The papers give the label as one more sensor. On digits that also lets it be generated.
        as_sensor = "faithful" in self.fusion or (name == "digits" and self.fusion in GENERATING)
        return words + ["data.label=sensor"] * (as_sensor and "supervised" not in self.fusion)


GENERATING = ("muse", "smuco")
ROWS = (
    Row("**F2C**", "f2c", seeds=3),
    Row("concat with dropout", "concat dropout=true", seeds=3),
    Row("MUSE", "muse"),
    Row("GMC", "gmc"),
    Row("SMuCo", "smuco"),
    Row("concat", "concat"),
    Row("F2C, faithful", "f2c faithful=true"),
    Row("MUSE ALMA, faithful", "muse faithful=true"),
    Row("MUSE NEXUS, faithful", "muse faithful=true top=nexus"),
    Row("MUSE naive, faithful", "muse faithful=true top=naive"),
    Row("GMC, faithful", "gmc faithful=true"),
    Row("GMC supervised, faithful", "gmc faithful=true supervised=true"),
    Row("GMC-Recon, faithful", "gmc faithful=true reconstruction=true"),
    Row("SMuCo, faithful", "smuco faithful=true"),
    Row("MVAE, faithful", "mvae faithful=true"),
    Row("MMVAE, faithful", "mmvae faithful=true"),
    Row("AVAE, faithful", "avae faithful=true"),
)


def result(name: str, row: Row, seed: int, data: Path, out: Path) -> dict[str, Any]:
    """What `mm train` and then `mm eval --json` give, and the training's CPU seconds."""
    folder = out / name / f"{row.alone or row.fusion.replace(' ', '-')}-{seed}"
    path = folder.with_name(f"{folder.name}.json")
    if not path.exists():
        words = [*(row.overrides(name) or []), f"seed={seed}", f"data.test={data}/{name}-test.npz"]
        recipe = Recipe.load(str(EXAMPLES / f"{name}.yaml"), words, data / f"{name}-train.npz")
        began = time.process_time()
        bundle = training.train(recipe, folder)
        seconds = time.process_time() - began
        measures = (
            (bundle, bundle.evidence, {}) if row.alone else array_report.afresh(bundle, None, "cpu")
        )
        found = array_report.document(*measures)
        path.write_text(json.dumps(found | {"seconds": seconds}))
    return json.loads(path.read_text())


def percent(values: list[float]) -> str:
    """The mean, with the standard deviation if there are several."""
    spread = f" ± {100 * stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * fmean(values):.1f}{spread}"


def markdown(rows: list[list[str]]) -> str:
    """A table whose first row is its head."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""])


def tables(results: dict[Row, list[dict[str, Any]]], alone: dict[str, list[float]]) -> str:
    """Accuracy; then generation, for the runs that have the label as a sensor."""
    scores = [["Method", "All", *alone, "Mean of subsets", "Alignment", "CPU s"]]
    generation = [["Method", "From one", "From the others", "Distance, from one"]]
    for row, runs in sorted(results.items(), key=lambda item: "faithful" in item[0].fusion):
        cells = [percent([run["scores"][key] for run in runs]) for key in ("all", *alone)]
        alignment = fmean(run["alignment"][key] for run in runs for key in alone)
        seconds = fmean(run["seconds"] for run in runs)
        mean = percent([run["mean"] for run in runs])
        scores.append([row.title, *cells, mean, f"{alignment:.2f}", f"{seconds:.0f}"])
        made = runs[0]["generation"]
        if "label" in made.get("accuracy", {}).get("of", ()):
            right = [percent([share]) for share in made["accuracy"]["mean"].values()]
            generation.append([row.title, *right, f"{made['distance']['mean']['one']:.2f}"])
    scores.append(["That sensor alone", "", *map(percent, alone.values()), "", "", ""])
    return "\n".join(markdown(table) for table in (scores, generation) if len(table) > 1)


def picture(bundle: Path, data: Path, path: Path) -> None:
    """The first test sample of each digit, and what is generated from its other sensors."""
    perception, test = Perception.load(bundle), dict(np.load(data / "digits-test.npz"))
    first = np.unique(test["label"], return_index=True)[1]
    real = {name: values[first] for name, values in test.items()}
    rows = []
    for target in "image", "trajectory", "sound":
        rows.append((f"real {target}", target, real[target]))
        rows += [
            (f"from {source}", target, perception.generate({source: real[source]})[target])
            for source in ("image", "trajectory", "sound")
            if source != target
        ]
    sheet = Image.new("RGB", (MARGIN + 10 * CELL, len(rows) * CELL))
    pen = ImageDraw.Draw(sheet)
    for line, (title, target, readings) in enumerate(rows):
        pen.text(
            (8, (line + 0.35) * CELL), title, "gold" if "real" in title else "white", font_size=16
        )
        sensor = perception.rig.sensors[target]
        for digit, reading in enumerate(readings):
            corner = np.array([MARGIN + digit * CELL, line * CELL])
            if target == "trajectory":
                pen.line((corner + CELL * (0.5 + reading * [0.8, -0.8])).ravel().tolist(), width=2)
                continue
            if target == "sound":
                levels = sensor.preprocess(reading).reshape(sensor.layout).T[::-1]
                cell = (255 + 22 * (levels - levels.max())).clip(0).astype(np.uint8)
            else:
                cell = media.pictures(sensor, reading[None])[0]
            sheet.paste(Image.fromarray(cell).resize((CELL - 2, CELL - 2)), corner.tolist())
    sheet.save(path, optimize=True)


def main() -> None:
    """Train what is not there yet, and print each set's tables."""
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=SETS, help=f"of {', '.join(SETS)}")
    parser.add_argument("--data", type=Path, default=Path("runs/data"))
    parser.add_argument("--out", type=Path, default=Path("runs/fusion"))
    given = parser.parse_args()
    for name in given.sets:
        results = {
            row: [result(name, row, seed, given.data, given.out) for seed in range(row.seeds)]
            for row in ROWS
            if row.overrides(name)
        }
        alone = {}
        for sensor in Npz(given.data / f"{name}-train.npz").sensors:
            row = Row(sensor, "concat", seeds=3, alone=sensor)
            runs = [result(name, row, seed, given.data, given.out) for seed in range(row.seeds)]
            alone[sensor] = [run["scores"]["all"] for run in runs]
        print(f"{name}\n\n{tables(results, alone)}")
        if name == "digits":
            picture(given.out / name / "muse-0", given.data, given.out / "generated-digits.png")


if __name__ == "__main__":
    main()
