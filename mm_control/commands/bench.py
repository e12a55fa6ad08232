"""`mm bench`."""

import json
from typing import Annotated

import typer

from mm_control.commands.options import AsJson


def bench(
    cases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CASE]...",
            help="How their names begin: live, agent, metaworld, batch, motion or bags [all].",
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=600, help="For each case, beside setting it up.")
    ] = 2,
    as_json: AsJson = False,
) -> None:
    """Time the stack beside its baselines. It takes a few minutes, on a machine left idle."""
    from mm_control import bench
    from mm_control.bench import timing

    results: dict[str, timing.Compared] = {}
    try:
        results.update(bench.run(cases or [], seconds))
    finally:  # what was timed before an error or Ctrl-C still counts
        if results:
            print(json.dumps(timing.document(results)) if as_json else timing.table(results))
