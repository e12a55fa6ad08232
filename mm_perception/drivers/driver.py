"""Keeping one device open, whatever it does.

A thread stuck inside OpenCV or PortAudio cannot be ended, and keeps the device from being opened
again. So the device is read in a child process, which is killed and replaced when it goes silent.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BufferedReader
from typing import Any

import numpy as np

from mm_perception.drivers.device import shown
from mm_perception.drivers.reader import RETRY, STALE
from mm_perception.errors import InputError
from mm_perception.rig import Rig

OPENING, DELIVERING, FAILED = "opening", "delivering", "failed"
TO_OPEN = 10.0  # seconds to open, and again for the first reading
TO_READ = 2.0  # seconds for each later reading, or three of the device's periods if that is more
SOUND_BLOCKS = 50  # kept for a late `take`; of pictures only the newest is


@dataclass(frozen=True)
class Capture:
    """One reading from a device."""

    reading: np.ndarray
    time: float  # when it was read, by `time.monotonic`
    fields: dict[str, int]  # what its message needs besides: the `sample_rate` of sound


@dataclass(frozen=True)
class Status:
    """How a driver is doing. The counts are since its start."""

    state: str = OPENING
    trouble: str = "Opening the device."  # why it is not delivering, and the remedy
    granted: dict[str, Any] = field(default_factory=dict)  # at the last opening
    warnings: tuple[str, ...] = ()
    opens: int = 0
    hangs: int = 0
    readings: int = 0
    overflows: int = 0  # times that the device dropped sound, and readings that nobody took


class Driver:
    """Reads one of a rig's `device` sensors from now until `close`. It need not exist yet."""

    def __init__(
        self, rig: Rig, name: str, *, to_open: float = TO_OPEN, to_read: float = TO_READ
    ) -> None:
        rig.check_sensors([name])
        sensor = rig.sensors[name]
        if not sensor.has_driver:
            raise InputError(f"The sensor {name!r} has no `device`. Give it one, or no driver.")
        self.status = Status()
        self._asked: dict[str, Any] = sensor.model_dump(mode="json") | {"tick_rate": rig.rate}
        self._to_open, self._to_read = to_open, to_read
        self._captures: deque[Capture] = deque(
            maxlen=SOUND_BLOCKS if sensor.kind == "microphone" else 1
        )
        self._news, self._closing = threading.Condition(), threading.Event()
        self._socket: socket.socket | None = None
        self._thread = threading.Thread(target=self._keep_reading, daemon=True)
        self._thread.start()

    def take(self, seconds: float) -> list[Capture]:
        """The newest picture, or all new sound. It waits so long for some. Nothing comes twice."""
        with self._news:
            self._news.wait_for(lambda: self._captures, seconds)
            captures = list(self._captures)
            self._captures.clear()
        return [capture for capture in captures if time.monotonic() - capture.time < STALE]

    def close(self) -> None:
        """Let go of the device at once, even in a hung read."""
        with self._news, suppress(OSError):
            self._closing.set()
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join(1)  # even a killed process can be stuck in a USB driver

    def _keep_reading(self) -> None:
        while True:
            ours, theirs = socket.socketpair()
            with ours, theirs:
                with self._news:
                    if self._closing.is_set():
                        return
                    self._socket = ours
                # The libraries' own logs would repeat at each attempt, and print a URL's password.
                reader = subprocess.Popen(
                    [sys.executable, "-P", "-m", "mm_perception.drivers.reader"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the driver
                )
                theirs.close()
                try:
                    self._follow(ours)
                finally:
                    reader.kill()
                    reader.wait()  # so there is never more than one
            self._closing.wait(RETRY)

    def _follow(self, reader: socket.socket) -> None:
        """Take in one reader's events, until it hangs or ends."""
        device = shown(self._asked["device"])
        unopened = f"{device} does not answer as it is opened. Check its power and its cable."
        hung = f"A read of {device} hung, so it is being reopened. Check its power and its cable."
        if_silent, told = unopened, ""
        reader.settimeout(self._to_open)
        try:
            reader.sendall(json.dumps(self._asked).encode() + b"\n")
            with reader.makefile("rb") as events:
                while (line := events.readline()).endswith(b"\n"):
                    event = json.loads(line)
                    patience, told = self._to_open, event.get("trouble", "")
                    if event["event"] == "opening":
                        if_silent = unopened
                    elif event["event"] == "opened":
                        if_silent = event["silent"]
                        self._opened(event["granted"], event["warnings"])
                    elif event["event"] == "reading":
                        self._receive(event, events)
                        rate = self.status.granted.get("rate") or self._asked["rate"]
                        if_silent, patience = hung, max(self._to_read, 3 / rate if rate else 0)
                    else:
                        if_silent, patience = told, self._to_read
                        self._note(state=FAILED, trouble=told)
                    reader.settimeout(patience)
        except TimeoutError:
            self._note(state=FAILED, trouble=if_silent, hangs=self.status.hangs + 1)
            return
        except (EOFError, ConnectionError):
            pass
        crashed = f"The process that reads {device} died, and is being restarted."
        self._note(state=FAILED, trouble=told or crashed)

    def _opened(self, granted: dict[str, Any], warnings: list[str]) -> None:
        self._asked["last"] = granted["device"]
        self._note(granted=granted, warnings=tuple(warnings), opens=self.status.opens + 1)

    def _receive(self, event: dict[str, Any], events: BufferedReader) -> None:
        reading = np.empty(event["shape"], event["dtype"])
        if events.readinto(reading.data) < reading.nbytes:
            raise EOFError
        status = self.status
        fields = {key: value for key, value in status.granted.items() if key == "sample_rate"}
        with self._news:
            is_full = len(self._captures) == self._captures.maxlen
            self._captures.append(Capture(reading, event["time"], fields))
            self._note(
                state=DELIVERING,
                trouble="",
                readings=status.readings + 1,
                overflows=status.overflows + event["overflowed"] + is_full,
            )
            self._news.notify()

    def _note(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)  # whole, for other threads to read
