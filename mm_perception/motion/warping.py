"""Dynamic time warping of many pairs of sequences at once."""

import numpy as np


def warp(costs: np.ndarray) -> np.ndarray:
    """From the costs [n, m, ...] of matching two frames, those of the cheapest paths to each.

    Cells on one anti-diagonal do not depend on each other, so the loop has only n + m steps.
    """
    n, m, *pairs = costs.shape
    table = np.full((n + 1, m + 1, *pairs), np.inf, costs.dtype)
    table[0, 0] = 0
    table[1:, 1:] = costs
    flat = table.reshape(-1, *pairs)
    for diagonal in range(2, n + m + 1):
        first = max(1, diagonal - m) * m + diagonal
        end = min(n, diagonal - 1) * m + diagonal + 1
        best = np.minimum(flat[first - 1 : end - 1 : m], flat[first - m - 1 : end - m - 1 : m])
        np.minimum(best, flat[first - m - 2 : end - m - 2 : m], out=best)
        flat[first:end:m] += best
    return table[1:, 1:]
