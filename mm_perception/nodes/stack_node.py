"""What all the stack's nodes share: settings, reports, and a main loop on a steady clock."""

import math
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from mm_perception.errors import InputError
from mm_perception.session import BAD_INPUT, Session

NEWEST = QoSProfile(depth=1)  # reliable, so that stock subscribers match; no backlog
EVERY = QoSProfile(depth=200)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RECENT = QoSProfile(depth=40, durability=DurabilityPolicy.TRANSIENT_LOCAL)

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
STATUS_EVERY, DIAGNOSTICS_EVERY = 0.1, 1.0  # seconds


@dataclass(frozen=True)
class Report:
    """One entry of `/diagnostics`, for a node or a sensor."""

    name: str
    level: bytes
    message: str
    values: dict[str, object] = field(default_factory=dict)


class StackNode(Node):
    """A node whose deadlines go by `time.monotonic`, so that they hold when `/clock` stops."""

    # Whether it runs on rclpy's events executor, which wakes in a third of the time. That one takes
    # no guard conditions.
    BY_EVENTS = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.session = Session(Path(self.setting("session", "", "This run's temporary folder")))
        self.lockstep = self.setting("pace", "realtime", "realtime or lockstep") == "lockstep"
        self._nodes = self.setting("nodes", name, "The stack's nodes, separated by commas")
        self.exit_code: int | None = None  # set it to end the process
        self._status = self.create_publisher(DiagnosticArray, "status", LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._status_due = self._diagnostics_due = 0.0
        self._levels: list[bytes] = []

    def setting(self, name: str, default: Any, meaning: str) -> Any:
        """Declare a read-only parameter, and return its value."""
        descriptor = ParameterDescriptor(description=meaning, read_only=True)
        return self.declare_parameter(name, default, descriptor).value

    def poll(self, now: float) -> float:
        """Do what is due. Runs after every callback, and at the time that it last returned."""
        return math.inf

    def reports(self) -> list[Report]:
        """This node's own report, then any others."""
        raise NotImplementedError

    def finish(self) -> None:
        """Runs last, while messages can still be sent."""

    def report(self, now: float) -> float:
        """Publish `status` for `mm status`, and `/diagnostics` each second and on a change."""
        if now < self._status_due:
            return self._status_due
        self._status_due = now + STATUS_EVERY
        reports, stack = self.reports(), self.get_namespace()
        reports[0].values.update(pid=os.getpid(), nodes=self._nodes, session=self.session.folder)
        array = DiagnosticArray()
        array.header.stamp = self.get_clock().now().to_msg()
        array.status = [
            DiagnosticStatus(
                level=report.level,
                name=f"{stack}: {report.name}",
                message=report.message,
                hardware_id=f"{stack}/{report.name}",
                values=[KeyValue(key=k, value=str(v)) for k, v in report.values.items()],
            )
            for report in reports
        ]
        self._status.publish(array)
        levels = [report.level for report in reports]
        if now >= self._diagnostics_due or levels != self._levels:
            self._diagnostics.publish(array)
            self._diagnostics_due, self._levels = now + DIAGNOSTICS_EVERY - STATUS_EVERY / 2, levels
        return self._status_due


def message_type(name: str) -> Any:
    """The class of `package/msg/Name`."""
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(import_module(module), kind)


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces/Time as one number."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def run(make: Callable[[], Sequence[StackNode]]) -> NoReturn:
    """Be a process of these nodes, until a signal comes or one of them sets its exit code."""
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: signals.append(number))
    # rclpy's own handlers would end the context before the guard has sent its stop.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        code = _spin(make(), lambda: bool(signals))
    except InputError as error:
        print(f"mm: {error}", file=sys.stderr)
        code = BAD_INPUT
    rclpy.shutdown()
    sys.exit(code)


def _spin(nodes: Sequence[StackNode], interrupted: Callable[[], bool]) -> int:
    quick = all(node.BY_EVENTS for node in nodes)
    executor = EventsExecutor() if quick else SingleThreadedExecutor()
    for node in nodes:
        executor.add_node(node)
    try:
        while not interrupted():
            wake = min(min(n.poll(time.monotonic()), n.report(time.monotonic())) for n in nodes)
            for node in nodes:
                if node.exit_code is not None:
                    return node.exit_code
            try:
                executor.spin_once(max(wake - time.monotonic(), 0))
            except (rclpy_implementation.RCLError, UnicodeDecodeError) as error:
                # Someone else's undecodable message, or a lifecycle change that is not possible.
                nodes[0].get_logger().warning(f"Ignored: {error}", throttle_duration_sec=5)
        return 0
    finally:
        for node in nodes:
            node.finish()
        executor.shutdown()
        for node in nodes:
            node.destroy_node()
