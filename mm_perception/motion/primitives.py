"""OMCL's motion primitives: cutting a track into segments, and a growing library of their kinds.

The thesis leaves the segmentation open, and estimates densities with XOKDE++. Here a primitive is
an online kernel density estimate with a fixed bandwidth, which like XOKDE++ stays small by merging
its closest kernels.
"""

import numpy as np

from mm_perception.motion.demonstration import interpolate

POINTS = 4  # of a segment, after its first
SHORTEST, LONGEST = 8, 16  # of a body's samples
LEVER = 0.05  # metres that a radian of turning counts for
FAR = 2.0  # reaches
UNLIKE = -1
MAX_KERNELS = 8  # of one primitive
SIZE = 2 * 3 * POINTS


def segments(positions: np.ndarray, turns: np.ndarray | None) -> np.ndarray:
    """[segments, SIZE]: a track cut where it is slowest, each part relative to its first pose.

    The second half of a row is its orientations, or NaN.
    """
    speeds = np.linalg.norm(np.gradient(positions, axis=0), axis=1)
    speeds += 0.02 / len(speeds)  # so that the jitter of a resting tracker makes no dips
    last = len(speeds) - 1
    cuts = [0]
    for at in range(SHORTEST, last - SHORTEST + 1):
        around = speeds[at - SHORTEST // 2 : at + SHORTEST // 2 + 1]
        dips = speeds[at] == around.min() and speeds[at] < 0.7 * around.max()
        if at - cuts[-1] >= (SHORTEST if dips else LONGEST):
            cuts.append(at)
    at_points = np.linspace(cuts, [*cuts[1:], last], POINTS + 1, axis=1)
    poses = np.hstack(
        [positions, np.full_like(positions, np.nan) if turns is None else LEVER * turns]
    )
    parts = interpolate(at_points.ravel(), np.arange(last + 1), poses).reshape(len(cuts), -1, 2, 3)
    return (parts[:, 1:] - parts[:, :1]).swapaxes(1, 2).reshape(len(cuts), SIZE)


class Primitives:
    """The library Phi. Each primitive is a mixture of Gaussian kernels over segments."""

    def __init__(self, bandwidth: float, reach: float) -> None:
        """A segment is new if it is less likely than one `reach` bandwidths from a lone kernel."""
        self.count = 0
        self._variance = bandwidth**2
        self._threshold = -0.5 * reach**2
        self._means: np.ndarray = np.empty((0, SIZE))
        self._masses: np.ndarray = np.empty(0)
        self._owners: np.ndarray = np.empty(0, int)

    def label(self, segment: np.ndarray) -> int:
        """The likeliest primitive (equation 4.1), or UNLIKE if the segment is far from them all."""
        owner, likelihood = self._likeliest(segment)
        return owner if likelihood >= FAR**2 * self._threshold else UNLIKE

    def _likeliest(self, segment: np.ndarray) -> tuple[int, float]:
        if not self.count:
            return UNLIKE, -np.inf
        exponents = -0.5 * _squares(self._means, segment) / self._variance
        top = exponents.max()
        sums = np.bincount(self._owners, self._masses * np.exp(exponents - top))
        densities = sums / np.bincount(self._owners, self._masses)
        return int(densities.argmax()), float(top + np.log(densities.max()))

    def update(self, segment: np.ndarray) -> None:
        """Add a kernel to the likeliest primitive, or start a new one."""
        owner, likelihood = self._likeliest(segment)
        if likelihood < self._threshold:
            owner, self.count = self.count, self.count + 1
        self._means = np.vstack([self._means, segment])
        self._masses = np.append(self._masses, 1.0)
        self._owners = np.append(self._owners, owner)
        if len(own := np.flatnonzero(self._owners == owner)) > MAX_KERNELS:
            self._merge_closest(own)

    def _merge_closest(self, own: np.ndarray) -> None:
        gaps = _squares(self._means[own, None], self._means[own])
        np.fill_diagonal(gaps, np.inf)
        pair = own[list(np.unravel_index(gaps.argmin(), gaps.shape))]
        means = self._means[pair]
        means = np.where(np.isnan(means), means[::-1], means)
        self._means[pair[0]] = np.average(means, axis=0, weights=self._masses[pair])
        self._masses[pair[0]] = self._masses[pair].sum()
        self._means, self._masses, self._owners = (
            np.delete(values, pair[1], axis=0)
            for values in (self._means, self._masses, self._owners)
        )


def _squares(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each point of a segment. Orientations that either side lacks are marginalised out."""
    return np.nansum((a - b) ** 2, axis=-1) / POINTS
