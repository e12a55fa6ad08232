"""Run one of the stand-in's cameras. It ends by itself once the robot has gone."""

import argparse
import array
import itertools
import time
from contextlib import closing

import wire
from picture import ENCODINGS, HEIGHT, WIDTH, Camera
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import String

RATES = {"front": 15.0, "side": 14.7}  # unequal, so that they drift through every phase
ORPHANED = 10.0  # seconds without the robot


def stream(node: Node, name: str, camera: Camera) -> None:
    """Publish frames. The last three digits of each stamp count those that were sent."""
    heard: list[String] = []
    node.create_subscription(String, wire.TRUTH_TOPIC, heard.append, 1)
    publisher = node.create_publisher(Image, f"/{name}/image_raw", 10)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not heard:
        executor.spin_once(0.2)
    message = Image(height=HEIGHT, width=WIDTH, encoding=camera.encoding)
    message.header.frame_id = f"{name}_optical"
    period = 1 / RATES[name]
    due = last_heard = time.monotonic()
    for sent in itertools.count():
        due += period
        time.sleep(max(due - time.monotonic(), 0))
        due += max((time.monotonic() - due) // period, 0) * period  # no burst after a stall
        executor.spin_once(0)
        if heard:
            truth, last_heard = wire.unpack(heard[-1]), due
            heard.clear()
        elif due - last_heard > ORPHANED:
            return
        stamp = round((due + time.time() - time.monotonic()) * 1e6) * 1000 + sent % 1000
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
        frame = camera.capture(truth.qpos)
        message.step, message.data = frame.strides[0], array.array("B", frame.tobytes())
        publisher.publish(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=ENCODINGS)
    name = parser.parse_args().name
    with wire.running(f"{name}_camera") as node, closing(Camera(name)) as camera:
        stream(node, name, camera)


if __name__ == "__main__":
    main()
