"""The one client of a running stack, for every command that talks to it."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from mm_msgs.srv import NameMotion, SetFault
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from mm_control import dds, status
from mm_control.dds import absolute_namespace
from mm_perception.errors import InputError, check_known
from mm_perception.nodes.stack_node import EVERY, message_type
from mm_perception.session import UNPLUG, Session

if TYPE_CHECKING:
    from mm_perception.bundle import Bundle

PATIENCE = 4.0  # seconds to find a stack
STRAGGLERS = 1.5  # seconds more for its other nodes
RETRY = 0.5  # seconds before a request is sent again


class Client:
    """Use it in a `with` block. Callbacks run only inside `wait`, `status` and the requests."""

    def __init__(self, namespace: str = "mm", *, simulated: bool = True) -> None:
        self.namespace = absolute_namespace(namespace)
        if simulated:  # a stack on this machine is found whatever its own range
            os.environ.setdefault(dds.RANGE, "LOCALHOST")
        else:
            os.environ.update(dds.environment(simulated=False))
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
        self._reports: dict[str, list[dict[str, str]]] = {}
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
        self.wait(STRAGGLERS, lambda: nodes.keys() >= {*status.expected(nodes)})
        return status.document(nodes)

    def last_status(self) -> dict[str, Any]:
        """The same, of what each node said last, with no waiting."""
        return status.document(self._reports)

    def pid(self, node: str) -> int:
        """The process of any node, as it last reported, or 0 if it has not."""
        return int(self._reports.get(node, [{}])[0].get("pid", 0))

    def bundle(self) -> "Bundle":
        """The one that the stack runs, which must be on this machine."""
        self.status()
        for entries in self._reports.values():
            folder = Path(entries[0].get("session", ""))
            for session in folder, folder.parent.parent:  # a team's robots have their own within it
                if (session / "bundle").is_dir() and not Session(session).rig().teammates:
                    return Session(session).bundle()
        raise InputError(f"The stack in {self.namespace} runs no bundle on this machine.")

    def arm(self) -> str:
        """Let the guard pass commands."""
        return self._ask_guards("arm")

    def stop(self) -> str:
        """Disarm the guard."""
        try:
            return self._ask_guards("stop")
        except InputError as error:
            raise InputError(f"NOT STOPPED: use the emergency stop if it moves. {error}") from None

    def _ask_guards(self, name: str) -> str:
        """The stack's guard, or each of a team's, even if another does not answer."""
        own = self._service(name, Trigger)
        if not self.wait(PATIENCE, lambda: own.service_is_ready() or self._reports):
            raise self._nobody("guard")
        robots = status.robots(self._reports) if self._reports else []
        answers, errors = [], []
        for whose, prefix in [(f" of {r}", f"{r}/") for r in robots] or [("", "")]:
            try:
                answers.append(self._request(f"guard{whose}", prefix + name, Trigger))
            except InputError as error:
                errors.append(str(error))
        if errors:
            raise InputError(" ".join(errors))
        return answers[0]

    def plug(self, sensor: str, *, plugged: bool = True) -> str:
        """Restore a sensor, or stop it."""
        return self._set_fault(sensor, "" if plugged else UNPLUG)

    def fault(self, sensor: str, kind: str) -> str:
        """Spoil a sensor until it is plugged in again."""
        return self._set_fault(sensor, kind)

    def name_motion(self, name: str, number: int = 0) -> str:
        """Teach one of the recent motions, by default the latest."""
        return self._request("motion node", "motion/name", NameMotion, name=name, number=number)

    def _set_fault(self, sensor: str, kind: str) -> str:
        service = f"sensors/{sensor}/fault"
        if service not in self._services:
            if not self.wait(PATIENCE, self._sensors):
                raise self._nobody("perception node" if self._reports else "stack")
            check_known("sensor", sensor, self._sensors(), "this rig")
        return self._request(f"source of {sensor}", service, SetFault, kind=kind)

    def _sensors(self) -> list[str]:
        return list(self.last_status()["sensors"]) if self._reports else []

    def _service(self, name: str, kind: Any) -> Any:
        if name not in self._services:
            self._services[name] = self.node.create_client(kind, name)
        return self._services[name]

    def _request(self, node: str, name: str, kind: Any, /, **fields: Any) -> str:
        service, deadline = self._service(name, kind), time.monotonic() + PATIENCE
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
        self._reports |= status.reported(array, self.namespace)

    def _nobody(self, what: str) -> InputError:
        command = "mm motion live" if what == "motion node" else "mm run"
        return InputError(
            f"No {what} answers in {self.namespace}, ROS domain {dds.domain()}. Start one with "
            f"`{command}`, or check --namespace and ROS_DOMAIN_ID."
        )
