"""The arm, its controllers and the block, without ROS. Units are metres, radians and seconds."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("MUJOCO_GL", "egl")
os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads cost more than they save here

import mujoco
import numpy as np

SCENE = Path(__file__).with_name("scene.xml")
ARM = ("shoulder", "elbow", "lift")
LINK = 0.3
OPEN = 0.055  # each finger's distance from the middle
BLOCK_HALF = 0.0225
AREA_CENTRE, AREA_HALF = np.array([0.40, 0.0]), np.array([0.07, 0.11])
START, START_HALF = np.array([0.30, 0.0, 0.13]), np.array([0.02, 0.03, 0.015])
LIFTED, HELD_FOR = 0.05, 0.3  # success: the block is this far off the table for this long


def hand_at(joints: Sequence[float]) -> np.ndarray:
    """The point between the fingertips, for joints in the order of `ARM`."""
    shoulder, elbow, lift = joints[:3]
    x = math.cos(shoulder) + math.cos(shoulder + elbow)
    y = math.sin(shoulder) + math.sin(shoulder + elbow)
    return np.array([LINK * x, LINK * y, lift])


def joints_for(hand: np.ndarray) -> list[float]:
    """The inverse of `hand_at`."""
    x, y, z = hand.tolist()
    bend = math.acos(min(math.hypot(x, y) / (2 * LINK), 1.0))
    return [math.atan2(y, x) - bend, 2 * bend, z]


@dataclass(frozen=True)
class Truth:
    """What is really so. It is for the cameras, the demonstrator and the judge alone."""

    resets: int
    qpos: list[float]  # the arm's three joints, two fingers, the block's position and quaternion
    success: bool

    @property
    def hand(self) -> np.ndarray:
        return hand_at(self.qpos)

    @property
    def finger(self) -> float:
        return self.qpos[3]

    @property
    def block(self) -> np.ndarray:
        return np.array(self.qpos[5:8])


class World:
    """The physics. Its clock is `data.time`, which only `advance` moves."""

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(SCENE))
        self.data = mujoco.MjData(self.model)
        self._resets = 0
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Put the arm at a start pose and the block at a new place, at once."""
        rng, now = np.random.default_rng(seed), self.data.time
        mujoco.mj_resetData(self.model, self.data)
        joints = joints_for(START + START_HALF * rng.uniform(-1, 1, 3))
        place = AREA_CENTRE + AREA_HALF * rng.uniform(-1, 1, 2)
        yaw = rng.uniform(0.0, 0.7)  # roughly square to the gripper, which has no wrist
        turn = [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]
        self.data.qpos[:] = [*joints, OPEN, OPEN, *place, BLOCK_HALF, *turn]
        self.data.ctrl[:] = [*joints, OPEN]
        self.data.time = self._last_down = now
        self._times, self._path = np.array([now]), np.array([joints])
        self._resets += 1

    def follow(
        self,
        names: Sequence[str],
        points: Sequence[tuple[float, Sequence[float]]],
        delay: float = 0,
    ) -> None:
        """Replace the trajectory by these (seconds, positions), which begin after `delay`.

        The target moves in straight lines and stays at the last point. No points means stop.
        Raises ValueError, and carries on as before, if a real controller would refuse it.
        """
        now, target = self.data.time, self.data.ctrl[:3].copy()
        times, path = [now, now + max(delay, 0)], [target, target]
        if points and sorted(names) != sorted(ARM):
            raise ValueError(f"it names {list(names)}, and must name each of {list(ARM)} once")
        if np.any(np.diff([seconds for seconds, _ in points]) <= 0):
            raise ValueError("time_from_start must increase from point to point")
        for seconds, positions in points:
            if len(positions) != len(ARM) or not np.isfinite(positions).all():
                raise ValueError("each point needs one finite position for each joint")
            times.append(max(now + delay + seconds, times[-1]))
            path.append(np.array([positions[names.index(joint)] for joint in ARM]))
        self._times, self._path = np.array(times), np.array(path)

    def grip(self, values: Sequence[float]) -> None:
        """Set the finger's target. Its force grows with how far the block keeps it from there."""
        if len(values) != 1 or not math.isfinite(values[0]):
            raise ValueError("it must be one finite position")
        self.data.ctrl[3] = values[0]

    def advance(self, seconds: float) -> None:
        """Run the physics for the nearest whole number of steps."""
        step = self.model.opt.timestep
        times = self.data.time + step * np.arange(1, round(seconds / step) + 1)
        targets = np.array([np.interp(times, self._times, joint) for joint in self._path.T])
        for target in targets.T:
            self.data.ctrl[:3] = target
            mujoco.mj_step(self.model, self.data)
        if self.data.qpos[7] < BLOCK_HALF + LIFTED:
            self._last_down = self.data.time

    def truth(self) -> Truth:
        success = self.data.time - self._last_down >= HELD_FOR
        return Truth(self._resets, self.data.qpos.tolist(), success)
