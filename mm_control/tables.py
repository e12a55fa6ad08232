"""How the commands lay their results out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_perception.bundle import Bundle
    from mm_perception.evidence import Score


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def status(found: Mapping[str, Any]) -> str:
    """`mm status`, for people."""
    rows = [("guard", found["guard"] or "unknown", found["guard_reason"] or "")]
    rows += [
        (name, state, found["reasons"].get(name, "")) for name, state in found["sensors"].items()
    ]
    lines = [table(rows), ""]
    if found["ticks"] is not None:
        lines.append(f"{found['ticks']} ticks on {found['provider']}.")
    if "simulator" in found["pids"]:
        lines.append(f"{found['successes']} of {found['episodes']} episodes succeeded.")
    pids = [f"{node} {pid}" for node, pid in found["pids"].items()]
    pids += [f"{node} does not answer" for node in found["silent"]]
    return "\n".join([*lines, f"Processes: {', '.join(pids)}."])


def episodes(first_seed: int, count: int) -> str:
    """The end of a heading over `scores`."""
    return f"success on {count} episodes from seed {first_seed}:"


def scores(bundle: "Bundle", measured: Mapping[str, "Score"]) -> str:
    """Each condition's score, beside what the bundle's evidence holds of the baselines."""
    evidence, verdicts = bundle.evidence, _verdicts(bundle)
    rows = [["sensors", evidence.metric, "95% interval", "trusted", *evidence.baselines]]
    for name, score in measured.items():
        interval = f"{100 * score.low:.1f}-{score.high:.1%}"
        trusted = {True: "yes", False: "no", None: ""}[verdicts.get(name)]
        others = (
            f"{its[name].mean:.1%}" if name in its else "" for its in evidence.baselines.values()
        )
        rows.append([name, f"{score.mean:.1%}", interval, trusted, *others])
    notes = [
        "dropout: each optional sensor is missing with probability 0.5 at every tick.",
        "perturbed: 20% darker or brighter, noisy, and each camera moved by up to 2 pixels.",
        f"Baselines: unguarded, on the {evidence.episodes} episodes of the bundle's evidence.",
    ]
    if not any(verdicts.values()):
        notes.append("No subset is trusted, so the guard will hold. Train longer or on more data.")
    return "\n".join([table(rows), "", *notes])


def scores_document(
    bundle: "Bundle", measured: Mapping[str, "Score"], seeds: range, *, guard: bool
) -> dict[str, Any]:
    """`mm eval --json`."""
    return {
        "metric": bundle.evidence.metric,
        "seed": seeds.start,
        "episodes": len(seeds),
        "guard": guard,
        "scores": {name: score.mean for name, score in measured.items()},
        "intervals": {name: [score.low, score.high] for name, score in measured.items()},
        "trusted": _verdicts(bundle),
        "baselines": {
            baseline: {name: score.mean for name, score in its.items()}
            for baseline, its in bundle.evidence.baselines.items()
        },
    }


def _verdicts(bundle: "Bundle") -> dict[str, bool]:
    from mm_control.evaluation import conditions

    rig = bundle.rig
    return {
        condition.name: bundle.evidence.trusts(rig.required + condition.sensors, rig)
        for condition in conditions(rig)
        if condition.is_subset
    }
