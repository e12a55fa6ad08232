"""Poses and odometry.

A pose reads as its position and the x and y axes of its orientation, which unlike a quaternion
have one value for each rotation. Odometry reads as its linear and angular speeds, since its
position drifts and depends on where the robot was switched on.
"""

from typing import Any

import numpy as np

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.vector import Vector, gather


class Pose(Vector):
    """Nine numbers for a pose, and six for odometry."""

    TYPES = (
        "geometry_msgs/msg/PoseStamped",
        "geometry_msgs/msg/Pose",
        "geometry_msgs/msg/PoseWithCovariance",
        "geometry_msgs/msg/PoseWithCovarianceStamped",
        "geometry_msgs/msg/TransformStamped",
        "nav_msgs/msg/Odometry",
    )
    LEARNT = ("names",)
    SENSES_ITSELF = True

    fields: None = None

    def decode(self, message: Any) -> np.ndarray:
        """See the module's docstring."""
        if hasattr(message, "twist"):
            return gather(message, ("twist.twist",))
        while hasattr(message, "pose"):
            message = message.pose
        paths = ("transform",) if hasattr(message, "transform") else ("position", "orientation")
        position, quaternion = np.split(gather(message, paths), [3])
        length = np.linalg.norm(quaternion)
        if not 0.5 < length < 2:
            raise InvalidReadingError(f"its quaternion has length {length:.3g}, not 1")
        x, y, z, w = quaternion / length
        x_axis = 1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)
        y_axis = 2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)
        return np.concatenate([position, x_axis, y_axis])
