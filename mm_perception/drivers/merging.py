"""Putting each tracker's own topic back together into frames."""

import heapq
import itertools
import math
from collections.abc import Iterator

import numpy as np

from mm_perception.drivers.tracking import GAP, Poses

PATIENCE = 0.5  # seconds for which frames wait for a tracker whose messages may be on their way
CLOCK_STEP = 5.0  # seconds back in time that are no straggler, but the clock being set


class Merger:
    """Orders poses by their own times, so that a stall of the receiver tears no motion."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, str, np.ndarray]] = []
        self._order = itertools.count()
        self._newest: dict[str, tuple[float, float]] = {}  # its time, and its arrival
        self._held: dict[str, tuple[float, np.ndarray]] = {}
        self._fresh: set[str] = set()  # since the last frame
        self._time = -math.inf

    def add(self, name: str, time: float, pose: np.ndarray, now: float) -> None:
        """Take in a pose of that time, which arrives `now`."""
        self._newest[name] = time, now
        heapq.heappush(self._waiting, (time, next(self._order), name, pose))

    def heard(self, now: float) -> list[str]:
        """The trackers whose poses are arriving."""
        return sorted(name for name, (_, at) in self._newest.items() if now - at < PATIENCE)

    def frames(self, now: float) -> Iterator[tuple[float, Poses]]:
        """The complete frames. A slow tracker's pose is held, and a gap gives an empty frame."""
        until = min((self._newest[name][0] for name in self.heard(now)), default=math.inf)
        while self._waiting and self._waiting[0][0] <= until:
            time, _, name, pose = heapq.heappop(self._waiting)
            if self._time - CLOCK_STEP < time < self._time:
                continue
            if name in self._fresh and time > self._time:
                yield self._frame()
            if abs(time - self._held.get(name, (time, pose))[0]) > GAP:
                yield time, {}
            self._time, self._held[name] = time, (time, pose)
            self._fresh.add(name)

    def _frame(self) -> tuple[float, Poses]:
        self._fresh.clear()
        self._held = {name: its for name, its in self._held.items() if self._time - its[0] <= GAP}
        return self._time, {name: pose for name, (_, pose) in self._held.items()}
