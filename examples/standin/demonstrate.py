"""Teleoperate the stand-in as a person would, and have `mm record` keep the tries that succeed.

This script is told where the block is. It moves the robot only through the public topics.
"""

import time

import wire
from bench import NO_ROBOT, Bench, arguments
from person import PATIENCE, RATE, Person, is_done
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from world import ARM

MOST_FAILURES = 5  # in a row


class Teleoperator:
    def __init__(self, node: Node, bench: Bench) -> None:
        self._bench = bench
        self._arm = node.create_publisher(JointTrajectory, wire.ARM_TOPIC, 10)
        self._gripper = node.create_publisher(Float64MultiArray, wire.GRIPPER_TOPIC, 10)
        for publisher in self._arm, self._gripper:
            bench.require(publisher.get_subscription_count, NO_ROBOT)

    def attempt(self, seed: int) -> bool:
        """Try once to lift the block."""
        person, due = Person(seed, self._bench.truth), time.monotonic()
        period = Duration(seconds=1 / RATE).to_msg()
        for _ in range(round(PATIENCE * RATE)):
            joints, finger = person.command(self._bench.truth)
            point = JointTrajectoryPoint(positions=joints, time_from_start=period)
            self._arm.publish(JointTrajectory(joint_names=list(ARM), points=[point]))
            self._gripper.publish(Float64MultiArray(data=[finger]))
            due = max(due + 1 / RATE, time.monotonic())
            self._bench.wait(due - time.monotonic())
            if is_done(self._bench.truth):
                return True
        return False


def main() -> None:
    parser = arguments(__doc__, episodes=50, seed=0)
    parser.add_argument("--no-record", action="store_true", help="call no recorder")
    options = parser.parse_args()
    with wire.running("demonstrator") as node:
        bench = Bench(node)
        teleoperator = Teleoperator(node, bench)
        seed, kept, failures = options.seed, 0, 0
        while kept < options.episodes:
            bench.reset(seed, options.settle)
            if not options.no_record:
                bench.insist("/mm/record/start")
            began, success = time.monotonic(), False
            try:
                success = teleoperator.attempt(seed)
                took = time.monotonic() - began
            finally:
                if not options.no_record:
                    bench.insist("/mm/record/keep" if success else "/mm/record/discard")
            kept, failures = kept + success, 0 if success else failures + 1
            outcome = "lifted" if success else "failed"
            print(f"seed {seed}: {outcome} in {took:.1f} s ({kept} of {options.episodes})")
            if failures == MOST_FAILURES:
                raise SystemExit(f"{failures} tries failed in a row. Stop all else that moves it.")
            seed += 1


if __name__ == "__main__":
    main()
