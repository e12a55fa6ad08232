"""`mm bench`: each case beside what a competent user would write from the tutorials."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from mm_control.bench.timing import Compared
from mm_perception.errors import check_known, lacking

GROUPS = ("live", "agent", "worlds", "motion", "bags")  # modules, each with CASES and `run`


def run(wanted: Sequence[str], seconds: float) -> Iterator[tuple[str, Compared]]:
    """The cases whose names begin with any of `wanted`, or all. Each side gets so many seconds."""
    try:
        groups = [import_module(f"{__name__}.{name}") for name in GROUPS]
        every = [name for group in groups for name in group.CASES]
        for start in wanted:
            if not any(name.startswith(start) for name in every):
                check_known("case", start, every)
        for group in groups:
            if names := [name for name in group.CASES if name.startswith(tuple(wanted or [""]))]:
                with tempfile.TemporaryDirectory(prefix="mm-bench-") as folder:
                    for name, compared in group.run(names, Path(folder), seconds):
                        print(f"Timed {name}.", file=sys.stderr)
                        yield name, compared
    except ModuleNotFoundError as error:
        raise lacking("A baseline", error, "train,bench") from None
