"""A stack that a command starts for itself."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mm_control.nodes.client import Client
from mm_control.orphans import end_with_parent
from mm_perception.errors import InputError

START = 60.0  # seconds


@contextmanager
def running_stack(*arguments: str) -> Iterator[Client]:
    """Run `mm run` with these arguments, by default in a new namespace, and yield its client."""
    given = {"namespace": f"mm_{os.getpid()}"} | dict(word.split(":=", 1) for word in arguments)
    command = [sys.executable, "-P", "-m", "mm_control", "run", *map(":=".join, given.items())]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=end_with_parent) as stack:
        try:
            with Client(given["namespace"]) as client:
                client.wait(
                    START,
                    lambda: client.node.count_publishers("status") or stack.poll() is not None,
                )
                if stack.poll() is not None:
                    raise InputError("The stack did not start; see above.")
                yield client
        finally:
            stack.send_signal(signal.SIGINT)
