"""The VR page of `mm motion live`: it shows the motions, and takes their names."""

from typing import Any

from mm_msgs.msg import Motion, MotionState
from mm_msgs.srv import NameMotion

from mm_control.nodes.page import PageNode
from mm_perception.drivers.webxr import Order
from mm_perception.errors import InputError
from mm_perception.motion.demonstration import checked_name
from mm_perception.nodes.stack_node import LATCHED, RECENT, run

SHOWN = 10


class MotionPageNode(PageNode):
    """It speaks to the motion node by topics and a service, as any other program may."""

    def __init__(self) -> None:
        super().__init__("motion_page")
        self._state, self._motions = MotionState(), dict[int, dict[str, Any]]()
        self._naming = self.create_client(NameMotion, "motion/name")
        self.create_subscription(MotionState, "motion/state", self._hear_state, LATCHED)
        self.create_subscription(Motion, "motion", self._hear_motion, RECENT)

    def _hear_state(self, state: MotionState) -> None:
        self._state = state

    def _hear_motion(self, motion: Motion) -> None:
        fields = {key: getattr(motion, key) for key in ("number", "name", "duration", "taught")}
        self._motions[motion.number] = fields | {"ranking": motion.ranking}
        self._motions = dict(sorted(self._motions.items(), reverse=True)[:SHOWN])
        if not motion.taught:
            self.notify("")

    def view(self) -> dict[str, Any]:
        """The recent motions, the latest first."""
        state = {key: getattr(self._state, key) for key in ("moving", "tracked", "concepts")}
        return state | {"mode": "motion", "motions": list(self._motions.values())}

    def obey(self, order: Order) -> None:
        """Pass a name on."""
        if order.verb == "name":
            try:  # here, since ROS would cut it at a NUL
                self.ask(self._naming, number=order.number, name=checked_name(order.name))
            except InputError as error:
                self.notify(str(error))


if __name__ == "__main__":
    run(lambda: [MotionPageNode()])
