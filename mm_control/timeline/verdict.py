"""Judging what was seen in each phase of a timeline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from mm_control import tables
from mm_control.timeline.script import Phase
from mm_perception.bundle import Bundle
from mm_perception.limits import Limits
from mm_perception.session import UNPLUG

MOSTLY = 0.8  # of the commands; a busy machine makes some actions stale
SLACK = 1e-6  # of a limit


@dataclass
class Seen:
    """One phase, once it had settled. In a team, each robot adds its own."""

    used: list[Sequence[str]] = field(default_factory=list)  # at each tick; a team's are teammates
    commands: list[tuple[Limits, np.ndarray, bool]] = field(default_factory=list)  # and if passed
    silent: bool = False  # whether any guard was
    episodes: int = 0
    successes: int = 0
    returns: float = 0.0


@dataclass(frozen=True)
class Verdict:
    """A phase has passed if it has no `problems`."""

    phase: str
    fused: list[str]  # the optional sensors that mostly were
    passed: float  # the share of commands that were the policy's, and not the stop
    episodes: int
    score: float | None
    problems: list[str]


def judge(bundle: Bundle, phase: Phase, seen: Seen) -> Verdict:
    """Whatever it expects, commands must be within the limits, and no unplugged sensor fused.

    A robot's guard that holds may not know its stop yet, and then sends nothing.
    """
    rig, counts = bundle.rig, Counter(name for used in seen.used for name in used)
    passed = float(np.mean([its[2] for its in seen.commands] or [False]))
    total = seen.successes if bundle.evidence.metric == "success" else seen.returns
    score, expected = total / seen.episodes if seen.episodes else None, _expected(bundle, phase)
    problems = [
        f"{name} was fused"
        for name, kind in phase.faults.items()
        if kind == UNPLUG and counts[name]
    ]
    if not all(
        _within(limits, values) for limits, values, moves in seen.commands if moves or rig.world
    ):
        problems.append("a command was outside the limits")
    if seen.silent:
        problems.append("a guard was silent")
    elif expected == "moves" and passed < MOSTLY:
        problems.append("it should have moved")
    elif expected == "holds" and passed:
        problems.append("it should have held")
    if phase.at_least is not None and (score is None or score < phase.at_least):
        problems.append("no episode ended" if score is None else f"below {phase.at_least:g}")
    ticks = len(seen.used) * (1 - 1 / len(rig.robots) if rig.team else 1)
    fused = [name for name in rig.optional if counts[name] > ticks / 2]
    return Verdict(phase.name, fused, passed, seen.episodes, score, problems)


def _expected(bundle: Bundle, phase: Phase) -> str:
    """A spoiled sensor may or may not be found out, and then the guard may hold over a dispute."""
    if phase.expect or bundle.rig.team:
        return phase.expect or "moves"
    left = [name for name in bundle.rig.sensors if phase.faults.get(name) != UNPLUG]
    if not bundle.evidence.trusts(left, bundle.rig):
        return "holds"
    unplugs = set(phase.faults.values()) <= {UNPLUG}
    return "moves" if unplugs and bundle.rig.world else "either"  # a robot's guard may be disarmed


def _within(limits: Limits, values: np.ndarray) -> bool:
    inside = limits.fits(values) and np.abs(values - values.clip(limits.low, limits.high)) <= SLACK
    return bool(np.all(inside))


def text(bundle: Bundle, verdicts: Sequence[Verdict]) -> str:
    """The table that ends a run."""
    won = bundle.evidence.metric == "success"
    rows = [("phase", "fused", "guard", "episodes", "success" if won else "return", "verdict")]
    for its in verdicts:
        guard = {0: "holding", 1: "armed"}.get(its.passed, f"armed {its.passed:.0%}")  # type: ignore[call-overload]
        score = "" if its.score is None else f"{its.score:.0%}" if won else f"{its.score:.1f}"
        result = f"FAILED: {'; '.join(its.problems)}" if its.problems else "ok"
        rows.append(
            (its.phase, ", ".join(its.fused) or "none", guard, str(its.episodes), score, result)
        )
    good = sum(not its.problems for its in verdicts)
    return f"{tables.table(rows)}\n\n{good} of {len(verdicts)} phases passed."


def document(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """The same, for --json."""
    return {"ok": not any(its.problems for its in verdicts), "phases": list(map(asdict, verdicts))}
