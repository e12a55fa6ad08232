"""`mm eval` for a bundle that was trained on arrays: all its measures, as a document or as text."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from mm_control import array_evaluation, generation_evaluation, tables
from mm_control.generation_evaluation import OTHERS, Table
from mm_control.held_out import Split
from mm_perception.bundle import Bundle
from mm_perception.data.samples import Samples
from mm_perception.evidence import Evidence, name_of

_TITLES = {
    "accuracy": "Generated readings that a classifier of real ones gets right:",
    "distance": "Modality distance (0: as the real readings; 1: as their class's mean):",
}


def afresh(
    bundle: Bundle, data: Path | None, provider: str
) -> tuple[Bundle, Evidence, dict[str, Table]]:
    """The bundle with the baseline `alone`, its scores, and the tables of what it generates."""
    split = Split.of(bundle, data)
    samples, senses = split.test, array_evaluation.senses(bundle.rig)
    measured = array_evaluation.measure(bundle, samples, provider)
    judges = _judges(bundle, split.training) if measured.metric == "accuracy" else {}
    baselines = (bundle.evidence.baselines if split.as_in_training else {}) | measured.baselines
    if alone := {
        name_of((name,), senses): array_evaluation.measure(judge, samples).scores["all"]
        for name, judge in judges.items()
        if (samples.present[name] & (samples.labels != "")).any()
    }:
        baselines["alone"] = alone
    found = zip(_TITLES, generation_evaluation.measure(bundle, samples, judges), strict=True)
    bundle = replace(bundle, evidence=bundle.evidence.model_copy(update={"baselines": baselines}))
    return bundle, measured, {name: table for name, table in found if table}


def document(bundle: Bundle, measured: Evidence, generation: Mapping[str, Table]) -> dict[str, Any]:
    """`mm eval --json`."""
    return tables.scores_document(bundle, measured, guard=False) | {
        "mean": fmean(score.mean for score in measured.scores.values()),
        "alignment": measured.alignment,
        "generation": {
            name: {"mean": generation_evaluation.means(table), "of": table}
            for name, table in generation.items()
        },
    }


def text(bundle: Bundle, measured: Evidence, generation: Mapping[str, Table]) -> str:
    """The same, for people."""
    parts, sources = [tables.scores(bundle, measured, guard=False)], [*bundle.rig.sensors, OTHERS]
    for name, table in generation.items():
        number = ("{:.1%}" if name == "accuracy" else "{:.2f}").format
        rows = [["generated", *(f"from {source}" for source in sources)]]
        rows += [
            [n, *(number(its[s]) if s in its else "" for s in sources)] for n, its in table.items()
        ]
        one, others = map(number, generation_evaluation.means(table).values())
        mean = f"Mean: {one} from one sensor, {others} from all the others."
        parts.append("\n".join([_TITLES[name], tables.table(rows), mean]))
    return "\n\n".join(parts)


def _judges(bundle: Bundle, training: Samples | None) -> dict[str, Bundle]:
    if not training:
        lacking = f"the training data, {bundle.recipe['data']['path']}"
    else:
        try:
            from mm_control.learn.judges import judges
        except ModuleNotFoundError as error:
            lacking = f"{error.name} (pip install 'mm_control[train]')"
        else:
            return judges(bundle, training)
    print(f"Left out: the single-sensor classifiers, which need {lacking}.", file=sys.stderr)
    return {}
