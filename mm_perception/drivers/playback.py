"""A recorded motion played as a stream, at its own pace."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mm_perception.drivers.tracking import Poses
from mm_perception.motion import Demonstration
from mm_perception.motion.demonstration import interpolate
from mm_perception.motion.spotting import HOLD

BEFORE, AFTER = 0.75, HOLD + 0.5  # seconds of standing still, by which a clip's motion is found
SLOWEST = 30.0  # frames a second; a sparser recording would look like lost tracking
UNTURNED = np.array([0.0, 0.0, 0.0, 1.0])


class Played(NamedTuple):
    """One frame."""

    time: float  # seconds since the playing began
    poses: Poses
    context: dict[str, str]  # each tracker's object, and `location`


def play(clip: Demonstration) -> Iterator[Played]:
    """The clip's frames at an even rate. What has no orientation is unturned."""
    rate = min(max((len(clip.times) - 1) / clip.duration, SLOWEST), 120)
    times = np.arange(math.ceil((BEFORE + clip.duration + AFTER) * rate)) / rate
    at = times - BEFORE + clip.times[0]
    poses = {}
    for name, positions in clip.positions.items():
        turns = clip.orientations.get(name, np.tile(UNTURNED, (len(positions), 1)))
        poses[name] = interpolate(at, clip.times, np.hstack([positions, turns]))
    labels = {
        name: its for name, its in (clip.objects | {"location": clip.location}).items() if its
    }
    rows = np.searchsorted(clip.times, at).clip(max=len(clip.times) - 1)
    for index, (time, row) in enumerate(zip(times.tolist(), rows, strict=True)):
        context = {name: its[row] for name, its in labels.items()}
        yield Played(time, {name: its[index] for name, its in poses.items()}, context)
