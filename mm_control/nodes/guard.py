"""The guard node: the only one that commands the robot. Its rules are in `mm_control.guard`."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from mm_msgs.msg import Action, GuardState, WorldStep
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from mm_control.guard import TOLERANCE, Guard
from mm_control.guard_states import ARMED, DISARMED, HOLDING
from mm_control.nodes.outputs import Outputs
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.intake import decode
from mm_perception.kinds.sensor import Decoder
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import EVERY, NEWEST, OK, WARN, Report, StackNode, run

STOPPED = "stopped by request; run `mm arm` to go on"
HEARTBEAT = 0.05  # seconds
# After a crash, the stop is repeated until this long after it could first be heard in full. That
# first listener may be a logger, and discovery can find the robot some seconds later.
STOP_REPEATED, STOP_GIVEN_UP = 5.0, 10.0


class GuardNode(LifecycleNodeMixin, StackNode):
    """A lifecycle node that is active unless disarmed: `arm` activates and `stop` deactivates."""

    BY_EVENTS = True

    def __init__(self) -> None:
        StackNode.__init__(self, "guard")
        LifecycleNodeMixin.__init__(self)
        teleoperated = self.setting("teleoperated", False, "Obey a person, and not the policy")
        rig = self._rig = self.session.rig()
        # A person may go where no demonstration has been.
        bundle, now = None if teleoperated else self.session.bundle(), time.monotonic()
        poses, self._digest = (bundle.poses, bundle.digest()) if bundle else (None, "")
        self._guard = Guard(rig, poses, attended=not rig.world, lockstep=self.lockstep)
        self._guard.disarm(STOPPED)
        self._outputs = Outputs(self, rig)
        self._ready = not rig.world  # until it knows a world's grip, a command might drop the load
        self._heartbeat_due, self._refresh_due, self._refusal = 0.0, 0.0, ""
        self._states = self.create_publisher(GuardState, "guard_state", NEWEST)
        source = "teleop_action" if teleoperated else "action"
        self.create_subscription(Action, source, self._hear_action, NEWEST)
        if rig.world:
            self.create_subscription(WorldStep, "world_step", self._hear_world, EVERY)
        self._followers = []
        for name in {source[0] for source in rig.measured_by() if source}:
            sensor = rig.sensors[name]
            hear = partial(self._hear_joints, name, sensor.decoder())
            self._followers.append(
                Follower(self, rig.topic(name), hear, reads=sensor.reads, depth=4)
            )
        self.create_service(Trigger, "arm", self._arm)
        self.create_service(Trigger, "stop", self._stop)
        self.trigger_configure()
        self._grips = self.session.recall("grips")
        was_armed = self.session.recall("guard").get("armed", bool(rig.world))
        self._stopping_until = now + STOP_GIVEN_UP if was_armed and not rig.world else 0.0
        if self._stopping_until:
            self._guard.reason = "restarted after a crash"
        elif was_armed:
            self.trigger_activate()

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        """Arm, if that is safe."""
        try:
            self._guard.arm(time.monotonic())
        except InputError as error:
            self._refusal = str(error)
            return TransitionCallbackReturn.FAILURE
        self._stopping_until = 0.0
        self.session.remember("guard", armed=True)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        """Disarm, and send the stop. After it the guard is silent, so others can have the robot."""
        self._guard.disarm(STOPPED)
        self._publish(Header())
        self.session.remember("guard", armed=False)
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        """Deactivate, if it is active."""
        return (
            self.on_deactivate(state)
            if state.label == "active"
            else TransitionCallbackReturn.SUCCESS
        )

    @property
    def _stage(self) -> str:
        return str(self._state_machine.current_state[1])

    def _arm(self, _: Any, response: Trigger.Response) -> Trigger.Response:
        self._refusal = "The guard is shut down. Restart the stack."
        if self._stage == "unconfigured":
            self.trigger_configure()
        if self._stage == "inactive":
            self.trigger_activate()
        response.success = self._stage == "active"
        response.message = "Armed." if response.success else self._refusal
        if response.success and not self._rig.world and (unheard := self._outputs.unheard()):
            response.message += f" But nothing listens on {', '.join(unheard)}: check the rig."
        return response

    def _stop(self, _: Any, response: Trigger.Response) -> Trigger.Response:
        if self._stage == "active":
            self.trigger_deactivate()
        response.success, response.message = True, "Stopped and disarmed."
        return response

    def _hear_world(self, step: WorldStep) -> None:
        if step.step == 0 or not self._ready:
            self._guard.latch(np.asarray(step.applied))
            self._ready = True

    def _hear_joints(self, name: str, decoder: Decoder, message: Any) -> None:
        now = time.monotonic()
        with suppress(InvalidReadingError):  # perception reports it
            if (reading := decode(decoder, message, now)) is not None:
                self._guard.observe(name, reading, now)

    def _hear_action(self, action: Action) -> None:
        now, values = time.monotonic(), np.asarray(action.values)
        if action.bundle not in ("", self._digest):
            self._guard.refuse("control runs another bundle or trust; give both machines the same")
        elif self._ready:
            self._guard.submit(
                values, trusted=action.trusted, made=action.guard_clock, now=now, stop=action.stop
            )
            if self._guard.state != DISARMED:
                self._publish(action.header)
            if self._guard.state == ARMED and not self._rig.world:
                self._remember_grips()

    def _remember_grips(self) -> None:
        """A gripper's position does not tell how hard it squeezes, so a restart needs this."""
        grips, limits = self._guard.grips(), self._guard.limits
        steps = TOLERANCE * (limits.high - limits.low)
        if any(
            not abs(x - self._grips.get(at, np.nan)) <= steps[int(at)] for at, x in grips.items()
        ):
            self._grips = grips
            self.session.remember("grips", **grips)

    def _publish(self, answering: Header | None) -> None:
        """Send the state, and a command unless `answering` is None."""
        guard, now = self._guard, time.monotonic()
        if self._rig.world:  # first, so that perception has it before the world answers
            self._tell_state(now)
        stop, until = guard.state != ARMED, guard.fresh_until
        wanted = answering is not None and self._ready
        if wanted and not self._outputs.send(guard.sent, answering, stop=stop, until=until):
            guard.withdraw()
            self._publish(answering)
        elif not self._rig.world:
            self._tell_state(now)

    def _tell_state(self, now: float) -> None:
        guard = self._guard
        state = GuardState(state=guard.state, reason=guard.reason, sent=guard.sent.tolist())
        state.armed_at, state.clock = guard.armed_at, now
        self._states.publish(state)
        self._heartbeat_due = now + HEARTBEAT

    def poll(self, now: float) -> float:
        """Hold when actions stop coming, and repeat the stop while holding."""
        guard = self._guard
        if now >= min(guard.deadline, self._heartbeat_due):
            guard.watch(now)
            stops = guard.state == HOLDING or self._stops_after_crash(now)
            self._publish(Header() if stops else None)
        if guard.state == DISARMED and self._stage == "active":
            self.trigger_deactivate()
        if now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            for follower in self._followers:
                follower.refresh()
        return min(guard.deadline, self._heartbeat_due)

    def _stops_after_crash(self, now: float) -> bool:
        guard = self._guard
        if now >= self._stopping_until:
            if self._stopping_until:
                self._stopping_until = 0.0
                self.session.remember("guard", armed=False)
            return False
        if np.isnan(guard.sent[~guard.limits.is_velocity]).any():
            guard.recover(self._grips, now)
        if np.isnan(guard.sent[guard.limits.is_position]).any():
            return True
        if not self._outputs.unheard():
            self._stopping_until = min(self._stopping_until, now + STOP_REPEATED)
        return True

    def reports(self) -> list[Report]:
        """The state and its reason."""
        state, reason = self._guard.state, self._guard.reason
        if unheard := self._outputs.unheard():
            reason = "; ".join(filter(None, [reason, f"nothing listens on {', '.join(unheard)}"]))
        values: dict[str, object] = {"state": state, "reason": reason}
        return [
            Report(
                "guard", WARN if reason else OK, f"{state}: {reason}" if reason else state, values
            )
        ]

    def finish(self) -> None:
        """Leave the robot stopped."""
        if self._stage == "active":
            self._guard.disarm("shutting down")
            self._publish(Header())
            self._outputs.flush()


if __name__ == "__main__":
    run(lambda: [GuardNode()])
