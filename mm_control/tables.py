"""How the commands lay their results out."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_perception.bundle import Bundle
    from mm_perception.evidence import Evidence

_IN_A_WORLD = ("success", "reward", "return")
_FORMATS = {"success": ".1%", "accuracy": ".1%", "return": ".1f"}
_MEANINGS = {
    "dropout": "each optional sensor is missing with probability 0.5 at every tick",
    "missing-1": "and so on: just so many are missing, drawn anew at every tick",
    "perturbed": "20% darker or brighter, noisy, and each camera moved by up to 2 pixels",
}
_BASELINES = {
    "still": "only ever the stop",
    "blind": "a policy that has only the required sensors",
    "concat": "the usual policy, with all features joined and the missing ones zeroed",
    "concat-dropout": "the same, trained while sensors go missing",
}
_ARRAY_MEANINGS = {
    "alignment": "1 if the latent is the complete one, and 0 if no nearer to it than their mean",
    "guess": "always the commonest class",
    "alone": "a classifier that was trained on that sensor alone",
}


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def number(metric: str, value: float) -> str:
    """A score of that metric."""
    return format(value, _FORMATS.get(metric, ".3f"))


def meanings(measured: "Evidence") -> list[str]:
    """What the names of its conditions mean, where that is not plain."""
    from mm_perception.communication import SCHEMES

    known = _MEANINGS
    if measured.scores.keys() >= {"0.0", "1.0"}:
        known = {"0.0": "like each number, the chance that a message arrives after the first step"}
        known |= {"mean": "over those chances"}
        known |= SCHEMES
    return [f"{name}: {meaning}." for name, meaning in known.items() if name in measured.scores]


def baseline_meanings(bundle: "Bundle") -> list[str]:
    """What the names of one robot's baselines mean."""
    names = bundle.evidence.baselines if bundle.rig.actions and not bundle.rig.team else ()
    return [f"{name}: {meaning}." for name, meaning in _BASELINES.items() if name in names]


def status(found: Mapping[str, Any]) -> str:
    """`mm status`, for people."""
    guarded = "robots" in found or "guard" in [*found["pids"], *found["silent"]]
    rows = [("guard", found["guard"] or "unknown", found["guard_reason"] or "")] * guarded
    rows += [
        (name, state, found["reasons"].get(name, "")) for name, state in found["sensors"].items()
    ]
    lines = [table(rows), ""]
    if found["ticks"] is not None:
        lines.append(f"{found['ticks']} ticks on {found['provider']}.")
    if "simulator" in found["pids"]:
        lines.append(tally(found, successes="robots" not in found))
    pids = [f"{node} {pid}" for node, pid in found["pids"].items()]
    pids += [f"{node} does not answer" for node in found["silent"]]
    lines.append(f"Processes: {', '.join(pids)}.")
    if found["silent"]:
        lines.append("A node is silent while it starts. A first start compiles, for about 10 s.")
    return "\n".join(lines)


def tally(found: Mapping[str, Any], *, successes: bool) -> str:
    """How a simulation's episodes went."""
    if not (count := found["episodes"]):
        return "No episode has ended."
    if not successes:
        return f"The mean return of {count} episodes is {found['returns'] / count:.1f}."
    return f"{found['successes']} of {count} episodes succeeded."


def scores(bundle: "Bundle", measured: "Evidence", *, guard: bool) -> str:
    """Each condition's score, beside what the bundle's evidence holds of the baselines."""
    baselines, trusts = bundle.evidence.baselines, verdicts(bundle)
    if bundle.rig.team:
        baselines = {n: its for n, its in baselines.items() if its.keys() & measured.scores.keys()}
    shown = partial(number, measured.metric)
    if measured.metric in _IN_A_WORLD:
        who = "With the guard" if guard else "The bare policy"
        heading = f"{who}, on {measured.episodes} episodes from seed {measured.first_seed}:"
    elif measured.metric == "accuracy":
        heading = f"A classifier of complete latents, on {measured.episodes} unseen samples:"
    elif measured.metric == "alignment":
        heading = f"Alignment with the complete latent, on {measured.episodes} unseen samples:"
    else:
        heading = f"The error in the next second of motion, on {measured.episodes} unseen episodes:"
    aligned = measured.metric == "accuracy"
    rows = [
        [
            "communication" if bundle.rig.team else "sensors",
            measured.metric,
            "95% interval",
            *["alignment"] * aligned,
            "trusted",
            *baselines,
        ]
    ]
    for name, score in measured.scores.items():
        interval = f"{shown(score.low)} to {shown(score.high)}"
        trusted = {True: "yes", False: "no", None: ""}[trusts.get(name)]
        others = (shown(its[name].mean) if name in its else "" for its in baselines.values())
        alignment = [
            f"{measured.alignment[name]:.2f}" if name in measured.alignment else ""
        ] * aligned
        rows.append([name, shown(score.mean), interval, *alignment, trusted, *others])
    if not bundle.rig.actions:
        mean = sum(score.mean for score in measured.scores.values()) / len(measured.scores)
        notes = [
            f"{name}: {meaning}." for name, meaning in _ARRAY_MEANINGS.items() if name in rows[0]
        ]
        return "\n".join([heading, table(rows), f"Mean over the subsets: {shown(mean)}.", *notes])
    notes = meanings(measured)
    if bundle.rig.team:
        return "\n".join([heading, table([row[:3] + row[4:] for row in rows]), "", *notes])
    count = bundle.evidence.episodes
    notes.append(f"The columns after `trusted` are baselines, unguarded, on {count} episodes:")
    notes += baseline_meanings(bundle)
    if not any(trusts.values()):
        notes.append(
            "No subset beats the baselines beyond noise, so none is trusted and the guard will "
            "hold. Raise policy.steps, give it more data, or see `trust` in docs/reference.md."
        )
    return "\n".join([heading, table(rows), "", *notes])


def side_by_side(bundles: Mapping[str, "Bundle"]) -> str:
    """The evidence of several bundles, a row for each."""
    names = list(dict.fromkeys(name for its in bundles.values() for name in its.evidence.scores))
    rows = [["", *names]]
    for run, bundle in bundles.items():
        found, metric = bundle.evidence.scores, bundle.evidence.metric
        rows.append([run, *(number(metric, found[n].mean) if n in found else "" for n in names)])
    return table(rows)


def scores_document(bundle: "Bundle", measured: "Evidence", *, guard: bool) -> dict[str, Any]:
    """`mm eval --json`."""
    return {
        "metric": measured.metric,
        "seed": measured.first_seed,
        "episodes": measured.episodes,
        "guard": guard,
        "scores": {name: score.mean for name, score in measured.scores.items()},
        "intervals": {name: [score.low, score.high] for name, score in measured.scores.items()},
        "trusted": verdicts(bundle),
        "baselines": {
            baseline: {name: score.mean for name, score in its.items()}
            for baseline, its in bundle.evidence.baselines.items()
        },
    }


def verdicts(bundle: "Bundle") -> dict[str, bool]:
    """Whether each measured subset is trusted."""
    from mm_control import array_evaluation
    from mm_control.conditions import conditions

    rig = bundle.rig
    if rig.team:
        return {}
    if not rig.actions:
        subsets = array_evaluation.conditions(rig)
        return {name: bundle.evidence.trusts(subset, rig) for name, subset in subsets.items()}
    return {
        condition.name: bundle.evidence.trusts(rig.required + condition.sensors, rig)
        for condition in conditions(rig)
        if condition.is_subset
    }
