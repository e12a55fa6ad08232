import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm_control.guard import ARMED, DISARMED, HOLDING, Guard
from mm_perception.errors import InputError
from mm_perception.poses import Poses
from mm_perception.rig import Rig


def group(kind, name, low, high, rate):
    limits = {"low": [low], "high": [high], "max_rate": [rate]}
    return {"kind": kind, "topic": f"/{name}", "names": [name]} | limits


RIG = Rig(
    rate=10,
    sensors={"joints": {"kind": "joints", "topic": "/joint_states", "names": ["finger", "elbow"]}},
    actions={
        "arm": group("joint_trajectory", "elbow", -2, 2, 1),
        "base": group("twist", "x", -1, 1, 2),
        "hand": group("gripper", "finger", 0, 1, 100),
    },
)
POSES = Poses.covering(np.linspace([0.0], [1.0], 50), np.array([4.0]))
WANTED = np.array([1.9, 0.9, 0.1])


class Robot:
    """A guard, with joints that are wherever the test puts them."""

    def __init__(self, rig=RIG, elbow=0.5):
        self.guard, self.now = Guard(rig, POSES, attended=True), 10.0
        self.elbow, self.finger = elbow, 0.8
        self.tick()

    def tick(self, count=1, *, follows=False, trusted=True, heard=True):
        for _ in range(count):
            self.now += 0.1
            self.elbow = self.guard.sent[0] if follows else self.elbow
            if heard:
                self.guard.observe("joints", np.array([self.finger, self.elbow]), self.now)
            self.guard.submit(WANTED, trusted=trusted, made=self.now, now=self.now)
        return list(self.guard.sent)

    def arm(self):
        self.guard.arm(self.now)
        return self


def test_it_starts_disarmed_and_knows_no_position_to_send():
    guard = Robot().guard
    assert guard.state == DISARMED
    np.testing.assert_array_equal(guard.sent, [np.nan, 0, np.nan])


def test_arming_starts_from_where_the_robot_is_at_the_limited_rate():
    robot = Robot().arm()
    assert list(robot.guard.sent) == [0.5, 0, 0.8]
    assert robot.tick() == pytest.approx([0.6, 0.2, 0.1])
    assert robot.tick() == pytest.approx([0.7, 0.4, 0.1])


def test_f22_each_group_has_its_own_stop_at_once_and_a_sagging_arm_does_not_creep():
    robot = Robot().arm()
    robot.tick(5, follows=True)
    assert robot.tick(trusted=False) == pytest.approx([1.0, 0, 0.1])
    robot.elbow = 0.3
    assert robot.tick(5, trusted=False) == pytest.approx([1.0, 0, 0.1])
    assert robot.guard.state == HOLDING
    assert robot.tick() == pytest.approx([1.1, 0.2, 0.1])  # and it resumes without a jump


@pytest.mark.parametrize("trusted", [True, False])
def test_a_wrong_reading_of_the_joints_stops_the_arm_where_it_was_told_to_be(trusted):
    robot = Robot().arm()
    robot.tick(3, follows=True)
    robot.elbow = -1.5
    assert robot.tick(trusted=trusted) == pytest.approx([0.8, 0, 0.1])
    assert robot.guard.state == HOLDING


@pytest.mark.parametrize(("elbow", "stop"), [(0.5, 0.5), (-1.5, np.nan)])
def test_after_a_crash_it_keeps_the_grip_and_stops_only_at_a_sound_position(elbow, stop):
    crashed = Robot().arm()
    crashed.tick()
    robot = Robot(elbow=elbow)
    robot.guard.recover(crashed.guard.grips(), robot.now)
    np.testing.assert_array_equal(robot.guard.sent, [stop, 0, 0.1])
    robot.elbow = 0.4
    robot.tick()
    assert list(robot.arm().guard.sent) == [0.4, 0, 0.1]


def test_a_hold_of_more_than_a_second_disarms():
    robot = Robot().arm()
    robot.tick()
    robot.tick(10, trusted=False)
    assert robot.guard.state == HOLDING
    robot.tick(2, trusted=False)
    robot.tick()
    assert robot.guard.state == DISARMED
    assert "not a trusted set" in robot.guard.reason


def test_a_run_ends_at_its_time_limit():
    robot = Robot(RIG.model_copy(update={"max_run": 0.55})).arm()
    robot.tick(5)
    assert robot.guard.state == ARMED
    assert robot.tick()[1] == 0
    assert (robot.guard.state, "limit of 0.55 s" in robot.guard.reason) == (DISARMED, True)


def test_without_its_own_word_of_the_joints_it_holds():
    robot = Robot().arm()
    robot.tick(4, heard=False)
    assert (robot.guard.state, robot.guard.sent[1]) == (HOLDING, 0)


@pytest.mark.parametrize(
    ("elbow", "ticks", "message"),
    [
        (-1.0, {}, "far from every demonstrated pose. Move elbow from -1 towards 0"),
        (2.5, {}, "elbow is at 2.5, outside its limits"),
        (np.nan, {}, "position of elbow is not heard"),
        (0.5, {"heard": False}, "position of elbow is not heard"),
        (0.5, {"trusted": False}, "trusted set"),
    ],
)
def test_arming_is_refused_with_the_reason(elbow, ticks, message):
    robot = Robot(elbow=elbow)
    robot.tick(9, **ticks)
    with pytest.raises(InputError, match=message):
        robot.arm()
    assert robot.guard.state == DISARMED


@pytest.mark.parametrize(("finger", "grip"), [(0.8, 0.1), (0.3, 0.3)])
def test_rearming_takes_the_arms_new_place_and_keeps_a_grip_that_nobody_changed(finger, grip):
    robot = Robot().arm()
    robot.tick(3)
    robot.guard.disarm("asked")
    robot.elbow, robot.finger = 0.1, finger
    robot.tick()
    assert list(robot.arm().guard.sent) == [0.1, 0, grip]


@given(st.lists(st.tuples(st.floats(0, 0.3), st.booleans(), st.tuples(*[st.floats()] * 3))))
def test_whatever_the_policy_wants_commands_keep_their_bounds_and_rates(events):
    robot = Robot().arm()
    guard, now, passed_at = robot.guard, robot.now, 0
    for delay, trusted, action in events:
        now, last = now + delay, guard.sent
        guard.observe("joints", np.array([0.8, last[0]]), now)
        guard.submit(np.array(action), trusted=trusted, made=now, now=now)
        assert (np.abs(guard.sent) <= [2, 1, 1]).all()
        if guard.state == ARMED:
            assert abs(guard.sent[0] - last[0]) <= min(now - passed_at, 0.1) + 1e-6
            passed_at = now
        else:
            assert list(guard.sent) == [last[0], 0, last[2]]
