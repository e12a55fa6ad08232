"""The shipped bundle's checks in its world, and `mm recalibrate`."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from mm_control import Agent
from mm_perception import faults
from mm_perception.bundle import Bundle, locate
from mm_perception.errors import InputError
from mm_perception.health import BLANK, FROZEN, INCONSISTENT, OK

CAMERAS = ("left", "right", "wrist")
ONSET = 8


@pytest.fixture(scope="module")
def episodes(shared_world, rig):
    """The readings and commands of two episodes of the policy."""
    shared_world.plugged, agent, found = tuple(rig.sensors), Agent.load("metaworld"), []
    for seed in 0, 1:
        agent.reset()
        readings, sent, ended, truncated = shared_world.reset(seed=seed)[0], np.zeros(4), 0, 0
        found.append([])
        while not (ended or truncated):
            found[-1].append((readings, sent))
            sent = agent.step(readings).action
            readings, _, ended, truncated, _ = shared_world.step(sent)
    return found


def watch(agent, episode, spoil, onset=ONSET):
    """The steps from the onset on. `spoil` maps (readings, tick) to the readings that change."""
    agent.reset()
    return [
        agent.step(readings | (spoil(readings, tick) if tick >= onset else {}), sent=sent)
        for tick, (readings, sent) in enumerate(episode)
    ][onset:]


def fault(kind, name, rig):
    apply = faults.make(kind, rig.sensors[name])
    return lambda readings, tick: {name: apply(readings[name], tick / rig.rate)}


def states(steps, name):
    return {step.health[name] for step in steps}


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize(
    ("kind", "state", "ticks"),
    [
        ("freeze", FROZEN, 10),
        ("black", BLANK, 0),
        ("noise", INCONSISTENT, 0),
        ("cover", INCONSISTENT, 2),
        ("shift", INCONSISTENT, 2),
    ],
)
def test_a_spoiled_camera_is_dropped_in_time(agent, rig, episodes, camera, kind, state, ticks):
    steps = watch(agent, episodes[0][:30], fault(kind, camera, rig))[ticks:]
    assert states(steps, camera) == {state}
    assert {step.used for step in steps} == {tuple(n for n in rig.sensors if n != camera)}
    assert all(step.trusted and step.reasons[camera] for step in steps)


@pytest.mark.parametrize(
    ("bad", "good"), [("left", "right"), ("right", "wrist"), ("wrist", "left")]
)
def test_of_two_cameras_the_one_that_shows_the_others_picture_is_blamed(agent, episodes, bad, good):
    def spoil(readings, tick):
        return dict.fromkeys(CAMERAS) | {bad: readings[good], good: readings[good]}

    assert {step.used for step in watch(agent, episodes[0][:15], spoil)} == {(good, "hand")}


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize(("step", "axis"), [(4, 0), (-4, 0), (4, 1), (-4, 1)])
def test_a_camera_moved_by_four_pixels_is_flagged(agent, episodes, camera, step, axis):
    steps = watch(agent, episodes[0][:15], lambda r, _: {camera: np.roll(r[camera], step, axis)})
    assert states(steps[2:], camera) == {INCONSISTENT}


@pytest.mark.parametrize("camera", CAMERAS)
def test_an_overexposed_camera_is_flagged(agent, episodes, camera):
    steps = watch(agent, episodes[0][:12], lambda r, _: {camera: 3 * r[camera].clip(0, 85)})
    assert all("exposure" in step.reasons[camera] for step in steps)


def test_a_late_camera_is_blamed_and_not_the_others(agent, episodes):
    steps = watch(agent, episodes[0], lambda _, t: {"left": episodes[0][t - 15][0]["left"]}, 15)
    assert INCONSISTENT in states(steps, "left")
    assert states(steps, "right") == states(steps, "wrist") == {OK}


def test_cameras_that_disagree_with_nothing_to_tell_them_apart_are_untrusted(episodes):
    bundle = Bundle.load("metaworld")
    strict = bundle.health.agreement.most_apart
    strict = strict.of(strict.unpack() / 100)
    agreement = bundle.health.agreement.model_copy(update={"most_apart": strict})
    agent = Agent(replace(bundle, health=bundle.health.model_copy(update={"agreement": agreement})))
    last = watch(agent, episodes[0][:15], lambda *_: {"wrist": None}, 0)[-1]
    assert not last.trusted
    assert "nothing tells which" in last.reasons["left"]


@pytest.mark.parametrize("seed", range(4))
def test_a_changed_room_raises_no_alarm(agent, episodes, seed):
    perturb = faults.perturbation(CAMERAS, np.random.default_rng(seed))
    steps = watch(agent, episodes[seed % 2], lambda readings, _: perturb(readings), 0)
    assert not any(step.reasons for step in steps)


def test_f6_a_noise_free_camera_is_healthy_while_nothing_moves(agent, readings):
    assert not any(agent.step(readings).reasons for _ in range(100))


def test_f6_a_frozen_camera_stays_out_at_rest_and_returns_when_it_changes(agent, rig, episodes):
    moving, (resting, _) = episodes[0][:20], episodes[0][19]
    watch(agent, moving, fault("freeze", "left", rig))
    frozen = resting | {"left": moving[ONSET][0]["left"]}
    assert states([agent.step(frozen, sent=np.zeros(4)) for _ in range(60)], "left") == {FROZEN}
    assert [agent.step(resting, sent=np.zeros(4)) for _ in range(15)][-1].health["left"] == OK


def test_a_new_episode_gives_no_respite_to_a_camera_that_only_another_shows_frozen(agent, episodes):
    def found_after(begins):
        def spoil(readings, tick):
            if tick == begins:
                agent.next_episode()
            frozen = episodes[0][ONSET][0]["right"]
            return {"right": frozen, "wrist": None, "hand": readings["hand"] + 0.3}

        return [step.health["right"] for step in watch(agent, episodes[0], spoil)].index(FROZEN)

    assert found_after(ONSET + 10) == found_after(None) < 20


def test_a_frozen_hand_stops_the_robot(agent, rig, episodes):
    last = watch(agent, episodes[0], fault("freeze", "hand", rig))[-1]
    assert last.health["hand"] == FROZEN
    assert not last.trusted


def test_without_checks_or_thresholds_a_black_camera_is_used(rig, episodes):
    bundle = Bundle.load("metaworld")
    for agent in Agent(bundle, checks=False), Agent(replace(bundle, health=None)):
        assert states(watch(agent, episodes[0][:12], fault("black", "left", rig)), "left") == {OK}


def test_damaged_thresholds_are_refused(bundle_copy):
    manifest = json.loads((bundle_copy / "bundle.json").read_text())
    manifest["health"]["pictures"]["left"]["template"]["data"] = "AAAA"
    (bundle_copy / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        Bundle.load(bundle_copy)


def test_a_bundle_loads_without_opencv_and_calibration_without_torch():
    code = (
        "import sys; from mm_perception.bundle import Bundle; Bundle.load('metaworld');"
        "assert 'cv2' not in sys.modules; import mm_perception.health.calibration;"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


def test_recalibrating_changes_the_thresholds_and_nothing_else(mm, tmp_path):
    result = mm("recalibrate", "metaworld", "--episodes", 4, "--out", "new")
    assert result.returncode == 0, result.stderr
    assert "not retrained" in result.stdout
    old, new = Bundle.load("metaworld"), Bundle.load(tmp_path / "new")
    assert 0 < new.health.ticks < old.health.ticks
    assert replace(new, health=None) == replace(old, health=None)


def test_a_refused_recalibration_leaves_the_bundle_as_it_was(mm, bundle_copy):
    shipped, absent = mm("recalibrate", "metaworld"), mm("recalibrate", bundle_copy, "--data", "x")
    assert (shipped.returncode, absent.returncode) == (2, 2)
    assert "--out" in shipped.stderr
    assert "does not exist" in absent.stderr
    original = (locate("metaworld") / "bundle.json").read_bytes()
    assert (bundle_copy / "bundle.json").read_bytes() == original


@pytest.mark.parametrize("camera", ["left", "right", "wrist"])
@pytest.mark.parametrize("side", range(4))
def test_a_cover_is_found_on_a_camera_that_has_no_other_beside_it(agent, readings, camera, side):
    cover = faults.make("cover", agent.rig.sensors[camera], side)
    step = agent.step({"hand": readings["hand"], camera: cover(readings[camera], 0)})
    assert (step.health[camera], step.trusted) == ("inconsistent", False)
