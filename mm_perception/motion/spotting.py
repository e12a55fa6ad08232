"""Finding motions in an unbroken stream of poses.

A motion begins when a tracker moves, and ends when all have been still for a while. That while is
longer if the person has not come back to the posture that they began in, so that a held cup or a
raised arm does not cut a motion in two.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mm_perception.errors import InputError
from mm_perception.motion.demonstration import MAX_COORDINATE, TRACKERS, Demonstration
from mm_perception.motion.library import Library
from mm_perception.motion.recogniser import Result

WINDOW = 0.25  # seconds over which movement is judged, which averages jitter away
STIR = 0.045  # metres within the window: more is movement
EXTENT = 0.15  # metres that some tracker must cover; less is fidgeting
SHORTEST = 0.3  # seconds of movement, beyond the window
REST, HOLD = 0.6, 2.0  # seconds of stillness that end a motion: back in its first posture, or not
HOME = 0.2  # metres from the first posture that count as back
MARGIN = 0.4  # seconds kept from before the first movement
LONGEST = 20.0  # seconds after which a motion that goes on is reported anyway
GAP = 0.5  # seconds without a frame that break the stream
AT_ORIGIN = 1e-4  # metres
JUMP = 0.15  # metres in one frame, beyond what the tracker's top speed explains
TOP_SPEED = {"head": 4.0, "left_hand": 12.0, "right_hand": 12.0}
MAX_RATE = 250.0  # frames a second that are kept


@dataclass(frozen=True)
class Spotted:
    """A motion that has ended, and what the library takes it for."""

    demonstration: Demonstration
    result: Result


class _Frame(NamedTuple):
    time: float
    positions: np.ndarray  # [trackers, 3]
    orientations: dict[str, np.ndarray]
    objects: dict[str, str | None]
    location: str | None


class Spotter:
    """Feed it frames; it answers when a motion has ended.

    A tracker that goes missing, comes back, jumps or sits at the origin aborts the motion in
    progress, and the rest of that motion is passed over. One that stays away is done without.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self.aborted = 0  # motions so far
        self._trackers: tuple[str, ...] = ()
        self._frames: deque[_Frame] = deque()
        self._recent: deque[_Frame] = deque()
        self._began: float | None = None
        self._stirred = 0.0  # when something last moved
        self._owed = 0.0  # seconds of stillness that must come before the next motion
        self._interrupted = False  # the last motion was, so what comes next may be its rest

    @property
    def moving(self) -> bool:
        """Whether a motion is in progress."""
        return self._began is not None

    def abort(self) -> None:
        """Drop the motion in progress, because the stream has stopped or cannot be believed."""
        self._interrupted |= self.moving
        if self._frames:
            self._owed = 2 * REST if self._interrupted else WINDOW
        self.aborted += self.moving
        self._began = None
        self._frames.clear()
        self._recent.clear()

    def feed(
        self,
        now: float,
        positions: Mapping[str, Any],
        orientations: Mapping[str, Any] | None = None,
        objects: Mapping[str, str | None] | None = None,
        location: str | None = None,
    ) -> Spotted | None:
        """Take one frame, in the units of a `Demonstration`, of the trackers that are tracked."""
        trackers = tuple(t for t in TRACKERS if t in positions and _is_tracked(positions[t]))
        if trackers != self._trackers or not math.isfinite(now):
            self.abort()
            self._trackers = trackers
        if not trackers or not math.isfinite(now):
            return None
        frame = _Frame(
            now,
            np.array([positions[tracker] for tracker in trackers], float),
            {t: np.array(q, float) for t, q in (orientations or {}).items() if _is_unit(q)},
            dict(objects or {}),
            location,
        )
        if self._frames and self._breaks(self._frames[-1], frame):
            self.abort()
        if not self._frames:
            self._stirred = now
        elif now - self._frames[-1].time < 1 / MAX_RATE:
            return None
        self._frames.append(frame)
        return self._advance(frame)

    def _breaks(self, last: _Frame, frame: _Frame) -> bool:
        seconds = frame.time - last.time
        steps = np.linalg.norm(frame.positions - last.positions, axis=1)
        reach = [JUMP + TOP_SPEED[tracker] * seconds for tracker in self._trackers]
        return not 0 <= seconds <= GAP or bool((steps > reach).any())

    def _advance(self, frame: _Frame) -> Spotted | None:
        now = frame.time
        self._recent.append(frame)
        while len(self._recent) > 2 and self._recent[1].time <= now - WINDOW:
            self._recent.popleft()
        if stirs := _farthest(frame.positions, [f.positions for f in self._recent]) > STIR:
            self._stirred = now
        still = now - self._stirred
        if self._began is None:
            while self._frames[0].time < now - MARGIN:
                self._frames.popleft()
            if still >= self._owed:
                self._owed = 0.0
            if stirs and not self._owed:
                self._began, self._interrupted = now, False
            return None
        home = _farthest(_posture(frame), [_posture(self._frames[0])]) < HOME
        if still < (REST if home else HOLD) and now - self._began < LONGEST:
            return None
        frames = [f for f in self._frames if f.time <= self._stirred + MARGIN - WINDOW]
        lasted, self._began = self._stirred - self._began, None
        if (
            lasted < SHORTEST
            or _farthest(frames[0].positions, [f.positions for f in frames]) < EXTENT
        ):
            return None
        try:
            demonstration = self._demonstration(frames)
        except InputError:  # no person moves like this
            self.aborted += 1
            return None
        return Spotted(demonstration, self.library.recognize(demonstration))

    def _demonstration(self, frames: list[_Frame]) -> Demonstration:
        positions = np.stack([frame.positions for frame in frames], axis=1)
        holders = [t for t in TRACKERS if any(t in frame.objects for frame in frames)]
        return Demonstration(
            [frame.time for frame in frames],
            dict(zip(self._trackers, positions, strict=True)),
            {t: [f.orientations.get(t, np.zeros(4)) for f in frames] for t in self._trackers},
            {tracker: [frame.objects.get(tracker) for frame in frames] for tracker in holders},
            [frame.location for frame in frames],
        )


def _is_tracked(position: Any) -> bool:
    return AT_ORIGIN < math.hypot(*position) < MAX_COORDINATE


def _is_unit(quaternion: Any) -> bool:
    return 0.5 < math.hypot(*quaternion) < 1.5


def _farthest(positions: np.ndarray, others: list[np.ndarray]) -> float:
    return float(np.linalg.norm(np.array(others) - positions, axis=-1).max())


def _posture(frame: _Frame) -> np.ndarray:
    """Each tracker's height and distance from the first, which a step or turn leaves alone."""
    across = np.linalg.norm((frame.positions - frame.positions[0])[:, :2], axis=1)
    return np.column_stack([across, frame.positions[:, 2]])
