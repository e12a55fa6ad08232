"""The checks on a made-up real robot, which has every kind of sensor and noise on most."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from mm_perception import faults
from mm_perception.bundle import MAX_MANIFEST_BYTES, Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence
from mm_perception.health import BLANK, FROZEN, INCONSISTENT, OK
from mm_perception.health.calibration import calibrate
from mm_perception.health.monitor import Monitor
from mm_perception.rig import MAX_SENSORS, Rig

RATE = 20
JOINTS = ["across", "down", "unused"]
RIG = Rig.model_validate(
    {
        "rate": RATE,
        "sensors": {
            "front": {"kind": "camera", "topic": "/front", "size": [80, 60]},
            "depth": {"kind": "depth", "topic": "/depth", "size": [80, 60], "required": True},
            "joints": {"kind": "joints", "topic": "/joints", "names": JOINTS},
            "imu": {"kind": "imu", "topic": "/imu", "names": list("abcdef")},
            "scan": {"kind": "scan", "topic": "/scan", "sectors": 36},
            "mic": {"kind": "microphone", "topic": "/mic", "window": 0.05},
            "bumper": {"kind": "vector", "topic": "/bumper", "names": ["left", "right"]},
        },
        "actions": {
            "arm": {
                "kind": "joint_positions",
                "topic": "/arm",
                "names": JOINTS,
                "low": [-2, -2, -2],
                "high": [2, 2, 2],
            }
        },
    }
)
ROOM = cv2.resize(np.random.default_rng(0).uniform(40, 200, (8, 10, 3)), (80, 60), None, 0, 0, 0)


def sense(pose, rng, noise=1.0, light=1.0):
    """Raw readings with the arm, a red square, at `pose`."""
    picture, depths = ROOM.copy(), 1 + ROOM[..., 0] / 100
    x, y = np.clip(np.round((35, 25) + 20 * pose[:2]), 0, None).astype(int)
    picture[y : y + 10, x : x + 10], depths[y : y + 10, x : x + 10] = (220, 30, 30), 0.5
    picture = light * picture + rng.normal(0, 1.5 * noise, picture.shape)
    return {
        "front": picture.round().clip(0, 255).astype(np.uint8),
        "depth": depths + rng.normal(0, 0.005 * noise, depths.shape),
        "joints": pose.round(3),
        "imu": np.r_[0, 0, 0, pose[:2], 9.8] + rng.normal(0, 0.02 * noise, 6),
        "scan": 2 + np.sin(np.arange(72) / 9 + pose[0]) + rng.normal(0, 0.01 * noise, 72),
        "mic": rng.normal(0, 0.003, 800),
        "bumper": np.zeros(2),
    }


def path(seconds, phase=0.0, size=0.6, rest=0.0):
    times = np.r_[np.zeros(round(rest * RATE)), np.arange(round(seconds * RATE)) / RATE]
    return size * np.column_stack([np.sin(2 * times + phase), np.cos(3 * times + phase), 0 * times])


def demonstrations(noise=1.0, rest=1.0):
    rng, paths = np.random.default_rng(1), [path(3, phase, rest=rest) for phase in range(4)]
    poses = np.concatenate(paths)
    raw = [sense(pose, rng, noise) for pose in poses]
    ready = {n: np.stack([s.preprocess(x[n]) for x in raw]) for n, s in RIG.sensors.items()}
    present = {name: np.ones(len(poses), bool) for name in ready}
    ticks = np.concatenate([np.arange(len(its)) for its in paths])
    return Episodes(ready, present, poses, poses, poses[:, :0], ticks)


def calibrated(episodes, bundle=None):
    return calibrate(bundle or Bundle(RIG, {}, Evidence(), {}), episodes)


@pytest.fixture(scope="module")
def episodes():
    return demonstrations()


@pytest.fixture(scope="module")
def bundle(episodes):
    return calibrated(episodes)


def run(bundle, poses, spoiled=None, sent=None, **scene):
    """Each sensor's states. `spoiled` is {sensor: a fault, or its kind}."""
    monitor, rng = Monitor(RIG, bundle.health), np.random.default_rng(2)
    spoiled = {
        name: faults.make(its, RIG.sensors[name]) if isinstance(its, str) else its
        for name, its in (spoiled or {}).items()
    }
    states = {name: [] for name in RIG.sensors}
    for tick, pose in enumerate(poses):
        for name, reading in sense(pose, rng, **scene).items():
            reading = spoiled[name](reading, tick / RATE) if name in spoiled else reading
            verdict = monitor.judge(name, RIG.sensors[name].preprocess(reading), tick / RATE)
            states[name].append(verdict[0] if verdict else OK)
        monitor.motion.tick(pose if sent is None else sent[tick])
    return states


def flagged(states):
    return {name: set(its) - {OK} for name, its in states.items() if set(its) != {OK}}


def still(seconds):
    return path(1, 0.5)[[0] * round(seconds * RATE)]


def test_f6_a_still_scene_with_noise_a_resting_joint_and_a_quiet_room_are_healthy(bundle):
    assert not flagged(run(bundle, still(5)))


@pytest.mark.parametrize("name", ["front", "depth", "imu", "scan", "mic"])
def test_f6_identical_readings_of_a_noisy_sensor_are_frozen_within_a_second_at_rest(bundle, name):
    states = run(bundle, still(2), {name: "freeze"})
    assert set(states[name][RATE:]) == {FROZEN}
    assert list(flagged(states)) == [name]


@pytest.mark.parametrize("rest", [0.0, 1.0])
def test_f6_a_noise_free_simulator_behind_topics_is_healthy_at_rest(rest):
    bundle = calibrated(demonstrations(noise=0, rest=rest))
    assert not flagged(run(bundle, still(3), noise=0))
    assert run(bundle, path(1), {"front": "freeze"}, noise=0)["front"][RATE // 2] == FROZEN


def test_a_frozen_picture_under_fresh_noise_is_found_when_the_robot_moves(bundle):
    rng = np.random.default_rng(3)
    stuck = {"front": lambda reading, now: sense(still(1)[0], rng)["front"]}
    assert run(bundle, path(1), stuck)["front"][-1] == FROZEN


def test_f7_uniform_frames_are_blank_and_a_dim_scene_is_not(bundle):
    rng = np.random.default_rng(3)
    for level in 0, 3, 128, 255:
        flat = rng.normal(level, 1, (60, 80, 3)).clip(0, 255).astype(np.uint8)
        assert run(bundle, path(0.1), {"front": lambda *_, f=flat: f})["front"] == [BLANK] * 2
    assert not flagged(run(bundle, path(2), light=0.15))


def test_f11_exact_zeros_from_a_microphone_are_blank_and_quiet_noise_is_not(bundle):
    assert set(run(bundle, still(1), {"mic": "black"})["mic"]) == {BLANK}
    rng = np.random.default_rng(3)
    last_bit = {"mic": lambda *_: rng.integers(-1, 2, 800) / 32768}
    assert not flagged(run(bundle, still(2), last_bit))


@pytest.mark.parametrize(
    ("name", "fault", "state"),
    [
        *[(name, "black", BLANK) for name in ("front", "depth", "imu", "scan")],
        *[(n, "noise", INCONSISTENT) for n in ("front", "depth", "imu", "scan", "joints", "mic")],
        *[(name, "cover", INCONSISTENT) for name in ("front", "depth", "scan")],
        *[(name, "shift", INCONSISTENT) for name in ("front", "depth")],
    ],
)
def test_a_fault_is_named_on_its_own_sensor_alone(bundle, name, fault, state):
    states = run(bundle, path(2), {name: fault})
    assert states[name][-10:].count(state) >= 8
    assert list(flagged(states)) == [name]


def test_joints_that_ignore_their_commands_are_frozen_and_stay_so_at_rest(bundle):
    poses = np.vstack([path(1), path(1)[[-1] * RATE]])
    states = run(bundle, poses, {"joints": "freeze"})
    assert set(states["joints"][RATE // 2 :]) == {FROZEN}
    assert list(flagged(states)) == ["joints"]


def test_odometry_is_frozen_only_if_it_ignores_a_new_speed():
    odometry = {"kind": "pose", "topic": "/odom", "names": list("abcdef")}
    base = {"kind": "twist", "topic": "/cmd_vel", "names": ["x"], "low": [-1], "high": [1]}
    rig = Rig(rate=RATE, sensors={"odometry": odometry}, actions={"base": base})
    sent = np.repeat([0, 0.3, 0, -0.3, 0.3], 2 * RATE)[:, None]
    speeds = np.pad(sent[:-4], ((4, 0), (0, 5))).astype(np.float32)  # answers 0.2 s late
    present, ticks = {"odometry": np.ones(len(sent), bool)}, np.arange(len(sent))
    episodes = Episodes({"odometry": speeds}, present, sent, sent, sent[:, :0], ticks)
    thresholds = calibrate(Bundle(rig, {}, Evidence(), {}), episodes).health
    for readings, expected in (speeds, set()), (0 * speeds, {FROZEN}):
        monitor, found = Monitor(rig, thresholds), set()
        for tick in ticks:
            found.update((monitor.judge("odometry", readings[tick], tick / RATE) or ())[:1])
            monitor.motion.tick(sent[tick])
        assert found == expected


def test_the_leap_between_a_disarmed_guards_filler_and_a_command_is_no_motion(bundle):
    sent = np.vstack([np.zeros((RATE, 3)), still(2)])
    assert not flagged(run(bundle, still(3), sent=sent))


def test_new_poses_and_an_arm_that_leaves_the_view_are_healthy(bundle):
    assert not flagged(run(bundle, path(4, size=1.0)))
    away = np.linspace([0.6, 0, 0], [4, 0, 0.5], 4 * RATE)
    assert not flagged(run(bundle, away))


def test_calibration_ignores_gaps_and_the_repeats_of_a_slow_sensor(episodes):
    rows = np.arange(len(episodes))
    here = rows % 50 < 40
    slow = episodes.readings["front"][rows // 4 * 4] * here[:, None, None, None]
    front = {"readings": episodes.readings | {"front": slow}}
    bundle = calibrated(replace(episodes, **front, present=episodes.present | {"front": here}))
    assert not flagged(run(bundle, path(2)))
    assert run(bundle, still(1), {"front": "freeze"})["front"][-1] == FROZEN
    assert run(bundle, still(1), {"front": "black"})["front"][0] == BLANK


def test_calibration_without_commands_keeps_what_was_known_of_them(bundle, episodes):
    blind = replace(episodes, actions=0 * episodes.actions, sent=0 * episodes.sent)
    again = calibrated(blind, bundle).health
    assert again.repeats["joints"] == bundle.health.repeats["joints"]
    assert again.range.stride == bundle.health.range.stride


def test_too_short_a_set_is_refused(episodes):
    with pytest.raises(InputError, match="Record for longer"):
        calibrated(episodes.cut(5)[0])


def test_the_thresholds_of_the_most_cameras_fit_the_manifest(bundle):
    one = json.dumps(bundle.health.pictures["front"].model_dump(), indent=1)
    assert MAX_SENSORS * len(one) < MAX_MANIFEST_BYTES / 2
