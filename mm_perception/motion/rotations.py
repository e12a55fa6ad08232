"""The little arithmetic of rotations that motions need. Quaternions are x, y, z, w.

SciPy has it, but importing it would double the time that `mm motion recognize` takes.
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


def turns(quaternions: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """[..., 3]: the turn from `reference` about the world's axes; radians, while it is small.

    It is the same however a tracker's own axes are mounted.
    """
    axis, scalar = quaternions[..., :3], quaternions[..., 3:]
    from_axis, from_scalar = reference[..., :3], reference[..., 3:]
    return 2 * (from_scalar * axis - scalar * from_axis - np.cross(axis, from_axis))


def about_z(vectors: np.ndarray, angle: float) -> np.ndarray:
    """[..., 3] turned to the left."""
    cos, sin = np.cos(angle), np.sin(angle)
    return vectors @ np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])
