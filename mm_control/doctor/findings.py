"""What the doctor found, and how that is laid out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mm_control.tables import table

OK, WARNING, FAULT = "ok", "warning", "fault"


@dataclass(frozen=True)
class Finding:
    """One result. Unless all is well, the message gives the cause and then the remedy."""

    subject: str  # provider, rendering, shared memory, bundle, sensors.NAME or actions.NAME
    level: str
    message: str
    values: dict[str, Any] = field(default_factory=dict)  # what was measured


def is_well(findings: Sequence[Finding]) -> bool:
    """Whether there is nothing worse than a warning."""
    return all(finding.level != FAULT for finding in findings)


def document(findings: Sequence[Finding]) -> dict[str, Any]:
    """`mm doctor --json`."""
    return {"ok": is_well(findings), "findings": [asdict(finding) for finding in findings]}


def text(findings: Sequence[Finding]) -> str:
    """`mm doctor`, for people."""
    counts = Counter(finding.level for finding in findings)
    tally = [
        f"{counts[level] or 'no'} {level}{'s' * (counts[level] != 1)}" for level in (FAULT, WARNING)
    ]
    rows = [(finding.level, finding.subject, finding.message) for finding in findings]
    return f"{table(rows)}\n\nFound {' and '.join(tally)}."
