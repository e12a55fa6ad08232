"""The perception node: sensor topics in, `latent` out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mm_msgs.msg import GuardState, Latent, WorldStep
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.time import Time

from mm_perception import health
from mm_perception.align import Lockstep, Realtime
from mm_perception.errors import InvalidReadingError
from mm_perception.limits import Limits
from mm_perception.nodes.stack_node import (
    ERROR,
    EVERY,
    NEWEST,
    OK,
    WARN,
    Report,
    StackNode,
    message_type,
    nanoseconds,
)
from mm_perception.perception import Perception


class PerceptionNode(StackNode):
    """Hands each latent to `on_latent` before publishing it, which saves control a hop."""

    def __init__(self, on_latent: Callable[[Latent], None]) -> None:
        super().__init__("perception")
        provider = self.setting("provider", "auto", "auto, cpu or cuda")
        self._perception = Perception(self.session.bundle(), provider)
        rig = self._rig = self._perception.rig
        self._schedule = (Lockstep if self.lockstep else Realtime)(rig, time.monotonic())
        self._on_latent, self._limits = on_latent, Limits(rig)
        self._guard, self._sent = GuardState(), self._limits.rest
        self._ticks, self._stamp, self._trusted = 0, 0, False
        self._latents = self.create_publisher(Latent, "latent", NEWEST)
        self.create_subscription(GuardState, "guard_state", self._hear_guard, NEWEST)
        self.create_subscription(WorldStep, "world_step", self._hear_world, EVERY)
        for name, sensor in rig.sensors.items():
            self.create_subscription(
                message_type(sensor.MESSAGE),
                rig.topic(name),
                partial(self._hear_sensor, name),
                NEWEST,
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )

    def _hear_guard(self, guard: GuardState) -> None:
        if guard.armed_at != self._guard.armed_at:
            self._perception.forget()
        self._guard = guard
        if self._limits.fits(sent := np.asarray(guard.sent)):
            self._sent = sent

    def _hear_world(self, step: WorldStep) -> None:
        if step.step == 0:
            self._perception.forget()
        if not step.ended:
            self._stamp = nanoseconds(step.header.stamp)
            self._schedule.announce(self._stamp, time.monotonic())

    def _hear_sensor(self, name: str, message: Any) -> None:
        now, stamp = time.monotonic(), nanoseconds(message.header.stamp)
        if not self._schedule.arrive(name, stamp, now):
            return
        try:
            self._perception.take(name, self._rig.sensors[name].decode(message), now)
        except InvalidReadingError as error:
            self._perception.reject(name, str(error), now)

    def poll(self, now: float) -> float:
        """Tick if it is time."""
        if now >= self._schedule.due():
            for name in self._schedule.tick(now):
                self._perception.lose(name, "no fresh reading", now)
            percept = self._perception.fuse(self._sent)
            latent = Latent(
                used=percept.used, trusted=percept.trusted, guard_clock=self._guard.clock
            )
            latent.header.stamp = Time(nanoseconds=self._stamp).to_msg()
            if percept.latent is not None:
                latent.values.frombytes(percept.latent.tobytes())
            self._on_latent(latent)
            self._latents.publish(latent)
            self._ticks, self._trusted = self._ticks + 1, percept.trusted
        return self._schedule.due()

    def reports(self) -> list[Report]:
        """The node, then each sensor. A lost sensor is an error only if the rest cannot do."""
        message = "trusted" if self._trusted else "the healthy sensors are not a trusted set"
        values = {"ticks": self._ticks, "provider": self._perception.provider}
        reports = [Report("perception", OK if self._trusted else ERROR, message, values)]
        for name, its in self._perception.health.items():
            level = OK if its.state == health.OK else WARN if self._trusted else ERROR
            message = f"{its.state}: {its.reason}" if its.reason else its.state
            values = {"sensor": name, "state": its.state, "reason": its.reason}
            reports.append(Report(f"sensors/{name}", level, message, values))
        return reports
