"""The aspects in which two motions are compared, and their distances.

| Aspect    | Of each frame                                        | Frames are paired    |
| posture   | the hands from the head, the busier hand counts more | each to its nearest  |
| path      | each tracker from the middle of its path             | in order, by warping |
| direction | which way the trackers are going                     | in order, by warping |
| strokes   | the same, so that repeats and phase do not count     | each to its nearest  |
| turning   | each tracker's turn from its mean orientation        | in order, by warping |

Each distance is a root mean square, scaled to be about 1 between unrelated motions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mm_perception.motion.body import SAMPLES, Body, lengths
from mm_perception.motion.warping import squares, warp

FRAMES = 32
BY_DISTANCE = 0.6  # frames are spread this much by the way travelled, and the rest by time
ARM = 0.8  # metres from head to hanging hand
EXACTING = 0.5  # still postures are so much further apart, being easier to repeat
LEVER = 0.1  # metres of movement that a radian of turning is worth
UNRELATED = np.array([0.48, 0.82, 0.76, 0.52, 0.8], np.float32)  # in the order of the table

_PLACES = np.arange(float(SAMPLES))
_SLOPES = SAMPLES * np.gradient(np.eye(SAMPLES), axis=0)


class Aspects(NamedTuple):
    """Motions of the same trackers: four arrays [FRAMES, points, 3, motions], and two [motions]."""

    posture: np.ndarray
    path: np.ndarray
    direction: np.ndarray
    turning: np.ndarray
    moves: np.ndarray  # 0 for a posture, 1 for a motion
    turns: np.ndarray  # 0 to 1: how much of it is turning

    @classmethod
    def of(cls, body: Body, turned: tuple[str, ...]) -> Self:
        """Of one motion that faces forward, with the orientations of the `turned` trackers."""
        points = np.stack(list(body.positions.values()), axis=1)
        if len(body.positions) > 1 and "head" in body.positions:
            # Half-way only: a short reach may be a small person's, or bent arms.
            reaches = np.sort(lengths((points[:, 1:] - points[:, :1]).swapaxes(0, 1)).max(0)[:, 0])
            points = points * np.sqrt(ARM / max(reaches[SAMPLES * 9 // 10], ARM / 4))
        velocities = _SLOPES @ points.reshape(SAMPLES, -1)
        speeds = lengths(velocities)[:, 0]
        progress = np.cumsum(BY_DISTANCE * speeds + (1 - BY_DISTANCE) * speeds.mean() + 0.1)
        at = np.interp(np.linspace(progress[0], progress[-1], FRAMES), progress, _PLACES)
        pick = np.maximum(1 - np.abs(at[:, None] - _PLACES), 0)
        velocities = pick @ velocities
        points = (pick @ points.reshape(SAMPLES, -1)).reshape(FRAMES, -1, 3)
        spreads = lengths(points.std(axis=0))
        spread = float(np.linalg.norm(spreads))
        path = points - (points.mean(axis=0) + points[0]) / 2
        busy = (spreads + 0.03) / np.linalg.norm(spreads + 0.03)
        turning = pick @ np.hstack([np.empty((SAMPLES, 0)), *(body.turns[t] for t in turned)])
        # The small constants keep the jitter of a still tracker from being blown up.
        frames = (
            (points[:, 1:] - points[:, :1]) * busy[1:],
            path / np.sqrt(_rms(path) + 0.05),
            velocities / (lengths(velocities) + 0.3 * _rms(velocities) + 0.3),
            turning / (_rms(turning) + 0.1),
        )
        shares = body.moves(), (LEVER * _rms(turning) / (spread + 0.02)) ** 2
        return cls(
            *(values.reshape(FRAMES, -1, 3, 1).astype(np.float32) for values in frames),
            *(np.array([min(share, 1.0)]) for share in shares),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the motions of these."""
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def distances(shown: Aspects, taught: Aspects) -> tuple[np.ndarray, np.ndarray]:
    """Each aspect's distance and how much it has to say, both [5, shown, taught]."""
    apart = np.zeros((5, len(shown.moves), len(taught.moves)), np.float32)
    for row, ours, theirs in zip((0, 1, 2, 4), shown, taught, strict=False):
        for motion in range(len(shown.moves) if ours.size else 0):
            costs = squares(np.ascontiguousarray(ours[..., motion]), theirs)
            if row in (0, 2):
                apart[row and 3, motion] = _nearest(costs)
            if row:
                apart[row, motion] = warp(costs)[-1] / FRAMES
    moves = np.maximum.outer(shown.moves, taught.moves)
    apart[0] *= (1 + EXACTING * (1 - moves)) ** 2
    posed = np.full_like(moves, bool(shown.posture.size))
    say = np.array([posed, moves, moves, moves, np.maximum.outer(shown.turns, taught.turns)])
    return np.sqrt(apart) / UNRELATED[:, None, None], say


def _nearest(costs: np.ndarray) -> np.ndarray:
    return (costs.min(axis=0).sum(axis=0) + costs.min(axis=1).sum(axis=0)) / (2 * FRAMES)


def _rms(frames: np.ndarray) -> float:
    return math.sqrt(np.vdot(frames, frames) / len(frames))
