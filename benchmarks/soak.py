"""Runs the live graph under random faults, and exits with 1 if it was ever unsafe or leaked.

    python benchmarks/soak.py [--minutes 30] [--seed 0]

Each round has up to three faults at once. Nodes are killed only in the first and the last quarter,
so that in between the same processes live long enough to show a leak.
"""

import argparse
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soak_listener
from mm_msgs.msg import Action, GuardState, Vector
from sensor_msgs.msg import Image

from mm_control import dds
from mm_control.nodes.client import Client
from mm_control.own_stack import running_stack
from mm_control.tables import table
from mm_perception import faults

NODES = ("simulator", "perception", "guard", "console")
FLAGGED = ("freeze", "black", "noise", "nan", "cover")  # that a camera's own checks must find
CHANCES = {"sensor": 12, "nonsense": 3, "suspend": 2, "busy": 1, "kill": 2}
NAMED = ("kill", "suspend")
RETURN, MOST_GROWTH = 30.0, 0.05
NONSENSE = {
    "sensors/left/image_raw": [Image(), Image(encoding="rgb8", height=64, width=64, step=192)],
    "sensors/hand": [Vector(), Vector(data=[np.nan] * 4), Vector(data=[1e300] * 4)],
    "guard_state": [GuardState(), GuardState(sent=[np.inf] * 4, clock=np.nan)],
    "action": [
        Action(trusted=True),
        Action(values=[np.nan] * 4, trusted=True),
        Action(values=[9.0] * 4, trusted=True, guard_clock=1e18),
    ],
}


class Soak:
    """Each fault is a context, which ends with the stack whole again."""

    def __init__(self, client: Client, seed: int) -> None:
        self.client, self.rng = client, random.Random(seed)
        self.counts, self.comebacks = Counter[str](), list[float]()
        self.spoiled, self.kills = soak_listener.Spoiled(), list[float]()
        self._publishers = {
            topic: client.node.create_publisher(type(messages[0]), topic, 1)
            for topic, messages in NONSENSE.items()
        }
        self._await(dict.fromkeys(NODES, 0))

    def round(self, *, kills: bool) -> None:
        """Sensors go first and come back last, since a node must answer for that."""
        kinds = list(CHANCES)[: None if kills else -1]
        drawn = self.rng.choices(kinds, [CHANCES[k] for k in kinds], k=self.rng.randint(1, 3))
        sensors = iter(self.rng.sample([*soak_listener.CAMERAS, "hand"], 4))
        nodes = iter(self.rng.sample(NODES, 4))
        with ExitStack() as undo:
            for kind in sorted(drawn, key=["sensor", "kill", "nonsense", "busy", "suspend"].index):
                fault: Callable = getattr(self, f"_{kind}")
                undo.enter_context(fault(name := next(sensors if kind == "sensor" else nodes)))
                if kind != "sensor":
                    print(f"{time.time():.3f} {kind} {name * (kind in NAMED)}", file=sys.stderr)
                self.counts[kind] += 1
            self.client.wait(self.rng.uniform(0.2, 2.2))
        self.client.wait(self.rng.uniform(0.1, 0.9))

    @contextmanager
    def _sensor(self, name: str) -> Iterator[None]:
        kind = self.rng.choice(["unplug"] * 3 + list(faults.KINDS))
        self.client.fault(name, kind)
        began = time.time()
        print(f"{began:.3f} {name}: {kind}", file=sys.stderr)
        yield
        if name in soak_listener.CAMERAS and kind in FLAGGED:
            self.spoiled.append((name, began, time.time()))
        self.client.plug(name)

    @contextmanager
    def _kill(self, node: str) -> Iterator[None]:
        os.kill(pid := self.client.pid(node), signal.SIGKILL)
        began = time.time()
        self.kills += [began] * (node == "simulator")
        yield
        self._await({node: pid})
        self.comebacks.append(time.time() - began)

    @contextmanager
    def _suspend(self, node: str) -> Iterator[None]:
        os.kill(pid := self.client.pid(node), signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    @contextmanager
    def _busy(self, _: str) -> Iterator[None]:
        spin = ["timeout", "10", "sh", "-c", "while :; do :; done"]
        hogs = [subprocess.Popen(spin) for _ in range(2 * (os.cpu_count() or 1))]
        yield
        for hog in hogs:
            hog.terminate()
            hog.wait()

    @contextmanager
    def _nonsense(self, _: str) -> Iterator[None]:
        topic = self.rng.choice(list(NONSENSE))
        message = self.rng.choice(NONSENSE[topic])
        timer = self.client.node.create_timer(
            0.02, lambda: self._publishers[topic].publish(message)
        )
        yield
        self.client.node.destroy_timer(timer)

    def _await(self, gone: dict[str, int]) -> None:
        def back() -> bool:
            return all(self.client.pid(node) not in (0, pid) for node, pid in gone.items())

        if not self.client.wait(RETURN, back):
            sys.exit(f"FAILED: {', '.join(gone)} did not return in {RETURN:g} s.")

    def memory(self) -> dict[str, float]:
        """MB: each node's and the supervisor's own, and all that DDS shares."""
        pids = {node: self.client.pid(node) for node in NODES}
        pids["supervisor"] = _status(pids["guard"], "PPid")
        shared = sum(path.stat().st_size for path in dds.SHARED_MEMORY.glob("fastrtps_*"))
        return {name: _status(pid, "RssAnon") / 1e3 for name, pid in pids.items()} | {
            "shared": shared / 1e6
        }


def _status(pid: int, key: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{key}:")[1].split()[0])


def main() -> None:
    """Print what was done, what the listener found, and the memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given, marks = parser.parse_args(), []
    ours, theirs = multiprocessing.Pipe()
    with running_stack() as client:
        spawn = multiprocessing.get_context("spawn")
        spawn.Process(
            target=soak_listener.listen, args=(client.namespace, theirs), daemon=True
        ).start()
        soak, began = Soak(client, given.seed), time.monotonic()
        client.wait(3)
        for until, kills in (0.25, True), (0.3, False), (0.75, False), (1, True):
            while time.monotonic() < began + 60 * given.minutes * until:
                soak.round(kills=kills)
            marks.append(soak.memory())
            print(f"{until:.0%}: {soak.counts.total()} faults", file=sys.stderr)
        status = client.status()
        ours.send((soak.spoiled, soak.kills))
        found = ours.recv()
    # The nodes have been restarted by the end, and the rest has not.
    growth = {n: (at, marks[2 if n in NODES else 3][n]) for n, at in marks[1].items()}
    rows = [(f"faults: {kind}", str(count)) for kind, count in soak.counts.items()]
    rows += [("faults in all", str(soak.counts.total()))]
    rows += [("slowest return of a killed node", f"{max(soak.comebacks, default=0):.1f} s")]
    rows += [("episodes that succeeded", f"{status['successes']} of {status['episodes']}")]
    rows += [(name, str(count)) for name, count in found.items()]
    rows += [
        (f"{n} memory", f"{a:.1f} to {b:.1f} MB, {b / a - 1:+.1%}") for n, (a, b) in growth.items()
    ]
    print(table(rows))
    unsafe = any(count for name, count in found.items() if name.isupper())
    sys.exit(int(unsafe or any(b > (1 + MOST_GROWTH) * a for a, b in growth.values())))


if __name__ == "__main__":
    main()
