"""Several machines in one: network namespaces, joined by cables that can lose and delay packets.

It needs no privilege, and reaches no real network.
"""

import fcntl
import os
import queue
import random
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mm_control.orphans import end_with_parent

INSIDE = "MM_INSIDE_OWN_NETWORK"
PREPARE = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up"
TUNSETIFF, PLAIN_TUN = 0x400454CA, 0x1001


def isolate() -> None:
    """Run this script anew, in a network of its own."""
    if INSIDE not in os.environ:
        unshare = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c"]
        command = [*unshare, f'{PREPARE} && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {INSIDE: "1"})


class Machine:
    """This process's own network, or, if it is `other`, a new one whose steady clock differs."""

    def __init__(self, *, other: bool = False) -> None:
        self.pid, self.peers, self._enter = os.getpid(), list[str](), list[str]()
        if other:
            command = ["unshare", "--net", "--mount", "sh", "-c", f"{PREPARE} && echo && exec cat"]
            self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._holder.stdout.readline()
            self.pid = self._holder.pid
            self._enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--wd=."]
        self._clock = ["unshare", "--time", f"--monotonic={self.pid}"] * other

    def ip(self, words: str) -> None:
        """Run `ip` there."""
        subprocess.run([*self._enter, "ip", *words.split()], check=True)

    @contextmanager
    def running(self, *arguments: str) -> Iterator[None]:
        """`mm run` there, meanwhile. A simulation is found only by the peers that it is told of."""
        command = [
            *self._enter,
            *self._clock,
            sys.executable,
            "-m",
            "mm_control",
            "run",
            *arguments,
        ]
        variables = os.environ | {"ROS_STATIC_PEERS": ";".join(self.peers)}
        with ExitStack() as stack:
            process = subprocess.Popen(
                command, env=variables, stdout=sys.stderr, preexec_fn=end_with_parent
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            yield


class Cable:
    """Joins two machines. Set `loss` (a share of the packets) and `delay` (seconds) at any time."""

    count = 0

    def __init__(self, *ends: Machine) -> None:
        self.loss, self.delay = 0.0, 0.0
        Cable.count += 1
        addresses, files = [f"10.77.{Cable.count}.{side}" for side in (1, 2)], []
        for side, machine in enumerate(ends):
            name = f"cable{Cable.count}-{side}"
            files.append(os.open("/dev/net/tun", os.O_RDWR))
            fcntl.ioctl(files[-1], TUNSETIFF, struct.pack("16sH22x", name.encode(), PLAIN_TUN))
            Machine().ip(f"link set {name} netns {machine.pid}")
            machine.ip(f"address add {addresses[side]}/24 dev {name}")
            machine.ip(f"link set {name} up")
            machine.peers.append(addresses[1 - side])
        for source, sink in files, files[::-1]:
            waiting: queue.SimpleQueue = queue.SimpleQueue()
            threading.Thread(target=self._take, args=(source, waiting), daemon=True).start()
            threading.Thread(target=self._give, args=(sink, waiting), daemon=True).start()

    def _take(self, source: int, waiting: queue.SimpleQueue) -> None:
        while packet := os.read(source, 2**16):
            if random.random() >= self.loss:
                waiting.put((time.monotonic() + self.delay, packet))

    def _give(self, sink: int, waiting: queue.SimpleQueue) -> None:
        while True:
            due, packet = waiting.get()
            time.sleep(max(due - time.monotonic(), 0))
            os.write(sink, packet)
