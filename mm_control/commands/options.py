"""Options that several commands take."""

from typing import Annotated

import typer

Namespace = Annotated[str, typer.Option(help="The running stack's ROS namespace.")]
Cluster = Annotated[
    str, typer.Option(metavar="ADDRESS", help="A Ray cluster to use in place of the local cores.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
