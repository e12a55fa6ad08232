"""A recorded motion played as a stream, at its own pace."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mm_perception.drivers.tracking import GAP, Sighting
from mm_perception.motion import Demonstration
from mm_perception.motion.demonstration import interpolate
from mm_perception.motion.spotting import HOLD

BEFORE, AFTER = 0.75, HOLD + 0.5  # seconds of standing still, by which a clip's motion is found
SLOWEST = 30.0  # frames a second; a sparser recording would look like lost tracking
FASTEST = 150.0  # frames a second
PAUSE = 3  # times its usual step, from which a recording has lost all its trackers
UNTURNED = np.array([0.0, 0.0, 0.0, 1.0])


class Played(NamedTuple):
    """One frame."""

    time: float  # seconds since the playing began
    poses: Sighting
    context: dict[str, str]  # each tracker's object, and `location`


def play(clip: Demonstration) -> Iterator[Played]:
    """The clip's frames, with its jumps and its losses. What has no orientation is unturned."""
    own = clip.times - clip.times[0] + BEFORE
    times = _times(own)
    rows = np.searchsorted(own, times).clip(max=len(own) - 1)
    steps = np.diff(own, prepend=own[0])
    paused = (steps[rows] > max(GAP, PAUSE * np.median(steps))) & (times < own[rows])
    poses, lost = {}, {}
    for name, positions in clip.positions.items():
        turns = clip.orientations.get(name, np.tile(UNTURNED, (len(positions), 1)))
        poses[name] = interpolate(times, own, np.hstack([positions, turns]))
        seen = clip.tracked[name]
        first, last = np.flatnonzero(seen)[[0, -1]]  # beyond them it stands still, as all do
        lost[name] = paused | ~seen[rows.clip(first, last)]
    labels = {
        name: its for name, its in (clip.objects | {"location": clip.location}).items() if its
    }
    for index, (time, row) in enumerate(zip(times.tolist(), rows, strict=True)):
        sighting = {name: None if lost[name][index] else its[index] for name, its in poses.items()}
        yield Played(time, sighting, {name: its[row] for name, its in labels.items()})


def _times(own: np.ndarray) -> np.ndarray:
    """The clip's own, since frames between them would smooth a jump, and more where it has few."""
    even = np.arange(0, own[-1] + AFTER, 1 / SLOWEST)
    near = 0.6 / SLOWEST
    apart = np.searchsorted(own, even - near) == np.searchsorted(own, even + near)
    _, kept = np.unique(np.floor(own * FASTEST), return_index=True)
    return np.union1d(own[kept], even[apart])
