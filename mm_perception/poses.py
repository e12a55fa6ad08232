"""Where the demonstrations took the robot. A policy knows nothing of other poses."""

from typing import Self

import numpy as np

from mm_perception.documents import Section

KEPT = 200
REACH = 0.25  # of the span that the demonstrations cover in a joint
STILL_JOINT = 0.2  # of the median span: the least that a joint's own is taken to be


class Poses(Section):
    """A spread-out sample of the demonstrated positions of the joints that the action drives."""

    samples: tuple[tuple[float, ...], ...]
    reach: tuple[float, ...]  # how far from a sample each joint may be

    @classmethod
    def covering(cls, positions: np.ndarray, ranges: np.ndarray) -> Self:
        """Pick from [ticks, joints] until all are well within reach. `ranges` are high - low."""
        spans = np.ptp(positions, axis=0)
        reach = np.maximum(REACH * np.maximum(spans, STILL_JOINT * np.median(spans)), 0.02 * ranges)
        reach = np.maximum(reach, 1e-6)
        picked, distances = list[np.ndarray](), np.full(len(positions), np.inf)
        while len(picked) < KEPT and distances.max() > 0.25:
            picked.append(positions[distances.argmax()])
            distances = np.minimum(distances, (np.abs(positions - picked[-1]) / reach).max(1))
        reach *= max(2 * distances.max(), 1)
        return cls(samples=np.round(np.array(picked, float), 6).tolist(), reach=reach.tolist())

    def far_joint(self, positions: np.ndarray, reaches: float = 1.0) -> tuple[int, float] | None:
        """If no sample is in reach: the joint that is furthest from the nearest, and its value."""
        distances = np.abs(positions - np.array(self.samples)) / self.reach
        nearest = int(distances.max(1).argmin())
        joint = int(distances[nearest].argmax())
        return (
            (joint, self.samples[nearest][joint]) if distances[nearest, joint] > reaches else None
        )
