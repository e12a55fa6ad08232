"""The stand-in robot of examples/standin, which shares no code with the stack."""

import importlib
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

pytestmark = pytest.mark.realtime

FOLDER = Path(__file__).parents[1] / "examples" / "standin"
sys.path.insert(0, str(FOLDER))
offline, picture, score, physics = map(
    importlib.import_module, ("offline", "picture", "score", "world")
)
sys.path.remove(str(FOLDER))


@pytest.fixture
def arm():
    return physics.World()


def test_it_imports_nothing_of_the_stack():
    sources = [path.read_text() for path in FOLDER.glob("*.py")]
    assert sources
    assert not any(re.search(r"(import|from) mm_", source) for source in sources)


def test_the_demonstrator_lifts_the_block_and_a_blind_one_seldom_does(arm):
    assert all(offline.attempt(arm, seed) for seed in range(12))
    assert sum(offline.attempt(arm, seed, blind=True) is not None for seed in range(50)) <= 10


def test_the_block_falls_when_the_gripper_opens(arm):
    assert offline.attempt(arm, 0)
    arm.grip([physics.OPEN])
    arm.advance(1)
    assert not arm.truth().success
    assert arm.truth().block[2] < 0.03


def test_a_trajectory_goes_by_name_and_time_lags_and_then_holds(arm):
    shoulder, elbow, lift = arm.truth().qpos[:3]
    arm.follow(["lift", "elbow", "shoulder"], [(1.0, [lift, elbow, shoulder + 0.4])])
    arm.advance(0.5)
    assert 0.15 < arm.truth().qpos[0] - shoulder < 0.19
    arm.advance(2)
    assert arm.truth().qpos[:3] == pytest.approx([shoulder + 0.4, elbow, lift], abs=1e-3)


@pytest.mark.parametrize(
    ("names", "points"),
    [
        (["shoulder", "elbow"], [(1, [0, 1])]),
        (physics.ARM, [(1, [0, 1])]),
        (physics.ARM, [(1, [0, np.nan, 0.1])]),
        (physics.ARM, [(1, [0, 1, 0.1]), (0.5, [0, 1, 0.1])]),
    ],
)
def test_a_malformed_trajectory_is_refused_and_moves_nothing(arm, names, points):
    before = arm.truth().hand
    with pytest.raises(ValueError, match=r"must|needs"):
        arm.follow(names, points)
    arm.advance(1)
    assert arm.truth().hand == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("name", picture.ENCODINGS)
def test_each_camera_shows_the_block_at_the_start_and_in_the_grip(arm, name):
    def red_pixels():
        frame = camera.capture(arm.truth().qpos)
        assert not np.array_equal(frame, camera.capture(arm.truth().qpos))
        if camera.encoding != "bgr8":
            frame = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_YUY2)
        return np.sum(frame[..., 2] > 3.0 * frame[..., 1] + 20)

    with closing(picture.Camera(name)) as camera:
        for seed in range(8):
            arm.reset(seed)
            assert red_pixels() > 45 * 45
            offline.attempt(arm, seed)
            assert red_pixels() > 30 * 30


def test_the_interval_is_wilsons():
    assert score.wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


@contextmanager
def script(name, *arguments):
    command = [sys.executable, FOLDER / name, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def node():
    context = rclpy.Context()
    context.init()
    node = rclpy.create_node("listener", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    yield node
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


def wait(node, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        node.executor.spin_once(0.05)


def test_the_live_robot_is_demonstrated_and_judged_and_outlives_a_camera(node):
    heard, calls = {}, []
    for kind, topic in (
        (Image, "/front/image_raw"),
        (Image, "/side/image_raw"),
        (JointState, "/joint_states"),
    ):
        node.create_subscription(kind, topic, lambda m, t=topic: heard.update({t: m}), 1)
    for name in "record/start", "record/keep", "record/discard", "stop", "arm":

        def answer(_, response, name=name):
            calls.append(name)
            response.success, response.message = name != "arm", "too far"
            return response

        node.create_service(Trigger, f"/mm/{name}", answer)

    with script("robot.py") as robot:
        _, front, side = (int(robot.stdout.readline().split()[-1]) for _ in range(3))
        wait(node, lambda: len(heard) == 3)
        assert len(heard["/front/image_raw"].data) == 640 * 480 * 3
        assert heard["/side/image_raw"].encoding == "yuv422_yuy2"
        assert heard["/joint_states"].name == ["lift", "finger", "shoulder", "elbow"]

        os.kill(front, signal.SIGKILL)
        with script("demonstrate.py", "--episodes", "1") as demonstrator:
            wait(node, lambda: demonstrator.poll() is not None)
        assert (calls[0], calls[-1]) == ("record/start", "record/keep")
        heard.clear()
        with script("score.py", "--episodes", "1") as judge:
            wait(node, lambda: judge.poll() is not None)
            assert "not armed: too far\n0 of 1" in judge.stdout.read()
        assert calls.count("arm") > 1
        assert set(heard) == {"/side/image_raw", "/joint_states"}

        with script("camera.py", "front"):
            wait(node, lambda: "/front/image_raw" in heard)
    assert robot.returncode == 0
    with pytest.raises(ProcessLookupError):
        os.kill(side, 0)
