"""The standard topics of the head and the hands, and of what is around them."""

import time
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.time import Time

from mm_perception.drivers.tracking import Poses
from mm_perception.kinds.pose import Pose
from mm_perception.motion import TRACKERS
from mm_perception.nodes.stack_node import EVERY, nanoseconds

FRAME = "vr"
POSES = {name: f"sensors/{name}" for name in TRACKERS}
CONTEXT = {name: f"sensors/{name}/object" for name in TRACKERS} | {"location": "sensors/location"}
BELIEVED = 3.0  # seconds by which a stamp may differ from its arrival
MAX_RATE = 500  # poses a second of one tracker; more are dropped


class PosePublisher:
    """Publishes each tracker as a PoseStamped, and only while it is tracked."""

    def __init__(self, node: Node) -> None:
        self._publishers = {
            n: node.create_publisher(PoseStamped, t, EVERY) for n, t in POSES.items()
        }

    def publish(self, poses: Poses, at: float) -> None:
        """Send a frame of so many seconds after 1970."""
        stamp = as_stamp(at)
        for name, pose in poses.items():
            message = PoseStamped()
            message.header.stamp, message.header.frame_id = stamp, FRAME
            p, q = message.pose.position, message.pose.orientation
            p.x, p.y, p.z, q.x, q.y, q.z, q.w = pose.tolist()
            self._publishers[name].publish(message)


def reads(message_type: str) -> bool:
    """Whether `pose_of` takes a `package/msg/Name`."""
    return message_type in Pose.TYPES


def wall_time(steady: float) -> float:
    """A time of the steady clock in seconds after 1970."""
    # A stall between reading the two clocks can only make their difference smaller.
    return steady + max(time.time() - time.monotonic() for _ in range(2))


def as_stamp(seconds: float) -> Any:
    """A builtin_interfaces/Time."""
    return Time(nanoseconds=round(seconds * 1e9)).to_msg()


def stamp_of(message: Any) -> float:
    """A message's time in seconds after 1970: its stamp, or now if that is absent or wrong."""
    stamp = nanoseconds(message.header.stamp) / 1e9 if hasattr(message, "header") else 0.0
    return stamp if abs(stamp - time.time()) < BELIEVED else time.time()
