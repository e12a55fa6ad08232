"""A robot and its computer on two networks with different clocks. Prints what the guard did."""

import json
import os
from contextlib import ExitStack

import networks

from mm_control.nodes.client import Client

PATIENCE = 60


def main():
    robot, computer = networks.Machine(), networks.Machine(other=True)
    cable = networks.Cable(robot, computer)
    os.environ["ROS_STATIC_PEERS"] = ";".join(robot.peers)
    with ExitStack() as stack:
        stack.enter_context(robot.running("bundle:=pendulum", "role:=robot"))
        stack.enter_context(computer.running("bundle:=pendulum", "role:=compute", "console:=0"))
        client = stack.enter_context(Client())
        commands = client.listen("command", "mm_msgs/msg/Command")
        states = client.listen("guard_state", "mm_msgs/msg/GuardState")

        def moves():
            commands.clear()
            return client.wait(PATIENCE, lambda: sum(not its.stop for _, its in commands) > 10)

        def stops():
            """Whether it comes to send only the stop, for a second; and why."""
            client.wait(PATIENCE, lambda: commands and commands[-1][1].stop)
            client.wait(0.5)
            commands.clear()
            client.wait(1)
            only = all(its.stop and not any(its.values) for _, its in commands)
            return [bool(commands) and only, states[-1][1].reason]

        found = {"sound": moves()}
        cable.loss, cable.delay = 0.05, 0.01
        found["lossy"] = moves()
        cable.loss, cable.delay = 0, 0.2
        found["late"] = stops()
        cable.delay = 0
        found["prompt again"] = moves()
        cable.loss = 1
        found["cut"] = stops()
        cable.loss = 0
        found["mended"] = moves()
    print(json.dumps(found))


if __name__ == "__main__":
    networks.isolate()
    main()
