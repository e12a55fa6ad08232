"""Pairing the frames of many pairs of sequences at once, from costs [n, m, pairs]."""

import numba
import numpy as np


@numba.njit(cache=True)
def warp(costs: np.ndarray) -> np.ndarray:
    """Dynamic time warping: each cost becomes that of the cheapest path to its two frames."""
    for i in range(costs.shape[0]):
        for j in range(not i, costs.shape[1]):
            # On an edge, the one predecessor stands for all three.
            cells, corner = costs[i, j], costs[max(i - 1, 0), max(j - 1, 0)]
            left, above = costs[i, j - 1] if j else corner, costs[i - 1, j] if i else corner
            for pair in range(len(cells)):
                cells[pair] += _less(_less(left[pair], above[pair]), corner[pair])
    return costs


@numba.njit(cache=True)
def nearest(costs: np.ndarray) -> np.ndarray:
    """The mean cost from a frame of either sequence to the other's nearest."""
    n, m, pairs = costs.shape
    least, mean = np.full((n + m, pairs), np.inf, costs.dtype), np.zeros(pairs, costs.dtype)
    for i in range(n):
        for j in range(m):
            cells, row, column = costs[i, j], least[i], least[n + j]
            for pair in range(pairs):
                row[pair] = _less(row[pair], cells[pair])
                column[pair] = _less(column[pair], cells[pair])
    for frame in range(n + m):
        for pair in range(pairs):
            mean[pair] += least[frame, pair] / (2 * n if frame < n else 2 * m)
    return mean


@numba.njit(cache=True)
def _less(a: float, b: float) -> float:
    return a if a < b else b  # noqa: FURB136 (Numba does not vectorise `min`)
