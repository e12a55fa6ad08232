"""The perception node: sensor topics in, `latent` out."""

import math
import time
from functools import partial
from typing import Any, Protocol

import numpy as np
from mm_msgs.msg import GuardState, Latent, WorldStep
from rclpy.time import Time

from mm_perception import health
from mm_perception.align import Lockstep, Realtime, Schedule
from mm_perception.intake import Intake
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.sources import Tap
from mm_perception.nodes.stack_node import (
    ERROR,
    EVERY,
    NEWEST,
    OK,
    WARN,
    Report,
    StackNode,
    nanoseconds,
    run,
)
from mm_perception.perception import Perception

WRONG_STAMP = 1.0  # seconds
DEPTHS = {"microphone": 50, "joints": 10}  # their readings are joined from several messages


class Listener(Protocol):
    """The control node. It is called directly, which saves a hop."""

    def act(self, latent: Latent) -> None: ...
    def forget(self) -> None: ...


class PerceptionNode(StackNode):
    """Ages readings by the steady clock, or by `/clock` when that is someone else's simulator's."""

    BY_EVENTS = True

    def __init__(self, listener: Listener | None = None) -> None:
        super().__init__("perception")
        provider = self.setting("provider", "auto", "auto, cpu or cuda")
        self._perception = Perception(self.session.bundle(), provider)
        rig = self._rig = self._perception.rig
        use_sim_time = self.get_parameter("use_sim_time").value
        self._by_steps = bool(rig.world) and (self.lockstep or use_sim_time)
        self._by_ros_time = use_sim_time and not rig.world
        foreign = [name for name, s in rig.sensors.items() if not (rig.world or s.has_driver)]
        self._taps = {name: Tap(self, rig, name) for name in foreign}
        self._listener, self._guard = listener, GuardState()
        self._sent = np.zeros(rig.action_size)
        self._ticks, self._trusted, self._step, self._refresh_due = 0, False, 0, 0.0
        self._stamps: dict[str, int] = {}
        self._messages = dict.fromkeys(rig.sensors, 0)
        self._outdated, self._outdated_until = set[str](), 0.0
        self._time = math.inf
        self._now()
        self._latents = self.create_publisher(Latent, "latent", NEWEST)
        self.create_subscription(GuardState, "guard_state", self._hear_guard, NEWEST)
        if rig.world:
            self.create_subscription(WorldStep, "world_step", self._hear_world, EVERY)
        self._followers = {}
        for name, sensor in rig.sensors.items():
            hear, depth = partial(self._hear_sensor, name), DEPTHS.get(sensor.kind, 1)
            follower = Follower(self, rig.topic(name), hear, reads=sensor.reads, depth=depth)
            if name not in foreign:
                follower.follow(sensor.TYPES[0], reliable=name not in rig.teammates)
            self._followers[name] = follower

    def _now(self) -> float:
        now = self.get_clock().now().nanoseconds / 1e9 if self._by_ros_time else time.monotonic()
        if now < self._time:  # the start, or a simulator or bag that has begun again
            self._intake = Intake(self._rig, self.schedule(now), self._perception, self._taps)
            self._perception.reset()
        self._time = now
        return now

    def schedule(self, now: float) -> Schedule:
        """A new one."""
        return (Lockstep if self._by_steps else Realtime)(self._rig, now)

    def withheld(self) -> dict[str, str]:
        """Sensors to leave out of this tick even if they were heard, and why."""
        return {}

    def _forget(self) -> None:
        self._perception.forget()
        if self._listener:
            self._listener.forget()

    def _hear_guard(self, guard: GuardState) -> None:
        if guard.armed_at != self._guard.armed_at:
            self._forget()
        self._guard = guard
        if len(guard.sent) == len(self._sent):
            self._sent = np.where(np.isfinite(guard.sent), guard.sent, self._sent)

    def _hear_world(self, step: WorldStep) -> None:
        if step.step == 0 or step.ended:
            self._forget()
        if step.ended:
            # A tick on some readings of each episode would look like sensors that disagree.
            self._outdated = {
                name for name, its in self._perception.health.items() if its.state == health.OK
            }.difference(self._rig.teammates)
            self._outdated_until = time.monotonic() + 2 / self._rig.rate
        else:
            self._step, now = nanoseconds(step.header.stamp), self._now()
            self._intake.schedule.announce(self._step, now)

    def _hear_sensor(self, name: str, message: Any) -> None:
        now = self._now()
        self._messages[name] += 1
        self._outdated.discard(name)
        if hasattr(message, "header"):
            self._stamps[name] = nanoseconds(message.header.stamp)
        self._intake.arrive(name, message, now, self._stamps.get(name, 0))

    def poll(self, now: float) -> float:
        """Tick if it is time."""
        if self._outdated and now < self._outdated_until:
            return self._outdated_until
        if (ours := self._now()) >= self._intake.schedule.due():
            self._tick(ours)
        elif now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            for follower in self._followers.values():
                follower.refresh()
        return self._refresh_due if self._by_ros_time else self._intake.schedule.due()

    def _tick(self, now: float) -> None:
        self._intake.tick(now, self._why_silent)
        for name, reason in self.withheld().items():
            self._perception.lose(name, reason, now)
        percept = self._perception.fuse(self._sent)
        latent = Latent(used=percept.used, trusted=percept.trusted, guard_clock=self._guard.clock)
        stamp = Time(nanoseconds=self._step) if self._rig.world else self.get_clock().now()
        latent.header.stamp = stamp.to_msg()
        if percept.latent is not None:
            latent.values.frombytes(percept.latent.tobytes())
        if self._listener:
            self._listener.act(latent)
        self._latents.publish(latent)
        self._ticks, self._trusted = self._ticks + 1, percept.trusted

    def _why_silent(self, name: str) -> str:
        return (
            self._followers[name].trouble or f"the publisher on {self._rig.topic(name)} is silent"
        )

    def _stamp_warning(self, name: str) -> str:
        if name not in self._taps or name not in self._stamps:
            return ""
        if not self._stamps[name]:
            return "its stamps are zero; time of arrival is used"
        offset = (self._stamps[name] - self.get_clock().now().nanoseconds) / 1e9
        if abs(offset) < WRONG_STAMP + self._rig.max_age(name):
            return ""
        return f"its stamps are {offset:+.0f} s off; time of arrival is used"

    def reports(self) -> list[Report]:
        """The node, then each sensor. A lost sensor is an error only if the rest cannot do."""
        message = "trusted" if self._trusted else "the healthy sensors are not a trusted set"
        values: dict[str, object] = {"ticks": self._ticks, "provider": self._perception.provider}
        reports = [Report("perception", OK if self._trusted else ERROR, message, values)]
        for name, its in self._perception.health.items():
            healthy = its.state == health.OK
            reason = self._stamp_warning(name) if healthy else its.reason
            level = OK if healthy and not reason else WARN if healthy or self._trusted else ERROR
            values = {"sensor": name, "state": its.state, "reason": reason}
            values |= {"messages": self._messages[name], "stamp": self._stamps.get(name, 0)}
            message = f"{its.state}: {reason}" if reason else its.state
            reports.append(Report(f"sensors/{name}", level, message, values))
        return reports


if __name__ == "__main__":  # for a rig with no actions
    run(lambda: [PerceptionNode()])
