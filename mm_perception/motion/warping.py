"""Dynamic time warping of many pairs of sequences at once."""

from functools import lru_cache

import numpy as np


def warp(costs: np.ndarray) -> np.ndarray:
    """From the costs [n, m, ...] of matching two frames, those of the cheapest paths to each.

    Cells on one anti-diagonal do not depend on each other, so the loop has only n + m steps.
    """
    n, m, *pairs = costs.shape
    table = np.empty((n + 1, m + 1, *pairs), costs.dtype)
    table[0] = table[:, 0] = np.inf
    table[0, 0] = 0
    table[1:, 1:] = costs
    flat = table.reshape((n + 1) * (m + 1), -1)
    for here, left, above, corner in _diagonals(n, m):
        best, cells = np.minimum(flat[left], flat[above]), flat[here]
        cells += np.minimum(best, flat[corner], out=best)
    return table[1:, 1:]


@lru_cache
def _diagonals(n: int, m: int) -> list[list[slice]]:
    """Each anti-diagonal of the flattened table, and its three sets of predecessors."""
    ends = [(max(1, d - m) * m + d, min(n, d - 1) * m + d + 1) for d in range(2, n + m + 1)]
    return [[slice(a - back, b - back, m) for back in (0, 1, m + 1, m + 2)] for a, b in ends]
