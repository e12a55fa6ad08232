"""The default recogniser."""

import numpy as np

from mm_perception.motion.demonstration import Demonstration, interpolate
from mm_perception.motion.recogniser import Result
from mm_perception.motion.warping import warp


class Matcher:
    """Nearest neighbour under time warping."""

    def __init__(self) -> None:
        self._taught: list[tuple[str, np.ndarray]] = []

    def learn(self, name: str, demonstration: Demonstration) -> None:
        self._taught.append((name, _features(demonstration)))

    def recognize(self, demonstration: Demonstration) -> Result:
        shown = _features(demonstration)
        taught = np.stack([features for _, features in self._taught], axis=1)
        distances = warp(np.linalg.norm(shown[:, None, None] - taught, axis=-1))[-1, -1] / 32
        pairs = sorted(zip(distances.tolist(), (n for n, _ in self._taught), strict=True))
        return Result.of({n: d for d, n in reversed(pairs)}, known=pairs[0][0] < 0.2)


def _features(shown: Demonstration) -> np.ndarray:
    at = np.linspace(shown.times[0], shown.times[-1], 32)
    some = next(iter(shown.positions.values()))
    head, left, right = (
        interpolate(at, shown.times, shown.positions.get(tracker, some))
        for tracker in ("head", "left_hand", "right_hand")
    )
    reach = [np.linalg.norm((h - head)[:, :2], axis=1) for h in (left, right)]
    return np.column_stack(
        [*reach, (left - head)[:, 2], (right - head)[:, 2], head[:, 2] - head[0, 2]]
    )
