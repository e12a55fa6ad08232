"""Options that several commands take."""

from typing import Annotated

import typer

Namespace = Annotated[str, typer.Option(help="The running stack's ROS namespace.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
