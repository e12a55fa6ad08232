"""Run the stand-in robot and both its cameras in real time, until Ctrl-C or SIGTERM."""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import wire
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String, UInt32
from trajectory_msgs.msg import JointTrajectory
from world import ARM, World

RATE = 50
NAMES = ["lift", "finger", "shoulder", "elbow"]  # not the controller's order, as on real robots
PLACES = [(*ARM, "finger").index(name) for name in NAMES]
NOISE = np.array([5e-5, 5e-5, 3e-4, 3e-4])
LONGEST_STALL = 0.5  # seconds of physics that are made up for after this process was held up


class Robot:
    """The world behind the topics that ros2_control would give it."""

    def __init__(self, node: Node) -> None:
        self._node, self._world, self._rng = node, World(), np.random.default_rng()
        self._epoch = self._deaf_until = time.monotonic()
        self._joints = node.create_publisher(JointState, "/joint_states", 10)
        self._truth = node.create_publisher(String, wire.TRUTH_TOPIC, 1)
        node.create_subscription(JointTrajectory, wire.ARM_TOPIC, self._follow, 10)
        node.create_subscription(Float64MultiArray, wire.GRIPPER_TOPIC, self._grip, 10)
        node.create_subscription(UInt32, wire.RESET_TOPIC, self._reset, 10)
        node.create_timer(1 / RATE, self._publish)

    def _catch_up(self) -> None:
        behind = time.monotonic() - self._epoch - self._world.data.time
        self._epoch += max(behind - LONGEST_STALL, 0)
        self._world.advance(min(behind, LONGEST_STALL))

    def _publish(self) -> None:
        self._catch_up()
        truth = self._world.truth()
        positions = np.array(truth.qpos)[PLACES] + self._rng.normal(0, NOISE)
        message = JointState(name=NAMES, position=positions.tolist(), velocity=[math.nan] * 4)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._joints.publish(message)
        self._truth.publish(wire.pack(truth))

    def _follow(self, message: JointTrajectory) -> None:
        start = Time.from_msg(message.header.stamp).nanoseconds
        delay = (start - self._node.get_clock().now().nanoseconds) / 1e9 if start else 0.0
        points = [
            (Duration.from_msg(point.time_from_start).nanoseconds / 1e9, point.positions)
            for point in message.points
        ]
        self._obey(wire.ARM_TOPIC, lambda: self._world.follow(message.joint_names, points, delay))

    def _grip(self, message: Float64MultiArray) -> None:
        self._obey(wire.GRIPPER_TOPIC, lambda: self._world.grip(message.data))

    def _obey(self, topic: str, command: Callable[[], None]) -> None:
        if time.monotonic() < self._deaf_until:
            return
        self._catch_up()
        try:
            command()
        except ValueError as error:
            self._node.get_logger().error(f"Refused on {topic}: {error}.", throttle_duration_sec=1)

    def _reset(self, message: UInt32) -> None:
        self._world.reset(message.data)
        self._deaf_until = time.monotonic() + wire.DEAF


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    script = Path(__file__).with_name("camera.py")
    cameras: dict[str, subprocess.Popen] = {}
    with wire.running("robot") as node:
        try:
            print(f"robot: pid {os.getpid()}")
            for name in "front", "side":
                cameras[name] = subprocess.Popen([sys.executable, script, name])
                print(f"{name}: pid {cameras[name].pid}")
            Robot(node)
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while True:
                executor.spin_once()
                for name in [name for name, child in cameras.items() if child.poll() is not None]:
                    del cameras[name]
                    print(f"{name} has ended. To start it again: python {script} {name}")
        finally:
            for child in cameras.values():
                child.terminate()
            for child in cameras.values():
                try:
                    child.wait(5)
                except subprocess.TimeoutExpired:
                    child.kill()


if __name__ == "__main__":
    main()
