import json
from dataclasses import replace

import numpy as np
import pytest

from mm_control.timeline import evaluated
from mm_control.timeline.script import Phase, Timeline
from mm_control.timeline.verdict import Seen, judge
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.limits import Limits

SCRIPT = """
phases:
  - {seconds: 0.5, faults: {image: Unplug}, expect: either}
  - {title: Nothing left, seconds: 0.5, faults: {image: unplug, sound: unplug}}
  - {title: Wrongly hoped for, seconds: 0.5, faults: {image: unplug, sound: nan}, expect: moves}
"""


@pytest.mark.parametrize(
    "command",
    [
        "eval pendulum --timeline script.yaml --json",
        "timeline script.yaml bundle:=pendulum console:=0 --json",
    ],
)
def test_a_failed_phase_is_named_and_becomes_the_exit_status(mm, tmp_path, command):
    (tmp_path / "script.yaml").write_text(SCRIPT)
    done = mm(*command.split())
    phases = json.loads(done.stdout)["phases"]
    assert done.returncode == 1
    assert [its["problems"] for its in phases] == [[], [], ["it should have moved"]]
    assert [its["fused"] for its in phases[1:]] == [[], []]
    assert phases[0]["phase"] == "image unplug"


def test_a_seed_fixes_the_random_phases_and_what_comes_of_them():
    bundle, timeline = Bundle.load("pendulum"), Timeline(random={"phases": 12, "seconds": 2})
    phases = timeline.drawn(bundle, 1)
    assert phases == timeline.drawn(bundle, 1) != timeline.drawn(bundle, 2)
    first, second = (evaluated.run(bundle, phases, 1, guard=True, provider="cpu") for _ in "ab")
    assert first == second
    assert sum(its.episodes for its in first)
    assert not any(its.problems for its in first)


def test_a_cut_link_leaves_a_team_moving():
    phases = [Phase(seconds=5), Phase(seconds=5, faults={"a": "unplug", "b": "nan"})]
    whole, cut = evaluated.run(
        Bundle.load("spread-blindfold"), phases, 0, guard=True, provider="cpu"
    )
    assert (whole.fused, cut.fused, cut.passed, cut.problems) == (["a", "b", "c"], [], 1, [])


@pytest.mark.parametrize(
    ("change", "phase", "problem"),
    [
        ({}, {"faults": {"image": "unplug"}}, "image was fused"),
        ({}, {"expect": "holds"}, "it should have held"),
        ({}, {"at_least": -10}, "below -10"),
        ({"episodes": 0}, {"at_least": -10}, "no episode ended"),
        ({"silent": True}, {}, "a guard was silent"),
        (1.5, {}, "a command was outside the limits"),
        (np.nan, {}, "a command was outside the limits"),
    ],
)
def test_each_way_to_fail(change, phase, problem):
    bundle = Bundle.load("pendulum")
    command = Limits(bundle.rig), np.array([change if isinstance(change, float) else 1.0]), True
    seen = Seen([("image", "sound")], [command], episodes=2, returns=-30)
    seen = replace(seen, **change) if isinstance(change, dict) else seen
    assert judge(bundle, Phase(seconds=1, **phase), seen).problems == [problem]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("phases: []", "`phases`, or `random`"),
        ("phases: [{seconds: 1, faults: {lft: unplug}}]", "No sensor 'lft'"),
        ("phases: [{seconds: 1, faults: {left: melt}}]", "No fault 'melt'"),
        ("phases: [{seconds: 0}]", "greater than 0"),
        ("phases: [{seconds: 1, at_least: 80}]", "from 0 to 1"),
        ("phases: [{seconds: 1, faults: , title: Off}]", "in quotes"),
        ("random: {faults: melt}", "No fault 'melt'"),
        ("random: {phases: 1000000}", "10000"),
    ],
)
def test_a_wrong_timeline_is_refused(tmp_path, text, cause):
    (tmp_path / "script.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Timeline.load(tmp_path / "script.yaml").drawn(Bundle.load("metaworld"), 0)


@pytest.mark.parametrize("hand", ["freeze", "cover"])
def test_a_frozen_camera_is_found_while_the_hand_is_spoiled_too(hand):
    phase = Phase(seconds=0.1, faults={"left": "freeze", "hand": hand})
    (verdict,) = evaluated.run(Bundle.load("metaworld"), [phase], 0, guard=True, provider="cpu")
    assert "left" not in verdict.fused
