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
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from mm_perception.motion.body import SAMPLES, Body, lengths
from mm_perception.motion.warping import nearest, warp

FRAMES = 32
BY_DISTANCE = 0.6  # frames are spread this much by the way travelled, and the rest by time
ARM = 0.8  # metres from head to hanging hand
EXACTING = 0.5  # still postures are so much further apart, being easier to repeat
LEVER = 0.1  # metres of movement that a radian of turning is worth
UNRELATED = np.array([0.48, 0.82, 0.76, 0.52, 0.8], np.float32)  # in the order of the table

_PLACES = np.arange(float(SAMPLES))
_SLOPES = SAMPLES * np.gradient(np.eye(SAMPLES), axis=0)


class Aspects(NamedTuple):
    """Motions of the same trackers: four arrays [FRAMES, motions, values], and two [motions]."""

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
            *map(_extended, frames),
            *(np.array([min(share, 1.0)]) for share in shares),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the motions of these."""
        fields = zip(*parts, strict=True)
        return cls(*(np.concatenate(field, axis=min(field[0].ndim - 1, 1)) for field in fields))


def distances(shown: Aspects, taught: Aspects) -> tuple[np.ndarray, np.ndarray]:
    """Each aspect's distance and how much it has to say, both [5, shown, taught]."""
    squares = np.zeros((5, len(shown.moves), len(taught.moves)), np.float32)
    for row, ours, theirs in zip((0, 1, 2, 4), shown, taught, strict=False):
        for motion, costs in enumerate(_squares(ours, theirs) if ours.size else ()):
            if row in (0, 2):
                squares[row and 3, motion] = nearest(costs)
            if row:
                squares[row, motion] = warp(costs)[-1, -1] / FRAMES
    moves = np.maximum.outer(shown.moves, taught.moves)
    squares[0] *= (1 + EXACTING * (1 - moves)) ** 2
    posed = np.full_like(moves, bool(shown.posture.size))
    say = np.array([posed, moves, moves, moves, np.maximum.outer(shown.turns, taught.turns)])
    return np.sqrt(np.maximum(squares, 0)) / UNRELATED[:, None, None], say


def _squares(a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """For each of a's motions, squared distances [its frames, b's frames, b's motions]."""
    right = b.reshape(-1, b.shape[2]).T
    for left in np.concatenate([-2 * a[..., :-2], a[..., :-3:-1]], 2).swapaxes(0, 1):
        yield (left @ right).reshape(FRAMES, FRAMES, -1)


def _extended(frames: np.ndarray) -> np.ndarray:
    """[FRAMES, 1, values], which end in 1 and their squared length: a distance is one product."""
    values = frames.reshape(FRAMES, -1)
    more = [np.ones((FRAMES, 1)), lengths(values) ** 2] if values.size else []
    return np.concatenate([values, *more], 1, dtype=np.float32)[:, None]


def _rms(frames: np.ndarray) -> float:
    return math.sqrt(np.vdot(frames, frames) / len(frames))
