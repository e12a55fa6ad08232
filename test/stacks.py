"""Running the real stack in a test. Tests wait for what must happen; benchmarks time it."""

import itertools
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mm_control.nodes.client import Client

PATIENCE = 30
NAMESPACES = (f"test_{os.getpid()}_{count}" for count in itertools.count())


class Stack:
    def __init__(self, process, client):
        self.process, self.client = process, client
        self.commands = client.listen("command", "mm_msgs/msg/Command")

    def until(self, condition):
        assert self.client.wait(PATIENCE, condition)

    def next(self, heard, wanted):
        """The first message from now on that is wanted."""
        self.client.wait(0.1)
        heard.clear()
        self.until(lambda: any(wanted(message) for _, message in heard))
        return next(message for _, message in heard if wanted(message))

    def moves(self):
        return self.next(self.commands, lambda c: not c.stop and any(c.values[:3]))

    def status(self, wanted=lambda _: True):
        found = {}

        def arrived():
            found.update(self.client.status())
            return not found["silent"] and wanted(found)

        assert self.client.wait(PATIENCE, arrived), found
        return found


def isolated(script, *arguments):
    """What a script of this folder prints, which makes networks of its own."""
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent / "benchmarks"), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, here / script, *arguments]
    variables = os.environ | {"PYTHONPATH": path.rstrip(os.pathsep)}
    return json.loads(subprocess.check_output(command, env=variables, timeout=280))


@contextmanager
def running(*arguments):
    namespace = next(NAMESPACES)
    command = [sys.executable, "-m", "mm_control", "run", f"namespace:={namespace}", *arguments]
    command += ["console:=0"] * all("console:=" not in word for word in arguments)
    with Client(namespace) as client, subprocess.Popen(command, start_new_session=True) as process:
        try:
            stack = Stack(process, client)
            stack.until(lambda: client.node.count_publishers("status"))
            yield stack
        finally:
            process.terminate()
