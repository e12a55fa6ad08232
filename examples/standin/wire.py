"""What the stand-in's processes share: topics, the private state, and how they start and end."""

import dataclasses
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from world import Truth

ARM_TOPIC = "/arm_controller/joint_trajectory"
GRIPPER_TOPIC = "/gripper_controller/commands"
TRUTH_TOPIC = "/standin/truth"  # text, so that no tool mistakes it for a numeric sensor
RESET_TOPIC = "/standin/reset"
DEAF = 0.25  # seconds after a reset without commands: a late one would undo it


def pack(truth: Truth) -> String:
    return String(data=json.dumps(dataclasses.asdict(truth)))


def unpack(message: String) -> Truth:
    return Truth(**json.loads(message.data))


@contextmanager
def running(name: str) -> Iterator[Node]:
    """A node with stock settings. Ctrl-C and SIGTERM leave the block while it can still talk."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _interrupt)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, namespace="standin")
    try:
        with suppress(KeyboardInterrupt):
            yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def _interrupt(*_: object) -> None:
    # Ctrl-C reaches a camera twice, from the terminal and from the robot.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
