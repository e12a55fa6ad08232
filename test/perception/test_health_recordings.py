"""The checks on a real robot's pictures and joints, from the public data in $MM_DATA."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from mm_perception import faults
from mm_perception.bundle import Bundle
from mm_perception.data import replay
from mm_perception.data.opening import open_recording
from mm_perception.evidence import Evidence
from mm_perception.health.calibration import calibrate
from mm_perception.health.monitor import Monitor
from mm_perception.rig import Rig

DATA = Path(os.environ.get("MM_DATA", "")) / "robot_lerobot_v21"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="MM_DATA does not name the public data")


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """A bundle with no graphs, and the episodes that its thresholds have not seen."""
    features = json.loads((DATA / "meta/info.json").read_text())["features"]
    (names,) = features["observation.state"]["names"]
    arm = {"names": names, "low": [-3] * 26, "high": [3] * 26, "learn_from": "joints"}
    sensors = {
        "head": {"kind": "camera", "topic": "observation.images.cam_high"},
        "joints": {"kind": "joints", "topic": "observation.state", "names": names},
    }
    actions = {"arm": {"kind": "joint_positions", "topic": "action", **arm}}
    recording = open_recording(DATA)
    rig = replay.settle(recording, Rig(rate=30, sensors=sensors, actions=actions))
    paths = replay.replay(recording, rig, tmp_path_factory.mktemp("episodes"))
    training, held_out = replay.split(paths, rig)
    return calibrate(Bundle(rig, {}, Evidence(), {}), training), held_out


def flagged(bundle, episodes, spoil=lambda reading, now: reading):
    """[ticks, sensors]: whether each was flagged, with the camera spoiled."""
    monitor, found = Monitor(bundle.rig, bundle.health), []
    for row in range(len(episodes)):
        now, ready = row / 30, {name: its[row] for name, its in episodes.readings.items()}
        ready["head"] = spoil(ready["head"], now)
        found.append([bool(monitor.judge(name, its, now)) for name, its in ready.items()])
        monitor.motion.tick(episodes.sent[row])
    return np.array(found)


def test_held_out_episodes_raise_an_alarm_on_under_one_tick_in_a_hundred(calibrated):
    assert flagged(*calibrated).any(1).mean() < 0.01


@pytest.mark.parametrize("kind", ["freeze", "black", "noise", "cover", "shift"])
def test_a_real_cameras_fault_is_found_within_a_second(calibrated, kind):
    bundle, episodes = calibrated
    head, joints = flagged(bundle, episodes, faults.make(kind, bundle.rig.sensors["head"])).T
    assert head[30:].all()
    assert not joints.any()
