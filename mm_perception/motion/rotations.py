"""The two conversions of quaternions (x, y, z, w) that motions need.

SciPy has them, but importing it would double the time that `mm motion recognize` takes.
"""

import numpy as np


def from_angles(roll: np.ndarray, pitch: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """[frames, 4] from radians about the fixed x, y and z axes, in that order (REP 103)."""
    halves = np.array(np.broadcast_arrays(roll, pitch, yaw)) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(halves), np.sin(halves)
    return np.column_stack(
        [
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
            cr * cp * cy + sr * sp * sy,
        ]
    )


def forward(quaternions: np.ndarray) -> np.ndarray:
    """[frames, 3]: where the x axis points."""
    x, y, z, w = quaternions.T
    return np.column_stack([1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)])
