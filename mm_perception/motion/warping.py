"""Pairing the frames of one sequence with those of many others at once, compiled by Numba.

The others' number is the last axis of every array, so each loop over it is vectorised. A matrix
product could give the costs too, but BLAS's threads make that ten times slower on a busy machine.
"""

import numba
import numpy as np

compiled = numba.njit(cache=True, fastmath={"contract"})


@compiled
def squares(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Squared distances [n, m, pairs] from points [n, point, 3] to [m, point, 3, pairs]."""
    costs = np.zeros((len(ours), len(theirs), theirs.shape[3]), np.float32)
    for j in range(len(theirs)):
        for i in range(len(ours)):
            for point in range(ours.shape[1]):
                x, y, z = ours[i, point, 0], ours[i, point, 1], ours[i, point, 2]
                for pair in range(costs.shape[2]):
                    a, b = theirs[j, point, 0, pair] - x, theirs[j, point, 1, pair] - y
                    c = theirs[j, point, 2, pair] - z
                    costs[i, j, pair] += a * a + b * b + c * c
    return costs


@compiled
def warp(costs: np.ndarray) -> np.ndarray:
    """Dynamic time warping: from costs [n, m, pairs], the cheapest paths' to the last row."""
    n, m, pairs = costs.shape
    row, best = np.full((m + 1) * pairs, np.inf, costs.dtype), np.zeros(m * pairs, costs.dtype)
    later = row[pairs:]
    for i in range(n):
        for at in range(len(best)):
            best[at] = row[at] if row[at] < later[at] else later[at]
        if not i:
            best[:pairs] = 0
        for j in range(m):
            made, left, above = later[j * pairs :], row[j * pairs :], best[j * pairs :]
            for at in range(pairs):
                made[at] = costs[i, j, at] + (above[at] if above[at] < left[at] else left[at])
    return later.reshape(m, pairs)
