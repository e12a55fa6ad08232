"""The report: one HTML page that needs no other file, and answers "which sensors can I lose?"."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import yaml

from mm_control import tables
from mm_control.report import charts
from mm_control.report.findings import Findings
from mm_perception.evidence import Score

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Which sensors can I lose?</title>
<style>
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; font: 16px/1.5 system-ui, sans-serif;
       color: #1c2330; background: white; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d6dbe4 }
img { width: 100% }
pre, .scrolls { overflow-x: auto }
pre, .answer { padding: 0.2rem 1rem; border-radius: 8px; background: #f1f4f9 }
.answer { margin: 1rem 0 }
table { border-collapse: collapse; margin: 0.8rem 0 }
th, td { padding: 0.2rem 1.4rem 0.2rem 0; border-bottom: 1px solid #e6eaf0; text-align: left;
         white-space: nowrap }
@media (max-width: 40rem) {
  th, td { padding-right: 0.6rem; font-size: 0.8rem }
  td:first-child { white-space: normal }
}
</style>
<h1>Which sensors can I lose?</h1>
"""
UNITS = {
    "error": "held-out episodes. The error is in the next second of motion, and lower is better",
    "accuracy": "held-out samples",
    "alignment": "held-out samples",
}

Every = Sequence[Findings]


def render(every: Every) -> str:
    """The page of one bundle, or of several side by side."""
    sections = {
        "Each set of sensors": _subsets,
        "Sensors that come and go": _dropout,
        "Spoiled sensors": _faults,
        "Alignment": _alignment,
        "What the fusion imagines": _imagined,
        "Latency": _latency,
        "The recipe": _recipes,
    }
    parts = [HEAD, *map(_answer, every)]
    for title, section in sections.items():
        parts += [f"<h2>{title}</h2>", *section(every)]
    return "\n".join(parts)


def _answer(found: Findings) -> str:
    bundle, rig = found.bundle, found.bundle.rig
    verdicts = tables.verdicts(bundle)
    spare = [n for n in rig.optional if bundle.evidence.trusts(set(rig.sensors) - {n}, rig)]
    alone = [name for name in rig.optional if verdicts.get(name)]
    doubted = [f"only {name}" for name, trusted in verdicts.items() if not trusted]
    doubted = ["no optional sensor" if its == "only none" else its for its in doubted]
    needed = [name for name in rig.sensors if name not in spare]
    if rig.team:
        scores = bundle.evidence.scores | bundle.evidence.baselines["still"]
        full, first, none, still = (
            _number(found, scores[n].mean) for n in ("1.0", "0.0", "cut", "mean")
        )
        lines = [
            f"A robot goes on without any link. The return is {full} with every message.",
            f"It is {first} with only the first step's, {none} with none, and {still} at rest.",
        ]
    elif not any(verdicts.values()):
        lines = ["None: no set of its sensors is trusted, not even all of them."]
    else:
        lines = [f"You can lose any one of: {', '.join(spare)}." if spare else "None of them."]
        lines += [f"Each of these is enough: {', '.join(alone)}."] * bool(alone)
        lines += [f"You cannot lose: {', '.join(needed)}."] * bool(needed)
        lines += [f"The guard holds with: {'; '.join(doubted)}."] * bool(doubted)
    if rig.world:
        lines.append("This was measured in simulation, and says nothing of a real robot.")
    if found.lacking:
        lines.append(f"Only its evidence is shown. {found.lacking}")
    return f'<div class="answer"><h3>{escape(found.name)}</h3>{"".join(map(_p, lines))}</div>'


def _subsets(every: Every) -> Iterator[str]:
    if len(every) > 1:
        yield from _compared(every, lambda its: its.bundle.evidence.scores, "condition")
    for found in (its for its in every if its.bundle.evidence.scores):
        evidence, verdicts = found.bundle.evidence, tables.verdicts(found.bundle)
        on = UNITS.get(evidence.metric, "episodes that it was not trained on, with no guard")
        yield _p(
            f"{found.name} and its baselines, on {evidence.episodes} {on}, with 95% intervals."
        )
        series = {found.name: evidence.scores} | {
            f"baseline: {n}": s for n, s in evidence.baselines.items()
        }
        yield charts.intervals(series, evidence.metric)
        rows = [["condition", evidence.metric, "trusted", *evidence.baselines]]
        for name, score in evidence.scores.items():
            others = (
                _number(found, s[name].mean) if name in s else ""
                for s in evidence.baselines.values()
            )
            trusted = {True: "yes", False: "no", None: ""}[verdicts.get(name)]
            rows.append([name, _score(found, score), trusted, *others])
        yield _table(rows)
        yield from map(_p, tables.meanings(evidence) + tables.baseline_meanings(found.bundle))


def _dropout(every: Every) -> Iterator[str]:
    if robots := [its for its in every if not its.bundle.rig.team]:
        yield _p(
            "Each optional sensor is missing with this chance, drawn anew at every tick or sample. "
            f"In a world the guard is on, and a point has {every[0].episodes} episodes."
        )
    if len(robots) < len(every):
        yield _p(
            "Each message of a team is lost with this chance, after the first step. The episodes "
            "are those of its evidence."
        )
    yield from _held(robots)
    for metric, some in _by_metric(every, lambda its: its.dropout).items():
        yield charts.curves({its.name: its.dropout for its in some}, metric, "chance of missing")
    yield from _unmeasured(every, lambda its: its.dropout, "it needs a world, recordings or labels")


def _faults(every: Every) -> Iterator[str]:
    if simulated := [its for its in every if its.bundle.rig.world and its.faults]:
        yield _p(
            "One optional sensor, each in turn, has the fault for an episode. The health checks "
            f"and the guard are on, and are not told. A row has {every[0].episodes} episodes."
        )
        yield from _held(simulated)
        yield from _compared(simulated, lambda its: its.faults, "fault")
    for found in every:
        if found.faults and not found.bundle.rig.world:
            yield _p(
                f"{found.name}: the share of recorded ticks on which a spoiled camera is flagged."
            )
            yield _table(
                [["fault", "flagged"], *([k, f"{s.mean:.0%}"] for k, s in found.faults.items())]
            )
    yield from _unmeasured(
        every, lambda its: its.faults, "it needs one robot's world, or recorded cameras"
    )


def _alignment(every: Every) -> Iterator[str]:
    yield _p(
        "How near the latent of one sensor is to that of them all: 1 if it is the same, and 0 if "
        "it is no nearer than their mean. Each tick is fused by itself, with no memory."
    )
    yield _columns(every, "sensor", lambda its: {n: f"{x:.2f}" for n, x in its.alignment.items()})
    yield from _unmeasured(
        every, lambda its: its.alignment, "it needs one robot's sensors, and data"
    )


def _imagined(every: Every) -> Iterator[str]:
    for found in every:
        for name, readings in found.imagined.items():
            yield _p(f"{found.name}: {name} as it is encoded, and as imagined from the others.")
            yield charts.imagined(name, found.bundle.rig.sensors[name], *readings)
    yield from _unmeasured(
        every, lambda its: its.imagined, "it needs a fusion with decoders, and data"
    )


def _latency(every: Every) -> Iterator[str]:
    def cells(found: Findings) -> dict[str, str]:
        times = {name: 1000 * np.percentile(its, [50, 99]) for name, its in found.latency.items()}
        return {name: f"{median:.2f} ({worst:.2f})" for name, (median, worst) in times.items()}

    yield _p(
        "Milliseconds on one core of the machine that made this: the median (99th percentile)."
    )
    yield _columns(every, "step", cells)


def _recipes(every: Every) -> Iterator[str]:
    for found in every:
        rig = found.bundle.rig.without_secrets().model_dump(mode="json", exclude_none=True)
        text = yaml.safe_dump(
            {**found.bundle.recipe, "rig": rig}, sort_keys=False, default_flow_style=None
        )
        yield f"<details><summary>{escape(found.name)}</summary><pre>{escape(text)}</pre></details>"


def _compared(
    every: Every, scores: Callable[[Findings], Mapping[str, Score]], what: str
) -> Iterator[str]:
    for metric, some in _by_metric(every, scores).items():
        yield charts.intervals({its.name: scores(its) for its in some}, metric)
    yield _columns(every, what, lambda its: {n: _score(its, s) for n, s in scores(its).items()})


def _by_metric(every: Every, part: Callable[[Findings], Any]) -> dict[str, list[Findings]]:
    groups = defaultdict(list)
    for found in filter(part, every):
        groups[str(found.bundle.evidence.metric)].append(found)
    return groups


def _held(every: Every) -> Iterator[str]:
    for found in every:
        if found.bundle.rig.world and not any(tables.verdicts(found.bundle).values()):
            yield _p(f"The guard never lets {found.name} move, so it scores as the stop does.")


def _unmeasured(every: Every, part: Callable[[Findings], Any], why: str) -> Iterator[str]:
    if names := [found.name for found in every if not part(found)]:
        yield _p(f"Not measured for {', '.join(names)}: {why}.")


def _columns(every: Every, what: str, cells: Callable[[Findings], dict[str, str]]) -> str:
    columns = {found.name: its for found in every if (its := cells(found))}
    rows = dict.fromkeys(row for its in columns.values() for row in its)
    body = ([row, *(its.get(row, "") for its in columns.values())] for row in rows)
    return _table([[what, *columns], *body]) if rows else ""


def _number(found: Findings, value: float) -> str:
    return tables.number(found.bundle.evidence.metric, value)


def _score(found: Findings, score: Score) -> str:
    mean, low, high = (_number(found, x) for x in (score.mean, score.low, score.high))
    return f"{mean} ({low} to {high})"


def _table(rows: Iterable[Sequence[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{'td' if index else 'th'}>{escape(cell)}" for cell in row)
        for index, row in enumerate(rows)
    )
    return f'<div class="scrolls"><table>{"".join(lines)}</table></div>'


def _p(text: str) -> str:
    return f"<p>{escape(text)}</p>"
