"""A team robot's perception node: it also shares its observation on `shared`, over its link."""

from typing import Any

import numpy as np
from mm_msgs.msg import Vector, WorldStep
from rclpy.qos import QoSProfile, ReliabilityPolicy

from mm_perception import communication
from mm_perception.align import Meeting, Schedule
from mm_perception.nodes.perception import Listener, PerceptionNode
from mm_perception.nodes.sources import Tap
from mm_perception.nodes.stack_node import Report

UNREPEATED = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.BEST_EFFORT
)  # a resend would be late
DRAWN_AHEAD = 32  # steps


class TeamPerceptionNode(PerceptionNode):
    """`sensors/ROBOT/fault` cuts its link both ways, or spoils what it sends."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        (self._own,), self._names = self._rig.required, list(self._rig.sensors)
        self._link = Tap(self, self._rig, self._own, f"{self._own}'s link")
        self._shared = self.create_publisher(Vector, "shared", UNREPEATED)
        self._seed, self._count, self._arrives = -1, 0, np.zeros(0, bool)

    def schedule(self, now: float) -> Schedule:
        """It waits a little for its teammates."""
        return Meeting(self._rig, now, lockstep=self.lockstep)

    def withheld(self) -> dict[str, str]:
        """The teammates that a cut link, or the rig's `communication`, keeps from this tick."""
        if self._link.unplugged:
            return dict.fromkeys(self._rig.teammates, "this robot's link is cut")
        if self._count >= len(self._arrives):
            steps, links = 2 * self._count + DRAWN_AHEAD, self._rig.links
            drawn = communication.heard(links, len(self._names), max(self._seed, 0), steps)
            self._arrives = drawn[:, self._names.index(self._own)]
        lost = np.flatnonzero(~self._arrives[self._count])
        return {self._names[index]: "its message was lost" for index in lost}

    def _hear_world(self, step: WorldStep) -> None:
        if step.seed != self._seed:
            self._seed, self._arrives = step.seed, self._arrives[:0]
        self._count = min(step.step, communication.LONGEST)
        super()._hear_world(step)

    def _hear_sensor(self, name: str, message: Any) -> None:
        if (
            name == self._own
            and (told := self._link(np.array(message.data), self._now())) is not None
        ):
            self._shared.publish(Vector(header=message.header, data=told.tolist()))
        super()._hear_sensor(name, message)

    def reports(self) -> list[Report]:
        """With the link's state."""
        reports = super().reports()
        reports[0].values["link"] = "cut" if self._link.unplugged else "whole"
        return reports
