"""`mm timeline`."""

import json
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from mm_control.commands.options import AsJson, Namespace
from mm_control.commands.run import Words
from mm_perception.errors import InputError

if TYPE_CHECKING:
    from mm_control.timeline.verdict import Verdict
    from mm_perception.bundle import Bundle


def timeline(
    name: Annotated[str, typer.Argument(metavar="TIMELINE", help="A YAML file, demo or random.")],
    arguments: Words = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random phases.")] = 0,
    namespace: Namespace = "mm",
    as_json: AsJson = False,
) -> None:
    """Unplug and spoil sensors by a script, and exit with 1 if a phase fails.

    With NAME:=VALUE, as for `mm run`, it starts its own stack. Otherwise it uses the running one.
    """
    from mm_control import graph
    from mm_control.nodes.client import Client
    from mm_control.own_stack import running_stack
    from mm_control.settings import Settings
    from mm_control.timeline import live
    from mm_control.timeline.script import Timeline

    script = Timeline.load(name)
    for number in signal.SIGTERM, signal.SIGHUP:  # so that it still plugs the sensors back
        signal.signal(number, signal.default_int_handler)
    if arguments and namespace != "mm":
        raise InputError("--namespace finds a running stack. Give a new one namespace:=NAME.")
    if arguments and (planned := graph.plan(Settings.parse(arguments)).bundle):
        script.drawn(planned, seed)  # refuses what would fail once the stack has started
    with running_stack(*arguments) if arguments else Client(namespace) as client:
        bundle = client.bundle()
        verdicts = live.run(client, bundle, script.drawn(bundle, seed))
    conclude(bundle, verdicts, as_json=as_json)


def conclude(bundle: "Bundle", verdicts: Sequence["Verdict"], *, as_json: bool) -> NoReturn:
    """Print the verdicts, and exit with 1 if any has a problem."""
    from mm_control.timeline import verdict

    found = verdict.document(verdicts)
    print(json.dumps(found) if as_json else verdict.text(bundle, verdicts))
    raise typer.Exit(0 if found["ok"] else 1)
