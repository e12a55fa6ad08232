"""The one client of a running stack, for every command that talks to it."""

import os
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from mm_msgs.srv import SetPlugged
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from mm_control import dds
from mm_control.settings import NODES, absolute_namespace
from mm_perception.errors import InputError
from mm_perception.nodes.stack_node import EVERY, message_type

PATIENCE = 4.0  # seconds to find a stack
STRAGGLERS = 1.5  # seconds more for its other nodes
RETRY = 0.5  # seconds before a request is sent again


class Client:
    """Use it in a `with` block. Callbacks run only inside `wait`, `status` and the requests."""

    def __init__(self, namespace: str = "mm") -> None:
        self.namespace = absolute_namespace(namespace)
        os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        self._context = rclpy.Context()
        rclpy.init(
            args=["--ros-args", "--disable-external-lib-logs"],
            context=self._context,
            domain_id=dds.domain(),
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.node = rclpy.create_node(
            f"_client_{os.getpid()}",
            context=self._context,
            namespace=self.namespace,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._reports: dict[str, list[dict[str, str]]] = {}  # node: the values of each entry
        self._services: dict[str, Any] = {}
        latched = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.node.create_subscription(DiagnosticArray, "status", self._hear_status, latched)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Run callbacks for so long, or until a condition holds. Returns whether it did."""
        deadline = time.monotonic() + seconds
        while not until():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._executor.spin_once(min(left, 0.02))
        return True

    def listen(self, topic: str, kind: str) -> list[tuple[float, Any]]:
        """A list that grows by (steady time, message) for each message of `package/msg/Name`."""
        heard: list[tuple[float, Any]] = []
        self.node.create_subscription(
            message_type(kind),
            topic,
            lambda message: heard.append((time.monotonic(), message)),
            EVERY,
        )
        return heard

    def status(self) -> dict[str, Any]:
        """What `mm status --json` prints. What a silent node would say is None or left out."""
        nodes = self._reports
        if nodes:
            self.wait(0.05)  # what queued while nobody was listening must not pass for news
            nodes.clear()
        if not self.wait(PATIENCE, lambda: nodes):
            raise self._nobody("stack")
        self.wait(STRAGGLERS, lambda: len(nodes) == len(NODES))
        perception, *sensors = nodes.get("perception", [{}])
        guard, simulator = (nodes.get(node, [{}])[0] for node in ("guard", "simulator"))
        reasons = {sensor["sensor"]: sensor["reason"] for sensor in sensors}
        return {
            "sensors": {sensor["sensor"]: sensor["state"] for sensor in sensors},
            "guard": guard.get("state"),
            "ticks": _count(perception, "ticks"),
            "episodes": _count(simulator, "episodes"),
            "successes": _count(simulator, "successes"),
            "provider": perception.get("provider"),
            "pids": {node: _count(nodes[node][0], "pid") for node in NODES if node in nodes},
            "reasons": {name: reason for name, reason in reasons.items() if reason},
            "guard_reason": guard.get("reason"),
        }

    def arm(self) -> str:
        """Let the guard pass commands."""
        return self._request("guard", "arm", Trigger)

    def stop(self) -> str:
        """Disarm the guard."""
        return self._request("guard", "stop", Trigger)

    def plug(self, sensor: str, *, plugged: bool = True) -> str:
        """Restore a sensor, or stop it."""
        return self._request("simulator", "plug", SetPlugged, sensor=sensor, plugged=plugged)

    def _request(self, node: str, name: str, kind: Any, **fields: Any) -> str:
        if name not in self._services:
            self._services[name] = self.node.create_client(kind, name)
        service, deadline = self._services[name], time.monotonic() + PATIENCE
        # A request or its answer is lost if discovery is not yet done. Each is safe to repeat.
        while (left := deadline - time.monotonic()) > 0 and self.wait(
            left, service.service_is_ready
        ):
            answer = service.call_async(kind.Request(**fields))
            if self.wait(RETRY, answer.done):
                if not answer.result().success:
                    raise InputError(answer.result().message)
                return str(answer.result().message)
        raise self._nobody(node)

    def _hear_status(self, array: DiagnosticArray) -> None:
        node = array.status[0].hardware_id.rpartition("/")[2] if array.status else ""
        if node in NODES:
            self._reports[node] = [{x.key: x.value for x in entry.values} for entry in array.status]

    def _nobody(self, what: str) -> InputError:
        return InputError(
            f"No {what} answers in {self.namespace}, ROS domain {dds.domain()}. Start one with "
            "`mm run`, or check --namespace and ROS_DOMAIN_ID."
        )


def _count(values: dict[str, str], key: str) -> int | None:
    return int(values[key]) if key in values else None
