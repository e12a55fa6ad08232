"""Starting the stack's processes, restarting any that die, and leaving nothing behind."""

import hashlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mm_control import dds, graph
from mm_control.orphans import end_with_parent
from mm_control.settings import Settings
from mm_perception.bundle import locate
from mm_perception.errors import InputError
from mm_perception.session import BAD_INPUT, FINISHED, Session

POLL = 0.02  # seconds
GRACE = 2.0  # seconds for a process to end by itself
SHORT_LIFE, MAX_SHORT_LIVES = 10.0, 5  # crashes in a row, each this soon after its start
ENDED_FROM_OUTSIDE = (0, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT)


def supervise(settings: Settings) -> int:
    """Run the stack until a signal comes or its episodes are done. Returns the exit code."""
    bundle = graph.checked_bundle(settings)
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: signals.append(number))
    with ExitStack() as cleanup:
        cleanup.enter_context(_only_stack(settings))
        session = Session(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mm-"))))
        cleanup.enter_context(_tidy_shared_memory())
        commands, environment = graph.commands(settings, bundle, session), dds.environment()
        _say(f"Running {locate(settings.bundle)} in {settings.namespace}. Ctrl-C stops it.")
        children = []
        for name, command in reversed(commands.items()):
            children.append(_Child(name, command, environment))
            cleanup.callback(children[-1].end)
        code = None
        while code is None and not signals:
            time.sleep(POLL)
            code = next((code for child in children if (code := child.tend()) is not None), None)
        if tally := session.recall("simulator").get("tally"):
            cleanup.callback(_print_tally, tally)
    return code or 0


class _Child:
    def __init__(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self._name, self._command, self._environment = name, command, environment
        self._short_lives = 0
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone, which keeps the order
            preexec_fn=end_with_parent,
        )

    def tend(self) -> int | None:
        """Restart the process if it died. Returns an exit code if the whole stack must end."""
        code = self._process.poll()
        if code is None:
            return None
        if code in (FINISHED, BAD_INPUT):
            return 0 if code == FINISHED else BAD_INPUT
        crashed = code not in ENDED_FROM_OUTSIDE and time.monotonic() - self._started < SHORT_LIFE
        self._short_lives = self._short_lives + 1 if crashed else 0
        if self._short_lives >= MAX_SHORT_LIVES:
            _say(f"The {self._name} process keeps crashing as it starts; see above. Giving up.")
            return 1
        _say(f"The {self._name} process ended with status {code}. Restarting it.")
        dds.remove_dead_segments()
        self._start()
        return None

    def end(self) -> None:
        self._process.terminate()
        self._process.send_signal(signal.SIGCONT)  # a suspended process cannot end itself
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


@contextmanager
def _only_stack(settings: Settings) -> Iterator[None]:
    """Two guards would fight over one robot. An abstract socket is a lock that no kill leaves."""
    with ExitStack() as locks:
        for role in sorted({p.role for p in graph.PROCESSES if settings.role in ("all", p.role)}):
            name = hashlib.sha256(f"{dds.domain()} {settings.namespace} {role}".encode())
            try:
                locks.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0mm-{name.hexdigest()}")
            except OSError:
                raise InputError(
                    f"A stack is already running in {settings.namespace}. Stop it, or give this "
                    "one another namespace:=NAME."
                ) from None
        yield


@contextmanager
def _tidy_shared_memory() -> Iterator[None]:
    before = dds.tracing_files()
    try:
        yield
    finally:
        dds.remove_dead_segments(ports=True)
        for path in dds.tracing_files() - before:
            with suppress(OSError):
                path.unlink()


def _print_tally(tally: dict[str, int]) -> None:
    with suppress(OSError):
        print(f"{tally['successes']} of {tally['episodes']} episodes succeeded.", flush=True)


def _say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not end the supervision
        os.write(sys.stderr.fileno(), f"{text}\n".encode())
