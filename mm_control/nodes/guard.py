"""The guard node: the only one that commands the robot. Its rules are in `mm_control.guard`."""

import time
from typing import Any

import numpy as np
from mm_msgs.msg import Action, Command, GuardState, WorldStep
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from mm_control.guard import ARMED, DISARMED, HOLDING, Guard
from mm_perception.nodes.stack_node import EVERY, NEWEST, OK, WARN, Report, StackNode, run

HEARTBEAT = 0.05  # seconds


class GuardNode(LifecycleNodeMixin, StackNode):
    """A lifecycle node that is active unless disarmed: `arm` activates and `stop` deactivates."""

    def __init__(self) -> None:
        StackNode.__init__(self, "guard")
        LifecycleNodeMixin.__init__(self)
        self._guard = Guard(self.session.bundle().rig, armed=False)
        self._latched = False  # until it knows the grip, any command might drop the load
        self._heartbeat_due = 0.0
        self._commands = self.create_publisher(Command, "command", NEWEST)
        self._states = self.create_publisher(GuardState, "guard_state", NEWEST)
        self.create_subscription(Action, "action", self._hear_action, NEWEST)
        self.create_subscription(WorldStep, "world_step", self._hear_world, EVERY)
        self.create_service(Trigger, "arm", self._arm)
        self.create_service(Trigger, "stop", self._stop)
        self.trigger_configure()
        if self.session.recall("guard").get("armed", True):
            self.trigger_activate()

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        """Arm."""
        self._guard.arm(time.monotonic())
        self.session.remember("guard", armed=True)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        """Send the stop, and disarm."""
        self._disarm("stopped by request")
        self.session.remember("guard", armed=False)
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate

    def _arm(self, _: Any, response: Trigger.Response) -> Trigger.Response:
        if self._state_machine.current_state[1] == "unconfigured":
            self.trigger_configure()
        if self._state_machine.current_state[1] == "inactive":
            self.trigger_activate()
        response.success = self._guard.state != DISARMED
        response.message = "Armed." if response.success else "The guard is shut down. Restart it."
        return response

    def _stop(self, _: Any, response: Trigger.Response) -> Trigger.Response:
        if self._guard.state != DISARMED:
            self.trigger_deactivate()
        response.success, response.message = True, "Stopped and disarmed."
        return response

    def _disarm(self, reason: str) -> None:
        if self._guard.state != DISARMED:
            self._guard.disarm(reason)
            self._publish(Header())

    def _hear_world(self, step: WorldStep) -> None:
        if step.step == 0 or not self._latched:
            self._guard.latch(np.asarray(step.applied))
            self._latched = True

    def _hear_action(self, action: Action) -> None:
        if self._guard.state == DISARMED or not self._latched:
            return
        now = time.monotonic()
        made = now if self.lockstep else action.guard_clock  # a world that waits cannot age
        self._guard.submit(np.asarray(action.values), trusted=action.trusted, made=made, now=now)
        self._publish(action.header)

    def _publish(self, answering: Header | None) -> None:
        """Send the state, and a command unless `answering` is None."""
        guard, now = self._guard, time.monotonic()
        sent = guard.sent.tolist()
        # The state goes first, so that perception knows the command before the world answers it.
        self._states.publish(
            GuardState(
                state=guard.state,
                reason=guard.reason,
                sent=sent,
                armed_at=guard.armed_at,
                clock=now,
            )
        )
        if answering is not None and self._latched:
            self._commands.publish(
                Command(header=answering, values=sent, stop=guard.state != ARMED)
            )
        self._heartbeat_due = now + HEARTBEAT

    def poll(self, now: float) -> float:
        """Hold when actions stop coming, and repeat the stop while holding."""
        if now >= min(self._guard.deadline, self._heartbeat_due):
            self._guard.watch(now)
            self._publish(Header() if self._guard.state == HOLDING else None)
        return min(self._guard.deadline, self._heartbeat_due)

    def reports(self) -> list[Report]:
        """The state and its reason."""
        state, reason = self._guard.state, self._guard.reason
        message = f"{state}: {reason}" if reason else state
        values: dict[str, object] = {"state": state, "reason": reason}
        return [Report("guard", OK if state == ARMED else WARN, message, values)]

    def finish(self) -> None:
        """Leave the robot stopped."""
        self._disarm("shutting down")
        self._commands.wait_for_all_acked(Duration(seconds=0.3))


if __name__ == "__main__":
    run(lambda: [GuardNode()])
