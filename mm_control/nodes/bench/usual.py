"""The baseline's three nodes, as the tutorials would have them: stock QoS, `rclpy.spin`, and torch.

Its arguments are a scene's folder, and `perception`, `control` or `limiter`.
"""

import array
import sys
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float32MultiArray

from mm_control.bench.scene import Scene

DEPTH = 10


def perception(node: Node, scene: Scene) -> None:
    """Waits for a message of each sensor with the same stamp, as message_filters does."""
    import cv2

    rig, model = scene.rig(), scene.eager("f2c", "small")
    latents = node.create_publisher(Float32MultiArray, "latent", DEPTH)
    waiting: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)

    def reading(name: str, message: Any) -> np.ndarray:
        if name == "hand":
            return np.array(message.position, np.float32)
        picture = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
        return cv2.resize(picture, rig.sensors[name].shape[1::-1], interpolation=cv2.INTER_AREA)

    def hear(name: str, message: Any) -> None:
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        waiting[stamp][name] = message
        if len(waiting[stamp]) == len(rig.sensors):
            latent = model.fuse({name: reading(name, its) for name, its in waiting[stamp].items()})
            latents.publish(Float32MultiArray(data=array.array("f", latent.tobytes())))
            for old in [old for old in waiting if old <= stamp]:
                del waiting[old]
        elif len(waiting) > DEPTH:
            del waiting[min(waiting)]

    for name in rig.sensors:
        kind = JointState if name == "hand" else Image
        node.create_subscription(kind, name, partial(hear, name), DEPTH)


def control(node: Node, scene: Scene) -> None:
    """Runs the policy."""
    model, actions = scene.eager("f2c", "small"), node.create_publisher(Twist, "action", DEPTH)

    def hear(latent: Float32MultiArray) -> None:
        action = Twist()
        action.linear.x, action.linear.y, action.linear.z = model.act(
            np.frombuffer(latent.data, np.float32)
        ).tolist()
        actions.publish(action)

    node.create_subscription(Float32MultiArray, "latent", hear, DEPTH)


def limiter(node: Node, scene: Scene) -> None:
    """Clips the action."""
    most = scene.rig().actions["arm"].high[0]
    commands = node.create_publisher(Twist, "command", DEPTH)

    def hear(action: Twist) -> None:
        for axis in "xyz":
            setattr(action.linear, axis, min(max(getattr(action.linear, axis), -most), most))
        commands.publish(action)

    node.create_subscription(Twist, "action", hear, DEPTH)


def main(folder: str, name: str) -> None:
    """Be one of them, until a signal comes."""
    scene = Scene(Path(folder))
    rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
    node = Node(name, namespace=scene.namespace)
    {"perception": perception, "control": control, "limiter": limiter}[name](node, scene)
    errors = rclpy.impl.implementation_singleton.rclpy_implementation.RCLError
    with suppress(ExternalShutdownException, KeyboardInterrupt, errors):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
