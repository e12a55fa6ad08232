"""What all pose streams share: REP 103 axes, the signs of lost tracking, and a sender's clock.

A pose is x, y, z in metres, then a quaternion's x, y, z, w. Forward is +x, left +y and up +z.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

GAP = 0.25  # seconds of silence in which a tracker is lost
BLACKOUT = 0.35  # seconds for which a lost tracker stays silent, so that no loss goes unheard
FURTHEST = 1e4  # metres
ORIGIN = 1e-6  # metres; runtimes put what they do not track there
DRIFT = 1e-3  # seconds a second by which two clocks may part

Poses = dict[str, np.ndarray]
Sighting = Mapping[str, np.ndarray | None]  # None for a tracker that its source says is lost


def from_webxr(pose: Sequence[float]) -> np.ndarray:
    """From right-handed axes with x right, y up and z backward."""
    x, y, z, qx, qy, qz, qw = pose
    return np.array([-z, -x, y, -qz, -qx, qy, qw])


def from_unity(pose: Sequence[float]) -> np.ndarray:
    """From left-handed axes with x right, y up and z forward."""
    x, y, z, qx, qy, qz, qw = pose
    return np.array([z, -x, y, -qz, qx, -qy, qw])


def pose_of(message: Any) -> np.ndarray:
    """The position and quaternion of any kind of pose, odometry or transform."""
    while hasattr(message, "pose"):
        message = message.pose
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        p, q = message.position, message.orientation
    return np.array([p.x, p.y, p.z, q.x, q.y, q.z, q.w])


def leftward(pose: np.ndarray) -> np.ndarray:
    """The level unit vector to a head's left, which looking up or down does not change."""
    x, y, z, w = pose[3:]
    angle = math.atan2(1 - 2 * (x * x + z * z), 2 * (x * y - z * w))
    return np.array([math.cos(angle), math.sin(angle), 0.0])


def is_pose(pose: np.ndarray) -> bool:
    """Whether its numbers are finite, and its quaternion is about 1 long."""
    return math.hypot(*pose[:3]) < FURTHEST and 0.5 < math.hypot(*pose[3:]) < 2


class Sieve:
    """Lets through the poses of trackers that are really tracked."""

    def __init__(self) -> None:
        self.malformed = 0
        self._lost_at: dict[str, float] = {}

    def sift(self, sighting: Sighting, time: float) -> Poses:
        """The sound poses, with unit quaternions."""
        poses = {}
        for name, pose in sighting.items():
            if pose is None or math.hypot(*pose[:3]) < ORIGIN:
                self._lost_at[name] = time
            elif not is_pose(pose):
                self._lost_at[name] = time
                self.malformed += 1
            elif abs(time - self._lost_at.get(name, -math.inf)) >= BLACKOUT:
                poses[name] = np.concatenate([pose[:3], pose[3:] / math.hypot(*pose[3:])])
        return poses


class SenderClock:
    """Turns a sender's times into ours, without the network's jitter, and so shows a backlog."""

    def __init__(self) -> None:
        self._offset, self._heard_at = math.inf, 0.0

    def ours(self, theirs: float, arrival: float) -> float:
        """When it was sent, taking the quickest message so far to have been instant."""
        self._offset = min(self._offset + DRIFT * (arrival - self._heard_at), arrival - theirs)
        self._heard_at = arrival
        return theirs + self._offset
