"""Inertial sensors. A reading is the angular velocity, then the linear acceleration."""

from typing import Any

import numpy as np

from mm_perception.kinds.vector import Vector, gather


class Imu(Vector):
    """The orientation is not read: many sensors have none, and its heading drifts."""

    TYPES = ("sensor_msgs/msg/Imu",)
    LEARNT = ("names",)
    SENSES_ITSELF = True

    fields: None = None

    def decode(self, message: Any) -> np.ndarray:
        """Six numbers, in rad/s and m/s^2."""
        return gather(message, ("angular_velocity", "linear_acceleration"))
