"""Subscribing to someone else's topic, with whatever type and reliability it turns out to have."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from mm_perception.nodes.stack_node import message_type

REFRESH_EVERY = 0.2  # seconds
_OVERRIDES = QoSOverridingOptions(
    [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY]
)


class Follower:
    """A subscription that suits its publishers. Call `refresh` every REFRESH_EVERY seconds.

    It is reliable when they all are, since stock DDS settings lose most large best-effort pictures,
    and best-effort otherwise, since a reliable one would then hear nothing. An `idle` one is
    always best-effort, so that no publisher waits for it.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        callback: Callable[[Any], None],
        *,
        reads: Callable[[str], bool] = lambda _: True,
        depth: int = 1,
        raw: bool = False,
        idle: bool = False,
    ) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self._reads, self._depth, self._raw, self._idle = reads, depth, raw, idle
        self._subscription: Any = None
        self._reliable = True
        self.type_name = ""
        self.trouble = f"no publisher on {topic}"  # why nothing can be heard; empty if it can

    def refresh(self) -> None:
        """Look at the publishers, and subscribe anew if they have changed."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        types = sorted({publisher.topic_type for publisher in publishers})
        readable = sorted(filter(self._reads, types), key=lambda name: name != self.type_name)
        if not readable:
            found = f"wrong type {types[0]}" if types else "no publisher"
            self.trouble = f"{found} on {self._topic}"
            return
        policies = {p.qos_profile.reliability for p in publishers if p.topic_type == readable[0]}
        reliable = not self._idle and ReliabilityPolicy.BEST_EFFORT not in policies
        self.follow(readable[0], reliable=reliable)

    def close(self) -> None:
        """Stop listening."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def follow(self, type_name: str, *, reliable: bool = True) -> None:
        """Subscribe now, without waiting to see a publisher."""
        self.trouble = ""
        if (type_name, reliable) == (self.type_name, self._reliable):
            return
        try:
            kind = message_type(type_name)
        except (ImportError, AttributeError):
            self.trouble = f"{type_name} on {self._topic} is not installed; source its workspace"
            return
        self.close()
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self._subscription = self._node.create_subscription(
            kind,
            self._topic,
            self._callback,
            QoSProfile(depth=self._depth, reliability=policy),
            raw=self._raw,
            qos_overriding_options=None if self._idle else _OVERRIDES,
        )
        self.type_name, self._reliable = type_name, reliable
