"""Where `mm unplug` and `mm fault` take hold of a sensor, and how the stack publishes its own."""

import numpy as np
from mm_msgs.srv import SetFault
from std_msgs.msg import Header

from mm_perception import faults
from mm_perception.errors import InputError
from mm_perception.nodes.stack_node import EVERY, NEWEST, StackNode, message_type
from mm_perception.rig import Rig
from mm_perception.session import UNPLUG


class Tap:
    """Serves `sensors/NAME/fault`, and does to each reading what was asked. Health is not told."""

    def __init__(self, node: StackNode, rig: Rig, name: str, called: str = "") -> None:
        self._called = called or name
        self._session, self._name, self._sensor = node.session, name, rig.sensors[name]
        self._set(self._session.recall(f"fault-{name}").get("kind", ""))
        node.create_service(SetFault, f"sensors/{name}/fault", self._serve)

    def __call__(self, reading: np.ndarray, now: float) -> np.ndarray | None:
        """The reading as it goes on, or None if none does."""
        if self.unplugged:
            return None
        return self._fault(reading, now) if self._fault else reading

    def _set(self, kind: str) -> None:
        self._fault = None if kind in ("", UNPLUG) else faults.make(kind, self._sensor)
        self.unplugged = kind == UNPLUG

    def _serve(self, request: SetFault.Request, response: SetFault.Response) -> SetFault.Response:
        try:
            self._set(request.kind)
        except InputError as error:
            response.message = str(error)
            return response
        self._session.remember(f"fault-{self._name}", kind=request.kind)
        result = {"": "is plugged in", UNPLUG: "is unplugged"}.get(request.kind)
        response.success = True
        response.message = f"{self._called} {result or f'has the fault {request.kind}'}."
        return response


class Source:
    """Publishes one of the stack's own sensors, through its tap. A team has those in its links."""

    def __init__(self, node: StackNode, rig: Rig, name: str) -> None:
        self._sensor, self.tap = rig.sensors[name], None if rig.team else Tap(node, rig, name)
        quality = EVERY if self._sensor.kind == "microphone" else NEWEST  # sound has no gaps
        kind = message_type(self._sensor.TYPES[0])
        self._publisher = node.create_publisher(kind, rig.topic(name), quality)

    @property
    def plugged(self) -> bool:
        """Whether its readings are wanted."""
        return not (self.tap and self.tap.unplugged)

    def publish(self, reading: np.ndarray, header: Header, now: float, **fields: object) -> None:
        """Send a reading, in a message with these further fields."""
        if (passed := self.tap(reading, now) if self.tap else reading) is not None:
            message = self._publisher.msg_type(header=header, **fields)
            self._sensor.fill(message, passed)
            self._publisher.publish(message)
