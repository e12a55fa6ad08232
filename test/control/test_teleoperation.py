"""A controller, the guard and an obedient robot, on a clock of their own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mm_control.graph import plan
from mm_control.guard import ARMED, DISARMED, HOLDING, Guard
from mm_control.settings import Settings
from mm_control.teleoperation import Teleoperator
from mm_perception.drivers.webxr import Buttons, Frame
from mm_perception.errors import InputError
from mm_perception.rig import Rig

PERIOD = 0.02
RIG = Rig(
    rate=1 / PERIOD,
    sensors={"joints": {"kind": "joints", "topic": "/joint_states", "names": ["lift", "finger"]}},
    actions={
        "arm": {"kind": "twist", "topic": "/twist", "names": ["x", "y", "z", "yaw"]}
        | {"low": [-0.5] * 4, "high": [0.5] * 4},
        "hand": {"kind": "gripper", "topic": "/hand", "names": ["finger"], "low": [0], "high": [1]},
        "torso": {"kind": "joint_positions", "topic": "/torso", "names": ["lift"]}
        | {"low": [0], "high": [1]},
    },
)


class Bench:
    def __init__(self, facing=0.0, armed=True, **options):
        self.guard = Guard(RIG, attended=True)
        self.person = Teleoperator(RIG, "right_hand", **options)
        self.head = [0, 0, 1.6, *Rotation.from_euler("ZY", [facing, 1.2]).as_quat()]  # looks down
        self.hand, self.robot, self.now = np.array([0.3, 0, 1, 0]), np.zeros(4), 0.0
        self.run(0.1, grip=False)
        if armed:
            self.guard.arm(self.now)
            self.run(0.1, grip=False)

    def run(self, seconds, by=(0, 0, 0, 0), *, grip=True, trigger=0.0, tracked=True, page=True):
        guard, person, ticks = self.guard, self.person, round(seconds / PERIOD)
        for _ in range(ticks):
            self.now += PERIOD
            self.hand = self.hand + np.divide(by, ticks)
            pose = [*self.hand[:3], *Rotation.from_euler("z", self.hand[3]).as_quat()]
            poses = {"head": np.array(self.head)} | (
                {"right_hand": np.array(pose)} if tracked else {}
            )
            guard.observe("joints", np.array([0.7, 1.0]), self.now)
            person.hear_guard(guard.state, guard.sent, self.now)
            if page:
                buttons = {"right_hand": Buttons(grip=grip, trigger=trigger)}
                person.steer(Frame(self.now, poses, buttons))
            person.watch(self.now)
            flags = {"trusted": person.present, "stop": not person.driving}
            guard.submit(person.action(), made=self.now, now=self.now, **flags)
            person.moved(guard.sent, PERIOD)
            self.robot += guard.sent[:4] * PERIOD
        return self

    def takes_hold(self, **options):
        return self.run(0.1, grip=False, **options).run(0.1, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.2, 0, 0.1, 0.3]),
        ({"facing": np.pi / 2}, [0, -0.2, 0.1, 0.3]),
        ({"turn": 90, "scale": 0.5}, [0, 0.1, 0.05, 0.3]),
    ],
)
def test_the_robot_goes_as_far_as_the_hand_as_the_person_sees_it(options, expected):
    bench = Bench(**options).takes_hold().run(1, [0.2, 0, 0.1, 0.3]).run(2)
    assert bench.robot == pytest.approx(expected, abs=0.002)
    assert bench.guard.sent[5] == 0.7  # what no controller drives stays where it was


@pytest.mark.parametrize(
    ("seconds", "how"),
    [(PERIOD, {"grip": False}), (PERIOD, {"tracked": False}), (0.16, {"page": False})],
)
def test_f25_it_stops_with_no_ramp_and_resumes_only_on_a_new_grip_with_no_jump(seconds, how):
    bench = Bench().takes_hold().run(0.5, [0.4, 0, 0, 0])
    assert bench.guard.sent[0] == 0.5
    assert not bench.run(seconds, **how).guard.sent[:4].any()
    stopped_at = bench.robot.copy()
    bench.run(0.3, [0, 0.5, 0, 0], **how)
    if "grip" not in how:
        bench.run(0.3, [0, 0, 0.2, 0])
    bench.takes_hold().run(0.5)
    assert (bench.guard.state, list(bench.robot)) == (ARMED, list(stopped_at))


def test_f25_a_controller_that_teleports_moves_nothing():
    bench = Bench().takes_hold().run(PERIOD, [0.4, 0, 0, 0]).run(1, [0.1, 0, 0, 0])
    assert not bench.robot.any()
    assert "jumped" in bench.person.reason


def test_a_hand_that_outruns_the_robot_does_not_wind_it_up():
    bench = Bench().takes_hold().run(1, [2, 0, 0, 0])
    at_rest = bench.robot[0]
    assert bench.run(3).robot[0] - at_rest < 0.21


def test_a_robot_starts_disarmed_and_arming_under_a_held_grip_moves_nothing():
    bench = Bench(armed=False).run(0.5, [0.1, 0, 0, 0])
    bench.guard.arm(bench.now)
    assert not bench.run(0.5, [0.1, 0, 0, 0]).robot.any()


def test_a_released_grip_keeps_it_armed_but_a_lost_page_disarms_it():
    bench = Bench().takes_hold()
    assert bench.run(5, grip=False).guard.state == HOLDING
    assert bench.run(1.3, page=False).guard.state == DISARMED
    with pytest.raises(InputError, match="tracked controller"):
        bench.guard.arm(bench.now)


def test_the_trigger_closes_the_gripper_and_resuming_does_not_drop_the_load():
    bench = Bench().takes_hold()
    assert bench.run(1, trigger=1).guard.sent[4] == 0
    assert bench.takes_hold().run(1).guard.sent[4] == 0
    assert bench.run(0.1, trigger=1).run(1).guard.sent[4] == 1


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-1, 1), st.booleans(), st.booleans()), max_size=12))
def test_whatever_the_hand_does_it_only_moves_while_gripped_and_tracked(steps):
    bench = Bench()
    for by, grip, tracked in steps:
        before = bench.robot.copy()
        bench.run(0.1, [by, -by, 0, by], grip=grip, tracked=tracked)
        assert np.abs(bench.robot - before).max() <= (0.0501 if grip and tracked else 0)


@pytest.mark.parametrize(("words", "has_policy"), [([], False), (["bundle:=metaworld"], True)])
def test_a_policy_runs_beside_the_person_only_if_a_bundle_is_named(tmp_path, words, has_policy):
    planned = plan(Settings.parse(["teleop:=true", f"teleop_out:={tmp_path}", *words]))
    assert any("control" in process.nodes for process in planned.processes) == has_policy
    assert planned.processes[0].parameters == {"teleoperated": True}


def test_a_rig_without_a_twist_is_refused(tmp_path):
    rig = RIG.model_copy(update={"actions": {"hand": RIG.actions["hand"]}})
    (tmp_path / "rig.yaml").write_text(rig.model_dump_json())
    with pytest.raises(InputError, match="moves a twist"):
        plan(Settings.parse(["teleop:=left", f"rig:={tmp_path / 'rig.yaml'}"]))
