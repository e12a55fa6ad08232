"""`mm run` and `mm demo`."""

from pathlib import Path
from typing import Annotated

import typer

from mm_control.arguments import ARGUMENTS, TEAM_ARGUMENTS, Arguments

Words = Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...")]


def listing(arguments: Arguments) -> str:
    """The arguments with their defaults and meanings, for --help."""
    return "\b\n" + "\n".join(
        f"{f'{name}:={default}':24}{meaning}" for name, (default, meaning) in arguments.items()
    )


EPILOG, TEAM_EPILOG = listing(ARGUMENTS), listing(TEAM_ARGUMENTS)


def run(arguments: Words = None) -> None:
    """Start the stack, and restart any node that dies."""
    _run(arguments or [], ARGUMENTS)


def team(arguments: Words = None) -> None:
    """The same, with a team's bundle by default."""
    _run(arguments or [], TEAM_ARGUMENTS)


def _run(words: list[str], known: Arguments) -> None:
    from mm_control.graph import plan
    from mm_control.settings import Settings
    from mm_control.supervisor import supervise

    raise typer.Exit(supervise(plan(Settings.parse(words, known))))


def demo(
    out: Annotated[Path, typer.Option(help="Where the animation goes.")] = Path("runs/demo.gif"),
) -> None:
    """Run the simulated arm, unplug its cameras and plug them back."""
    from mm_control.demo import demonstrate

    raise typer.Exit(0 if demonstrate(out) else 1)
