"""The commands for a headset: `mm teleop`, `mm motion live` and `mm motion name`."""

from typing import Annotated

import typer

from mm_control.arguments import ARGUMENTS, MOTION_ARGUMENTS
from mm_control.commands import run
from mm_control.commands.options import Namespace

LIVE_EPILOG = run.listing(MOTION_ARGUMENTS)
TELEOP_EPILOG = run.listing(ARGUMENTS | {"teleop": ("right", ARGUMENTS["teleop"][1])})


def teleop(arguments: run.Words = None) -> None:
    """Move the robot with a VR controller, and record it: `mm run teleop:=right`."""
    words = arguments or []
    chosen = any(word.startswith("teleop:=") for word in words)
    run.run(words if chosen else ["teleop:=right", *words])


def live(arguments: run.Words = None) -> None:
    """Recognise motions as they are made, and ask for the names of new ones."""
    from mm_control.motion_graph import MotionSettings, plan
    from mm_control.supervisor import supervise

    raise typer.Exit(supervise(plan(MotionSettings.parse(arguments or []))))


def name(
    name: Annotated[str, typer.Argument(help="The concept's name: any one line of text.")],
    number: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Which motion; 0 is the latest.")
    ] = 0,
    namespace: Namespace = "mm",
) -> None:
    """Name or correct a motion that `mm motion live` has just seen."""
    from mm_control.nodes.client import Client
    from mm_perception.motion.demonstration import checked_name

    name = checked_name(name)
    with Client(namespace) as client:
        print(client.name_motion(name, number))
