import subprocess
import sys

import numpy as np
import pytest

from mm_control import Agent
from mm_perception.errors import InputError

CAMERAS = ("left", "right", "wrist")


@pytest.mark.parametrize("cameras", [CAMERAS, *zip(CAMERAS, strict=True)], ids="+".join)
def test_the_arm_picks_and_places_with_these_cameras(agent, world, cameras):
    world.plugged = (*cameras, "hand")
    readings, info = world.reset(seed=0)
    ended = truncated = False
    while not (ended or truncated):
        step = agent.step(readings)
        assert (step.used, step.trusted) == (world.plugged, True)
        readings, _, ended, truncated, info = world.step(step.action)
    assert info["success"]


@pytest.mark.parametrize("kept", [("hand",), CAMERAS, ()])
def test_without_a_camera_or_without_the_hand_it_stops_and_keeps_its_grip(agent, readings, kept):
    grip = agent.step(readings).action[3]
    step = agent.step({name: readings[name] for name in kept})
    assert not step.trusted
    assert list(step.action) == [0, 0, 0, grip]
    assert step.health == {name: "ok" if name in kept else "missing" for name in readings}
    assert agent.step(readings).trusted


def test_the_bare_policy_acts_on_an_untrusted_subset(readings):
    step = Agent.load("metaworld", guard=False).step({"hand": readings["hand"]})
    assert not step.trusted
    assert step.action[:3].any()


@pytest.mark.parametrize(
    "bad",
    [
        np.full((64, 64, 3), np.nan),
        np.zeros((64, 64), np.uint8),
        np.zeros((3, 64, 64), np.uint8),
        np.zeros((8, 8, 3), np.uint8),
        np.zeros((0, 0, 3), np.uint8),
        np.zeros((480, 640, 3), np.uint8),
        "picture",
    ],
    ids=lambda bad: str(np.shape(bad)),
)
def test_an_invalid_picture_is_left_out_just_as_a_missing_one(agent, readings, bad):
    agent.step(readings)
    invalid, missing = agent.step(readings | {"left": bad}), agent.step(readings | {"left": None})
    assert (invalid.health["left"], missing.health["left"]) == ("invalid", "missing")
    assert "picture" in invalid.reasons["left"]
    assert invalid.used == ("right", "wrist", "hand")
    np.testing.assert_array_equal(invalid.action, missing.action)


@pytest.mark.parametrize("bad", [[0, np.nan, 0, 0], [1e39, 0, 0, 0], [0, 0, 0], "hand", [[1], 2]])
def test_an_invalid_required_reading_stops_the_arm(agent, readings, bad):
    step = agent.step(readings | {"hand": bad})
    assert (step.health["hand"], step.trusted, step.action.any()) == ("invalid", False, False)


def test_an_absurd_required_reading_stops_the_arm(agent, readings):
    step = agent.step(readings | {"hand": readings["hand"] * 1000})
    assert (step.health["hand"], step.trusted) == ("inconsistent", False)


def test_a_misspelt_sensor_is_an_error_and_not_a_missing_one(agent, readings):
    with pytest.raises(InputError, match=r"No sensor 'lft'.*left, right, wrist, hand"):
        agent.step(readings | {"lft": readings["left"]})


def test_it_needs_neither_ros_nor_torch_nor_a_simulator():
    code = (
        "import sys; from mm_control import Agent; Agent.load('metaworld').step({}); "
        "print(sorted({'rclpy', 'torch', 'mujoco'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
