"""`mm doctor`."""

import json
from typing import Annotated

import typer

from mm_control.commands.options import AsJson, Namespace
from mm_perception.errors import InputError

SHORTEST, LONGEST = 1, 600  # seconds


def doctor(
    target: Annotated[
        str,
        typer.Argument(
            metavar="[RIG or BUNDLE]",
            help="A rig's file or a bundle. Without one, the machine and the default bundle.",
            show_default=False,
        ),
    ] = "",
    rig: Annotated[str, typer.Option(help="A rig file in place of the bundle's own.")] = "",
    seconds: Annotated[float, typer.Option(help="How long to listen to the sensors.")] = 3,
    namespace: Namespace = "mm",
    as_json: AsJson = False,
) -> None:
    """Check this machine and a robot. Exits 1 if it finds a fault."""
    if not SHORTEST <= seconds <= LONGEST:
        raise InputError(f"--seconds is {seconds:g}. Give {SHORTEST} to {LONGEST}.")
    from mm_control.doctor import findings
    from mm_control.doctor.examination import examine

    found = examine(target, rig, namespace, seconds)
    print(json.dumps(findings.document(found)) if as_json else findings.text(found))
    raise typer.Exit(0 if findings.is_well(found) else 1)
