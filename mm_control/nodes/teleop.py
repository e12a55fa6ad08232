"""The teleop node: a controller in, `teleop_action` out, and the cameras back to the page."""

import math
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mm_msgs.msg import Action, GuardState, WorldStep
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mm_control.nodes.page import PageNode
from mm_control.teleoperation import GUARD_SILENCE, Teleoperator
from mm_perception.drivers.webxr import Frame, Order
from mm_perception.errors import InvalidReadingError
from mm_perception.intake import decode
from mm_perception.media import jpeg
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import EVERY, LATCHED, NEWEST, run

PICTURE_EVERY, STALE_PICTURE = 0.05, 1.5  # seconds
SERVICES = ("arm", "stop", "record/start", "record/keep", "record/discard")


class TeleopNode(PageNode):
    """Says what the person wants at the rig's rate, and at once when that becomes the stop."""

    def __init__(self) -> None:
        super().__init__("teleop")
        rig = self._rig = self.session.rig()
        self._hand = self.setting("hand", "right_hand", "The tracker that drives")
        self._teleoperator = Teleoperator(
            rig,
            self._hand,
            scale=self.setting("scale", 1.0, "The robot's travel for a metre of the hand's"),
            turn=self.setting("turn", 0.0, "Degrees from the twist's x axis to straight ahead"),
            closed=self.setting("closed", "low", "The limit at which the gripper is closed"),
        )
        self._guard, self._guard_at, self._step = GuardState(), -math.inf, WorldStep()
        self._action_due, self._refresh_due, self._drove, self._episode = 0.0, 0.0, False, ""
        self._actions = self.create_publisher(Action, "teleop_action", NEWEST)
        self._asks = {name: self.create_client(Trigger, name) for name in SERVICES}
        self.create_subscription(GuardState, "guard_state", self._hear_guard, NEWEST)
        self.create_subscription(String, "record/episode", self._hear_episode, LATCHED)
        if rig.world:
            self.create_subscription(WorldStep, "world_step", self._hear_world, EVERY)
        self._cameras = [name for name, sensor in rig.sensors.items() if sensor.kind == "camera"]
        self._shown_at = dict.fromkeys(self._cameras, -math.inf)
        self._followers = [
            Follower(self, rig.topic(n), partial(self._hear_camera, n), reads=rig.sensors[n].reads)
            for n in self._cameras
        ]

    def _hear_guard(self, guard: GuardState) -> None:
        now, teleoperator = time.monotonic(), self._teleoperator
        if len(guard.sent) != self._rig.action_size:
            return
        if not self._rig.world and self._guard.state:
            seconds = min(max(guard.clock - self._guard.clock, 0), GUARD_SILENCE)
            teleoperator.moved(np.asarray(self._guard.sent), seconds)
        teleoperator.hear_guard(guard.state, np.asarray(guard.sent), now)
        self._guard, self._guard_at = guard, now

    def _hear_world(self, step: WorldStep) -> None:
        if step.ended:
            self._teleoperator.release("The episode has ended.")
            self.notify("Done! The world starts again." if step.success else "Out of time.")
        elif step.step > self._step.step:
            self._teleoperator.moved(np.asarray(step.applied), 1 / self._rig.rate)
        self._step = step

    def _hear_episode(self, episode: String) -> None:
        self._episode = Path(episode.data).name

    def _hear_camera(self, name: str, message: Any) -> None:
        now = time.monotonic()
        if self.server.visitors and now - self._shown_at[name] >= PICTURE_EVERY:
            with suppress(InvalidReadingError):  # the page says that there is no picture
                picture: Any = decode(self._rig.sensors[name].decoder(), message, now)
                number = bytes([self._cameras.index(name)])
                self.server.show(f"camera {name}", number + jpeg(picture))
                self._shown_at[name] = now

    def hear_frame(self, frame: Frame | None) -> None:
        """Steer by it."""
        if frame:
            self._teleoperator.steer(frame)
        else:
            self._teleoperator.lose()

    def obey(self, order: Order) -> None:
        """Pass an order on to the guard or the recorder."""
        toggle = "record/keep" if self._episode else "record/start"
        service = {"record": toggle, "discard": "record/discard"}.get(order.verb, order.verb)
        if order.verb == "stop":
            self._teleoperator.release("Stopped.")
        if service in self._asks:
            self.ask(self._asks[service])

    def poll(self, now: float) -> float:
        """Publish the action if it is time."""
        teleoperator = self._teleoperator
        self.take_messages()  # it may be this thread that stood still
        teleoperator.watch(now)
        if now >= self._action_due or self._drove != teleoperator.driving:
            self._action_due, self._drove = now + 1 / self._rig.rate, teleoperator.driving
            action = Action(header=self._step.header, values=teleoperator.action().tolist())
            action.trusted, action.stop = teleoperator.present, not teleoperator.driving
            action.guard_clock = self._guard.clock
            self._actions.publish(action)
        if now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            for follower in self._followers:
                follower.refresh()
        return min(super().poll(now), self._action_due)

    def view(self) -> dict[str, Any]:
        """The state of the guard, the recorder and each camera."""
        now = time.monotonic()
        return {
            "mode": "teleop",
            "hand": self._hand,
            "driving": self._teleoperator.driving,
            "reason": self._teleoperator.reason,
            "guard": self._guard.state if now - self._guard_at < GUARD_SILENCE else "silent",
            "episode": self._episode,
            "cameras": [
                {"name": name, "live": now - at < STALE_PICTURE}
                for name, at in self._shown_at.items()
            ],
        }


if __name__ == "__main__":
    run(lambda: [TeleopNode()])
