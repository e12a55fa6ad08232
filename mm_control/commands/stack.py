"""The commands that talk to a running stack."""

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mm_control.commands.options import AsJson, Namespace

if TYPE_CHECKING:
    from mm_control.nodes.client import Client

SensorName = Annotated[str, typer.Argument(help="A sensor's name, as `mm status` lists it.")]


def status(namespace: Namespace = "mm", as_json: AsJson = False) -> None:
    """Report on the running stack."""
    from mm_control import tables

    with _client(namespace) as client:
        found = client.status()
    print(json.dumps(found) if as_json else tables.status(found))


def unplug(sensor: SensorName, namespace: Namespace = "mm") -> None:
    """Stop a sensor at its source."""
    with _client(namespace) as client:
        print(client.plug(sensor, plugged=False))


def plug(sensor: SensorName, namespace: Namespace = "mm") -> None:
    """Restore a sensor."""
    with _client(namespace) as client:
        print(client.plug(sensor))


def fault(
    sensor: SensorName,
    kind: Annotated[
        str, typer.Argument(help="freeze, black, noise, nan, cover, shift, delay or flicker.")
    ],
    namespace: Namespace = "mm",
) -> None:
    """Spoil a sensor until `mm plug`. The stack is not told, and must notice."""
    with _client(namespace) as client:
        print(client.fault(sensor, kind))


def arm(namespace: Namespace = "mm") -> None:
    """Let the guard pass commands."""
    with _client(namespace) as client:
        print(client.arm())


def stop(namespace: Namespace = "mm") -> None:
    """Send the stop, and disarm the guard."""
    with _client(namespace) as client:
        print(client.stop())


def _client(namespace: str) -> "Client":
    from mm_control import dds
    from mm_control.nodes.client import Client

    # With stock settings, finding all the nodes often takes a second longer.
    os.environ.setdefault(dds.RANGE, "LOCALHOST")
    with tempfile.TemporaryDirectory(prefix="mm-") as folder:
        os.environ.update(dds.over_udp(dict(os.environ), Path(folder)))
        return Client(namespace)
