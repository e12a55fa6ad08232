"""`mm run` and `mm demo`."""

from pathlib import Path
from typing import Annotated

import typer

from mm_control.arguments import ARGUMENTS

EPILOG = "\b\n" + "\n".join(
    f"{f'{name}:={default}':21}{meaning}" for name, (default, meaning) in ARGUMENTS.items()
)


def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...")] = None,
) -> None:
    """Start the stack, and restart any node that dies."""
    from mm_control.settings import Settings
    from mm_control.supervisor import supervise

    raise typer.Exit(supervise(Settings.parse(arguments or [])))


def demo(
    out: Annotated[Path, typer.Option(help="Where the animation goes.")] = Path("runs/demo.gif"),
) -> None:
    """Run the simulated arm, unplug its cameras and plug them back."""
    from mm_control.demo import demonstrate

    raise typer.Exit(0 if demonstrate(out) else 1)
