"""The hand that resets the scene and presses the buttons, for `demonstrate.py` and `score.py`."""

import argparse
import time
from collections.abc import Callable

import wire
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String, UInt32
from std_srvs.srv import Trigger
from world import Truth

TIMEOUT = 20.0  # seconds for another process to appear or answer
NO_ROBOT = "The robot does not answer. Start robot.py, with the same ROS_DOMAIN_ID."


def arguments(description: str | None, episodes: int, seed: int) -> argparse.ArgumentParser:
    """The options that both scripts take."""

    def natural(text: str) -> int:
        if not 0 <= int(text) < 2**31:
            raise ValueError(text)
        return int(text)

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--episodes", type=natural, default=episodes, help="how many")
    parser.add_argument("--seed", type=natural, default=seed, help="of the first scene")
    parser.add_argument("--settle", type=float, default=0.4, help="seconds to wait after a reset")
    return parser


class Bench:
    """Exits with a message if the robot or a service is not there."""

    def __init__(self, node: Node) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._clients: dict[str, Client] = {}
        self._heard: tuple[float, Truth] | None = None
        node.create_subscription(String, wire.TRUTH_TOPIC, self._hear, 1)
        self._reset = node.create_publisher(UInt32, wire.RESET_TOPIC, 1)
        self.require(lambda: self._heard and self._reset.get_subscription_count(), NO_ROBOT)

    def _hear(self, message: String) -> None:
        self._heard = time.monotonic(), wire.unpack(message)

    @property
    def truth(self) -> Truth:
        if not self._heard or time.monotonic() - self._heard[0] > TIMEOUT:
            raise SystemExit(NO_ROBOT)
        return self._heard[1]

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Listen for so long, or until the condition holds. Says whether it does."""
        deadline = time.monotonic() + seconds
        while not until():
            left = deadline - time.monotonic()
            self._executor.spin_once(min(max(left, 0), 0.1))
            if left <= 0:
                return bool(until())
        return True

    def require(self, condition: Callable[[], object], otherwise: str) -> None:
        if not self.wait(TIMEOUT, condition):
            raise SystemExit(otherwise)

    def reset(self, seed: int, settle: float) -> None:
        """Set up this seed's scene, and give the cameras time to show it."""
        before = self.truth.resets
        self._reset.publish(UInt32(data=seed))
        self.require(lambda: self.truth.resets != before, NO_ROBOT)
        self.wait(max(settle, wire.DEAF))

    def call(self, service: str) -> Trigger.Response:
        if service not in self._clients:
            self._clients[service] = self._node.create_client(Trigger, service)
        client = self._clients[service]
        self.require(client.service_is_ready, f"Nothing offers {service}. Start it first.")
        future = client.call_async(Trigger.Request())
        self.require(future.done, f"{service} does not answer. See whether its node still runs.")
        return future.result()

    def insist(self, service: str) -> None:
        """Call a service whose refusal ends the run."""
        if not (response := self.call(service)).success:
            raise SystemExit(f"{service} refused: {response.message}")
