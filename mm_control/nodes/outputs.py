"""Where the guard's commands go: to a simulated world, or to a robot's controllers."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from mm_msgs.msg import Command
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectoryPoint

from mm_perception.actions import MESSAGES
from mm_perception.limits import Limits
from mm_perception.nodes.stack_node import NEWEST, message_type
from mm_perception.rig import Rig


class Outputs:
    """A simulation has the one topic `command`, and so can never reach a robot."""

    def __init__(self, node: Node, rig: Rig) -> None:
        self._node, self._rig, self._slices = node, rig, Limits(rig).slices
        self._publishers: dict[str, Any] = {}
        if rig.world:
            self._publishers["world"] = node.create_publisher(Command, "command", NEWEST)
            return
        for name, group in rig.actions.items():
            kind = message_type(MESSAGES[group.kind])
            self._publishers[name] = node.create_publisher(kind, group.topic, NEWEST)

    def send(
        self, values: np.ndarray, answering: Header, *, stop: bool, until: float = math.inf
    ) -> bool:
        """Publish a command, unless the steady clock is past `until`. Returns whether it did.

        The clock is read last of all, since this process may be made to stand still anywhere.
        """
        messages = list(self._messages(values, answering, stop))
        if in_time := time.monotonic() <= until:
            for publisher, message in messages:
                publisher.publish(message)
        return in_time

    def _messages(
        self, values: np.ndarray, answering: Header, stop: bool
    ) -> Iterator[tuple[Any, Any]]:
        """Each with its publisher. A group whose values are not known gets none."""
        if self._rig.world:
            command = Command(header=answering, values=values.tolist(), stop=stop)
            yield self._publishers["world"], command
            return
        for name, group in self._rig.actions.items():
            if not np.isfinite(its := values[self._slices[name]]).all():
                continue
            message = self._publishers[name].msg_type()
            group.fill(message, its, 1 / self._rig.rate, JointTrajectoryPoint())
            if group.kind == "twist_stamped":  # a trajectory's stamp stays zero, which means now
                now = self._node.get_clock().now().to_msg()
                message.header = Header(stamp=now, frame_id=group.frame)
            yield self._publishers[name], message

    def unheard(self) -> list[str]:
        """The topics that nothing subscribes to, other than the stack's own recorder."""

        def heard(publisher: Any) -> bool:
            listeners = self._node.get_subscriptions_info_by_topic(publisher.topic_name)
            recorders = sum(listener.node_name == "recorder" for listener in listeners)
            return bool(publisher.get_subscription_count() > recorders)

        return [p.topic_name for p in self._publishers.values() if not heard(p)]

    def flush(self) -> None:
        """Wait briefly until the last command has arrived."""
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=0.3))
