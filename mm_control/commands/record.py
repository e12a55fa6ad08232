"""`mm record`."""

import os
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

KEYS = {" ": "toggle", "s": "start", "k": "keep", "d": "discard", "q": "quit"}


def record(
    rig: Annotated[str, typer.Argument(help="The rig's file.")],
    out: Annotated[Path, typer.Option(help="Gets one bag for each episode.")] = Path("recordings"),
    namespace: Annotated[str, typer.Option(help="Of the services and relative topics.")] = "mm",
    allow_silent: Annotated[
        bool, typer.Option("--allow-silent", help="Start even while a sensor is silent.")
    ] = False,
) -> None:
    """Record demonstrations: the rig's sensors and commands."""
    from mm_control import dds, supervisor
    from mm_control.dds import absolute_namespace
    from mm_perception.data.take import check_destination
    from mm_sim import load_rig

    loaded, namespace, out = load_rig(rig), absolute_namespace(namespace), out.expanduser()
    dds.domain()
    check_destination(out)
    os.environ.update(dds.environment(simulated=loaded.world is not None))
    from mm_perception.nodes import recorder

    services = f"{namespace.rstrip('/')}/record"
    print(f"Services (std_srvs/Trigger): {services}/start, keep and discard.", flush=True)
    with supervisor.drivers(loaded, namespace), _keyboard() as typed:
        is_whole = recorder.record(loaded, out, namespace, typed, allow_silent=allow_silent)
    raise typer.Exit(0 if is_whole else 1)


@contextmanager
def _keyboard() -> Iterator[Callable[[], list[str]]]:
    """A function that gives the orders typed since its last call: none, without a terminal."""
    try:
        terminal = sys.stdin.fileno()
        # A background job that touched the terminal would be suspended.
        usual = termios.tcgetattr(terminal) if os.tcgetpgrp(terminal) == os.getpgrp() else None
    except (AttributeError, OSError, termios.error):
        usual = None
    if usual is None:
        yield list
        return

    def typed() -> list[str]:
        with suppress(OSError):
            if select.select([terminal], [], [], 0)[0]:
                text = os.read(terminal, 64).decode(errors="ignore").partition("\x1b")[0]
                return [KEYS[key] for key in text.lower() if key in KEYS]  # not an arrow's letters
        return []

    tty.setcbreak(terminal)
    try:
        print("Keys: space starts and keeps, d discards, q or Ctrl-C keeps and ends.", flush=True)
        yield typed
    finally:
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSADRAIN, usual)
