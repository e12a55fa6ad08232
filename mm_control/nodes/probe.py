"""Listening to a robot for `mm doctor`. It publishes nothing."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.validate_full_topic_name import validate_full_topic_name

from mm_control.doctor.findings import FAULT, OK, WARNING, Finding
from mm_control.doctor.sensors import Trace
from mm_control.nodes.client import Client
from mm_perception.actions import MESSAGES, ActionGroup
from mm_perception.drivers.driver import DELIVERING, OPENING
from mm_perception.errors import InputError
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.rig import Rig

DISCOVERY = 3.0  # seconds to find other people's nodes
DRIVERS = 30.0  # seconds for our drivers to start, and to open their devices or give up
DEPTH = 50  # so that no loss is the listener's own


def check_topics(rig: Rig) -> None:
    """Refuse a rig that names a data set's features in place of topics."""
    for topic in [*map(rig.topic, rig.sensors), *(group.topic for group in rig.actions.values())]:
        try:
            validate_full_topic_name(f"/{(topic or 'command').removeprefix('/')}")
        except InvalidTopicNameException:
            raise InputError(
                f"{topic!r} is no ROS topic. Give a rig that names the live robot's topics."
            ) from None


def probe(rig: Rig, namespace: str, seconds: float, *, trained: bool) -> list[Finding]:
    """Measure each sensor for so long, and see who takes each action."""
    with Client(namespace, simulated=bool(rig.world)) as client:
        listener = _Listener(client, rig, trained=trained)
        listener.wait(DISCOVERY, listener.has_found_all)
        listener.wait(DRIVERS, listener.drivers_have_started)
        if rig.world and not any(trace.arrivals for trace in listener.traces.values()):
            message = f"They are simulated, and no stack runs in {client.namespace} to measure."
            return [Finding("sensors", OK, message)]
        return listener.measure(seconds) + listener.actions()


class _Listener:
    def __init__(self, client: Client, rig: Rig, *, trained: bool) -> None:
        self._client, self._rig = client, rig
        self.traces = {name: Trace(rig, name, trained=trained) for name in rig.sensors}
        self._followers = {
            name: Follower(
                client.node, rig.topic(name), partial(self._hear, name), reads=s.reads, depth=DEPTH
            )
            for name, s in rig.sensors.items()
        }
        self._devices = [name for name, sensor in rig.sensors.items() if sensor.has_driver]
        self._reports: dict[str, DiagnosticStatus] = {}
        self._delivering_since: dict[str, float] = {}
        latched = QoSProfile(depth=DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        client.node.create_subscription(DiagnosticArray, "status", self._hear_status, latched)

    def _hear(self, name: str, message: Any) -> None:
        self.traces[name].hear(message, time.monotonic(), time.time())

    def _hear_status(self, array: DiagnosticArray) -> None:
        node = array.status[0].hardware_id.rpartition("/")[2] if array.status else ""
        if node.endswith("_driver"):
            name = node.removesuffix("_driver")
            self._reports[name] = array.status[0]
            if self._driver(name).get("driver") == DELIVERING:
                self._delivering_since.setdefault(name, time.monotonic())

    def _driver(self, name: str) -> dict[str, str]:
        report = self._reports.get(name)
        return {pair.key: pair.value for pair in report.values} if report else {}

    def wait(self, seconds: float, until: Callable[[], bool] = bool) -> None:
        deadline = time.monotonic() + seconds
        while not until() and (left := deadline - time.monotonic()) > 0:
            for follower in self._followers.values():
                follower.refresh()
            self._client.wait(min(left, REFRESH_EVERY))

    def has_found_all(self) -> bool:
        heard = all(trace.arrivals for trace in self.traces.values())
        return heard and all(finding.level == OK for finding in self.actions())

    def drivers_have_started(self) -> bool:
        def has_started(name: str) -> bool:
            state = self._driver(name).get("driver", OPENING)
            if state == DELIVERING and not self.traces[name].arrivals:
                return time.monotonic() - self._delivering_since[name] > DISCOVERY
            return state != OPENING

        return all(map(has_started, self._devices))

    def measure(self, seconds: float) -> list[Finding]:
        self.wait(
            REFRESH_EVERY
        )  # a first reading loads its decoder, and a backlog builds meanwhile
        for trace in self.traces.values():
            trace.restart(time.monotonic())
        self.wait(seconds)
        now, findings = time.monotonic(), []
        for name, trace in self.traces.items():
            trouble, warning = self._driver_says(name) if name in self._devices else ("", "")
            findings += trace.findings(now, trouble or self._unheard(name))
            if warning:
                findings.append(Finding(f"sensors.{name}", WARNING, warning))
        return findings

    def _driver_says(self, name: str) -> tuple[str, str]:
        """Its trouble and its warning."""
        if not (report := self._reports.get(name)):
            stack = self._client.namespace
            return f"Its driver does not answer. Stop any stack with another rig in {stack}.", ""
        if report.level == DiagnosticStatus.OK:
            return "", ""
        is_heard = report.level == DiagnosticStatus.WARN and self.traces[name].arrivals
        return ("", report.message) if is_heard else (report.message, "")

    def _unheard(self, name: str) -> str:
        if not (trouble := self._followers[name].trouble):
            return ""
        sensor = self._rig.sensors[name]
        if "not installed" in trouble:
            return f"{trouble}."
        fitting = [
            topic
            for topic, types in self._client.node.get_topic_names_and_types()
            if set(types) & set(sensor.TYPES) and self._client.node.count_publishers(topic)
        ]
        remedy = (
            "Start its driver, or correct `topic`; check ROS_DOMAIN_ID too."
            if trouble.startswith("no publisher")
            else f"Correct `topic` or `kind`: {sensor.kind} reads {', '.join(sensor.TYPES)}."
        )
        choices = f" Topics that would fit: {', '.join(fitting[:8])}." if fitting else ""
        return f"{trouble[0].upper()}{trouble[1:]}. {remedy}{choices}"

    def actions(self) -> list[Finding]:
        return [
            Finding(f"actions.{name}", *self._takers(group, group.topic))
            for name, group in self._rig.actions.items()
            if group.topic
        ]

    def _takers(self, group: ActionGroup, topic: str) -> tuple[str, str]:
        node, ours = self._client.node, MESSAGES[group.kind]
        topic = node.resolve_topic_name(topic)
        # A recorder listens too, but moves nothing.
        takers = [
            taker
            for taker in node.get_subscriptions_info_by_topic(topic)
            if not taker.node_name.startswith(
                ("_client_", "_ros2cli", "rosbag2_recorder", "recorder")
            )
        ]
        if names := sorted({taker.node_name for taker in takers if taker.topic_type == ours}):
            return OK, f"{topic} is taken by {', '.join(names)}."
        if not takers:
            return FAULT, (
                f"Nothing subscribes to {topic}. Start the robot's controller, or correct `topic`; "
                "check ROS_DOMAIN_ID too."
            )
        theirs = takers[0].topic_type
        kinds = " or ".join(kind for kind, sent in MESSAGES.items() if sent == theirs)
        remedy = f"Give it `kind: {kinds}`." if kinds else "Correct `topic`."
        return FAULT, f"{topic} takes {theirs}, but `{group.kind}` sends {ours}. {remedy}"
