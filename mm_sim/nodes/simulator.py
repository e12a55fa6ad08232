"""The simulator node: `command` in, sensor topics out."""

import math
import time
from dataclasses import asdict
from functools import partial

import numpy as np
from mm_msgs.msg import Command, WorldStep
from rclpy.duration import Duration
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

import mm_sim
from mm_perception.nodes.sources import Source
from mm_perception.nodes.stack_node import (
    EVERY,
    NEWEST,
    OK,
    Report,
    StackNode,
    nanoseconds,
    run,
)
from mm_perception.session import FINISHED
from mm_sim.simulation import Simulation, Tally


class SimulatorNode(StackNode):
    """After a kill it begins its episode again, with the same sensors unplugged."""

    def __init__(self) -> None:
        super().__init__("simulator")
        rig = self._rig = self.session.rig()
        seed = self.setting("seed", 0, "The first episode's seed")
        self._episodes = self.setting("episodes", 0, "Stop after so many; 0 for never")
        slowdown = self.setting("slowdown", 0.0, "For a teleoperator; 0 for a policy")
        self._sources = {name: Source(self, rig, name) for name in rig.sensors}
        self._steps = self.create_publisher(WorldStep, "world_step", EVERY)
        for robot, topic in enumerate([f"{name}/command" for name in rig.robots] or ["command"]):
            self.create_subscription(Command, topic, partial(self._hear_command, robot), NEWEST)
        use_sim_time = self.get_parameter("use_sim_time").value
        self._clock_out = self.create_publisher(Clock, "/clock", NEWEST) if use_sim_time else None

        world, tally = mm_sim.make_world(rig), Tally(**self.session.recall("simulator"))
        self._simulation = Simulation(world, seed, tally, lockstep=self.lockstep, slowdown=slowdown)
        self._stamp = time.time_ns()
        self._cameras = {
            name: (
                self.create_publisher(CameraInfo, f"sensors/{name}/camera_info", NEWEST),
                _camera_info(sensor.shape, angle),
            )
            for name, sensor in rig.sensors.items()
            if (angle := world.field_of_view(name))
        }

    def _hear_command(self, robot: int, command: Command) -> None:
        stamp = nanoseconds(command.header.stamp)
        self._simulation.command(
            np.asarray(command.values), stamp, time.monotonic(), stop=command.stop, robot=robot
        )

    def poll(self, now: float) -> float:
        """Step and publish if it is time."""
        simulation = self._simulation
        if 0 < self._episodes <= simulation.tally.episodes:
            self.exit_code = FINISHED
        elif now >= simulation.due:
            simulation.world.plugged = [n for n, s in self._sources.items() if s.plugged]
            simulation.advance(now)
            if simulation.ended:
                self._announce()
                self.session.remember("simulator", **asdict(simulation.tally))
                simulation.begin_episode()
            self._announce()
            self._publish_readings(now)
        return simulation.due

    def _announce(self) -> None:
        simulation = self._simulation
        if not self._clock_out:
            self._stamp = max(time.time_ns(), self._stamp + 1)
        elif not simulation.ended:
            self._stamp += round(1e9 / self._rig.rate)
            self._clock_out.publish(Clock(clock=self._header().stamp))
        simulation.sent(self._stamp)
        self._steps.publish(
            WorldStep(
                header=self._header(),
                seed=simulation.seed,
                step=simulation.step,
                applied=simulation.applied.tolist(),
                ended=simulation.ended,
                success=simulation.success,
            )
        )

    def _publish_readings(self, now: float) -> None:
        for name, reading in self._simulation.readings.items():
            camera = self._cameras.get(name)
            header = self._header(f"{name}_optical" if camera else name)
            self._sources[name].publish(reading, header, now)
            if camera and camera[0].get_subscription_count():
                camera[1].header = header
                camera[0].publish(camera[1])

    def _header(self, frame: str = "") -> Header:
        return Header(stamp=Time(nanoseconds=self._stamp).to_msg(), frame_id=frame)

    def reports(self) -> list[Report]:
        """The tally."""
        tally = self._simulation.tally
        return [Report("simulator", OK, f"{tally.episodes} episodes have ended", asdict(tally))]

    def finish(self) -> None:
        """Let listeners hear of the last episode."""
        self._steps.wait_for_all_acked(Duration(seconds=0.1))


def _camera_info(shape: tuple[int, ...], angle: float) -> CameraInfo:
    height, width = shape[:2]
    focal, x, y = height / 2 / math.tan(angle / 2), (width - 1) / 2, (height - 1) / 2
    matrix = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    return CameraInfo(
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[matrix, np.zeros(3)].ravel(),
    )


if __name__ == "__main__":
    run(lambda: [SimulatorNode()])
