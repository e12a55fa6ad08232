"""A demonstration as the person's own body sees it: free of heading, speed and frame rate."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mm_perception.motion import rotations
from mm_perception.motion.demonstration import TRACKERS, Demonstration, interpolate, medians

SAMPLES = 128  # for a clip of any length
BLUR = 1.5  # samples
STILL = 0.05  # metres of spread under which a motion fades into a posture
SPIKE = 0.1  # metres by which one frame leaves both its neighbours
SMALLEST = 0.1  # metres: a clip that moves less is a posture, and is kept whole
UNDER_WAY = 0.1  # of a motion's extent, from the poses that the clip starts and ends in
MARGIN = 0.2  # of the time under way, kept on either side
OTHER_SIDE = {"head": "head", "left_hand": "right_hand", "right_hand": "left_hand"}
FLIP = np.array([1.0, -1.0, 1.0])

_KERNEL = np.exp(-0.5 * (np.subtract.outer(np.arange(SAMPLES), np.arange(SAMPLES)) / BLUR) ** 2)
_KERNEL[_KERNEL < 1e-9] = 0
_KERNEL /= _KERNEL.sum(axis=1, keepdims=True)
_MEAN = np.full(SAMPLES, 1 / SAMPLES)  # a product is much quicker than `mean` along an axis


@dataclass(frozen=True)
class Body:
    """Smoothed tracks of [SAMPLES, 3], by tracker, in the order of `TRACKERS`."""

    positions: dict[str, np.ndarray]
    turns: dict[str, np.ndarray]  # from each tracker's mean orientation

    @classmethod
    def of(cls, demonstration: Demonstration) -> Self:
        """Still in the world's frame: `facing` takes the heading out."""
        times = demonstration.times - demonstration.times[0]
        points = _despiked(np.stack(list(demonstration.positions.values())))
        start, end = _span(times, points)
        frames = np.count_nonzero((start <= times) & (times <= end))
        fine = np.linspace(start, end, SAMPLES * (1 + frames // SAMPLES))
        turned = [tracker for tracker in TRACKERS if tracker in demonstration.orientations]
        columns = np.hstack([*points, *(demonstration.orientations[t] for t in turned)])
        sampled = interpolate(fine, times, columns).reshape(SAMPLES, -1, columns.shape[1])
        halves = np.array_split(sampled.mean(axis=1), 2, axis=1)  # too small for BLAS's threads
        smooth, count = np.hstack([_KERNEL @ half for half in halves]), 3 * len(points)
        quaternions = smooth[:, count:].reshape(SAMPLES, len(turned), 4)
        mean = quaternions.mean(axis=0)
        turns = rotations.turns(quaternions, mean / (lengths(mean) + 1e-9))
        placed = smooth[:, :count].reshape(SAMPLES, -1, 3).swapaxes(0, 1).copy()
        return cls(
            dict(zip(demonstration.positions, placed, strict=True)),
            dict(zip(turned, turns.swapaxes(0, 1).copy(), strict=True)),
        )

    def mirrored(self) -> Self:
        """The same motion with left and right exchanged."""

        def swapped(tracks: dict[str, np.ndarray], flip: np.ndarray) -> dict[str, np.ndarray]:
            return {t: tracks[OTHER_SIDE[t]] * flip for t in TRACKERS if OTHER_SIDE[t] in tracks}

        return type(self)(swapped(self.positions, FLIP), swapped(self.turns, -FLIP))

    def facing(self, trackers: tuple[str, ...], offset: float = 0.0) -> Self:
        """These trackers alone, turned so that the heading which they suggest is `offset`.

        Positions alone decide, so that a clip faces the same way with and without orientations.
        One tracker gives only the line along which it moves, not which end is the front.
        """
        flat = {t: self.positions[t][:, 0] + 1j * self.positions[t][:, 1] for t in trackers}
        head, left, right = (flat[t].sum() / SAMPLES if t in flat else None for t in TRACKERS)
        if len(flat) == 1:
            path = flat[trackers[0]]
            front = np.sqrt(((path - path.mean()) ** 2).sum())
        elif left is None or right is None:
            front = flat[trackers[1]].mean() - head
        else:
            # Hands are mostly side by side; when they are together or crossed, they are in front.
            front = 1j * (right - left) + (0 if head is None else (left + right - 2 * head) / 4)
        angle = offset - float(np.angle(front))
        return type(self)(
            {t: rotations.about_z(self.positions[t], angle) for t in trackers},
            {t: rotations.about_z(self.turns[t], angle) for t in trackers if t in self.turns},
        )

    def moves(self) -> float:
        """From 0 for a posture to 1 for a motion."""
        return min(self.spread(tuple(self.positions)) / STILL, 1.0) ** 2

    def spread(self, trackers: tuple[str, ...]) -> float:
        """How much these trackers move, in metres from their mean positions."""
        return math.hypot(*(self._spreads[t] for t in trackers))

    @cached_property
    def _spreads(self) -> dict[str, float]:
        centred = {t: xyz - _MEAN @ xyz for t, xyz in self.positions.items()}
        return {t: math.sqrt(np.vdot(its, its) / SAMPLES) for t, its in centred.items()}

    def stance(self) -> np.ndarray:
        """The three distances between the trackers at the start, or NaN if one is missing."""
        start = np.array([self.positions.get(t, np.full((1, 3), np.nan))[0] for t in TRACKERS])
        return np.linalg.norm(start - np.roll(start, 1, axis=0), axis=1)

    def share_outside(self, trackers: tuple[str, ...]) -> float:
        """How much of the movement these trackers do not see, from 0 to 1."""
        if len(trackers) == len(self.positions):
            return 0.0
        spreads = {t: spread + 0.01 for t, spread in self._spreads.items()}
        return float(1 - sum(spreads[t] for t in trackers) / sum(spreads.values()))


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis, which is kept."""
    return np.sqrt(np.square(vectors) @ np.ones((vectors.shape[-1], 1)))


def _despiked(points: np.ndarray) -> np.ndarray:
    """[trackers, frames, 3] without the single wild frames that cameras' trackers give."""
    steady = medians(points)
    return np.where(lengths(points - steady) > SPIKE, steady, points)


def _span(times: np.ndarray, points: np.ndarray) -> tuple[float, float]:
    """When the motion starts and ends, so that waiting before and after it does not count."""
    from_first, from_last = (lengths(points - points[:, [end]]).max(axis=0) for end in (0, -1))
    if from_first.max() < SMALLEST:
        return 0.0, times[-1]
    start = times[np.flatnonzero(from_first > UNDER_WAY * from_first.max())[0] - 1]
    end = times[np.flatnonzero(from_last > UNDER_WAY * from_last.max())[-1] + 1]
    margin = MARGIN * (end - start)
    return max(start - margin, 0.0), min(end + margin, times[-1])
