"""Starting the stack's processes, restarting any that die, and leaving nothing behind."""

import hashlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mm_control import command_lines, dds, graph, tables
from mm_control.dds import absolute_namespace
from mm_control.orphans import end_with_parent
from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_perception.session import BAD_INPUT, FINISHED, Session

POLL = 0.02  # seconds
GRACE = 2.0  # seconds for a process to end by itself
SHORT_LIFE, MAX_SHORT_LIVES = 10.0, 5  # crashes in a row, each this soon after its start
ENDED_FROM_OUTSIDE = (0, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT)


def supervise(plan: graph.Plan) -> int:
    """Run a stack until a signal comes or its episodes are done. Returns the exit code."""
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: signals.append(number))
    with ExitStack() as cleanup:
        if not cleanup.enter_context(_sole_claim(_nodes(plan))):
            raise InputError(
                f"A stack is already running in {plan.namespace}. Stop it, or give this one "
                "another namespace:=NAME."
            )
        if not cleanup.enter_context(_sole_claim(plan.commanded)):
            raise InputError(
                f"Another stack's guard already commands {' or '.join(plan.commanded)}. Two would "
                "fight over the robot, so stop that one first."
            )
        session = cleanup.enter_context(_session())
        code = _run(plan, session, lambda: bool(signals))
        if tally := session.recall("simulator"):
            with suppress(OSError):
                print(tables.tally(tally, successes=not (plan.rig and plan.rig.team)), flush=True)
    return code


@contextmanager
def drivers(rig: Rig, namespace: str) -> Iterator[None]:
    """Run the rig's own drivers meanwhile, unless a stack in this namespace already does."""
    plan = graph.Plan(absolute_namespace(namespace), graph.drivers(rig), local=False, rig=rig)
    done = threading.Event()
    with _sole_claim(_nodes(plan)) as free:
        if not (plan.processes and free):
            yield
            return
        with _session() as session:
            thread = threading.Thread(target=_run, args=(plan, session, done.is_set))
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join()


def _run(plan: graph.Plan, session: Session, over: Callable[[], bool]) -> int:
    commands = command_lines.prepare(plan, session)
    for notice in plan.notices:
        _say(notice)
    environment = dds.environment(simulated=plan.local)
    with ExitStack() as running:
        children = []
        for process, command in reversed(list(zip(plan.processes, commands, strict=True))):
            is_guard = process.nodes == ("guard",)
            its = dds.over_udp(environment, session.folder) if is_guard else environment
            children.append(_Child(process, command, its))
            running.callback(children[-1].end)
        while not over():
            time.sleep(POLL)
            for child in children:
                if (code := child.tend()) is not None:
                    return code
    return 0


class _Child:
    def __init__(
        self, process: graph.Process, command: list[str], environment: dict[str, str]
    ) -> None:
        self._name, self._reads_terminal = " and ".join(process.names), process.reads_terminal
        self._command, self._environment = command, environment
        self._short_lives, self._vital, self._given_up = 0, process.vital, False
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        self._process = subprocess.Popen(
            self._command,
            bufsize=0,
            env=self._environment,
            stdin=subprocess.PIPE if self._reads_terminal else subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone, which keeps the order
            preexec_fn=end_with_parent,
        )

    def _pass_on_typing(self) -> None:
        """In a session of its own the child would read even while this job is in the background."""
        if not (pipe := self._process.stdin):
            return
        with suppress(OSError):
            in_background = os.isatty(0) and os.tcgetpgrp(0) != os.getpgrp()
            if not in_background and all(select.select([0], [pipe], [], 0)[:2]):
                pipe.write(os.read(0, select.PIPE_BUF))

    def tend(self) -> int | None:
        """Restart the process if it died. Returns an exit code if the whole stack must end."""
        code = self._process.poll()
        if code is None or self._given_up:
            self._pass_on_typing()
            return None
        if code in (FINISHED, BAD_INPUT):
            return self._give_up(0 if code == FINISHED else BAD_INPUT)
        crashed = code not in ENDED_FROM_OUTSIDE and time.monotonic() - self._started < SHORT_LIFE
        self._short_lives = self._short_lives + 1 if crashed else 0
        if self._short_lives >= MAX_SHORT_LIVES:
            _say(f"The {self._name} process keeps crashing as it starts; see above. Giving up.")
            return self._give_up(1)
        _say(f"The {self._name} process ended with status {code}. Restarting it.")
        dds.remove_dead_segments()
        self._start()
        return None

    def _give_up(self, code: int) -> int | None:
        self._given_up = True
        return code if self._vital else None

    def end(self) -> None:
        self._process.terminate()
        self._process.send_signal(signal.SIGCONT)  # a suspended process cannot end itself
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


@contextmanager
def _sole_claim(names: Iterable[str]) -> Iterator[bool]:
    """Whether no other stack on this machine, in this ROS domain, has any of these nodes or topics.

    An abstract socket is a lock that no kill leaves behind.
    """
    with ExitStack() as locks:
        free = True
        for name in set(names):
            key = hashlib.sha256(f"{dds.domain()} {name}".encode()).hexdigest()
            try:
                locks.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0mm-{key}")
            except OSError:
                free = False
        yield free


def _nodes(plan: graph.Plan) -> list[str]:
    return [f"node {plan.namespace}/{node}" for process in plan.processes for node in process.names]


@contextmanager
def _session() -> Iterator[Session]:
    """A new session. Afterwards its folder is gone, and what it left in shared memory."""
    before = dds.tracing_files()
    try:
        with tempfile.TemporaryDirectory(prefix="mm-") as folder:
            yield Session(Path(folder))
    finally:
        dds.remove_dead_segments(ports=True)
        for path in dds.tracing_files() - before:
            with suppress(OSError):
                path.unlink()


def _say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not end the supervision
        os.write(sys.stderr.fileno(), f"{text}\n".encode())
