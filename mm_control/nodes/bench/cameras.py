"""Plays a scene's readings, and times the command that each tick of them brings.

Its arguments are the scene's folder, how many times to enlarge the pictures, and the seconds to
measure for. It prints a line as it begins to measure, and then one with the result.
"""

import array
import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

from mm_control.bench.scene import Scene

PATIENCE, WARM_UP, STRAGGLERS = 60.0, 1.0, 0.5  # seconds
SAME = 1e-4


class Cameras(Node):
    """A command answers the tick whose known result it is, so no side can skip work."""

    def __init__(self, scene: Scene, scale: int) -> None:
        rig = scene.rig()
        super().__init__("cameras", namespace=scene.namespace, start_parameter_services=False)
        self._commands, self.period = np.load(scene.folder / "commands.npy"), 1 / rig.rate
        self._outputs = [
            self.create_publisher(JointState if name == "hand" else Image, name, 10)
            for name in rig.sensors
        ]
        joints = rig.sensors["hand"].model_dump()["names"]
        self._messages = [[_message(x, scale, joints) for x in t.values()] for t in scene.ticks()]
        self.create_subscription(Twist, "command", self._hear, 10)
        self._arm = self.create_client(Trigger, "arm")
        self._sent: dict[int, float] = {}
        self.answered: list[tuple[float, float]] = []  # when each was sent, and how long it took

    def send(self, number: int) -> None:
        """One tick's readings, which share a stamp."""
        tick, stamp = number % len(self._messages), self.get_clock().now().to_msg()
        if not (self.answered or number % 10) and self._arm.service_is_ready():
            self._arm.call_async(Trigger.Request())
        self._sent[tick] = time.monotonic()
        for output, message in zip(self._outputs, self._messages[tick], strict=True):
            message.header.stamp = stamp
            output.publish(message)

    def _hear(self, twist: Twist) -> None:
        now, values = time.monotonic(), (twist.linear.x, twist.linear.y, twist.linear.z)
        apart = np.abs(self._commands - values).max(1)
        if apart.min() < SAME and (sent := self._sent.pop(int(apart.argmin()), None)):
            self.answered.append((sent, now - sent))


def _message(reading: np.ndarray, scale: int, joints: tuple[str, ...]) -> Any:
    if reading.ndim == 1:
        return JointState(name=joints, position=reading.tolist())
    picture = reading.repeat(scale, 0).repeat(scale, 1)
    (height, width, _), data = picture.shape, array.array("B", picture.tobytes())
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def main(folder: str, scale: str, seconds: str) -> None:
    """See the module's docstring."""
    words = ["--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=words, signal_handler_options=SignalHandlerOptions.NO)
    node, executor = Cameras(Scene(Path(folder)), int(scale)), SingleThreadedExecutor()
    executor.add_node(node)
    numbers, due = itertools.count(), time.monotonic()

    def play(duration: float) -> int:
        nonlocal due
        for _ in range(count := max(round(duration / node.period), 1)):
            node.send(next(numbers))
            due = max(due + node.period, time.monotonic())
            while (left := due - time.monotonic()) > 0:
                executor.spin_once(left)
        return count

    given_up = due + PATIENCE
    while not node.answered and due < given_up:
        play(node.period)
    if node.answered:
        play(WARM_UP)
        print(flush=True)
        began, count = time.monotonic(), play(float(seconds))
        last = time.monotonic() - 1.5 * node.period
        while node.answered[-1][0] < last and time.monotonic() < last + STRAGGLERS:
            executor.spin_once(node.period)
        times = [took for sent, took in node.answered if sent >= began]
        print(json.dumps([times, count - len(times)]), flush=True)
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
