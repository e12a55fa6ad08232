import json
import os
import threading
import time
from collections import namedtuple

import cv2
import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image, Imu, JointState

from mm_control.doctor import machine
from mm_control.doctor.findings import FAULT, OK, WARNING
from mm_control.doctor.sensors import Trace, loss
from mm_control.nodes.client import Client
from mm_control.supervisor import drivers
from mm_perception.rig import Rig

EPOCH = 1.8e9  # the system's clock at steady time 0
TIMES = np.arange(1, 91) / 30
JOINTS = {"kind": "joints", "topic": "/joint_states", "names": ["elbow"]}
CAMERA = {"kind": "camera", "topic": "/image"}


def twist(topic):
    return {"kind": "twist", "topic": topic, "names": ["x"], "low": [-1], "high": [1]}


def joints(stamp):
    message = JointState(name=["elbow"], position=[0.5])
    message.header.stamp = Time(seconds=stamp).to_msg()
    return message


def picture(stamp, encoding="mono8"):
    message = Image(height=48, width=64, step=64, encoding=encoding, data=bytes(48 * 64))
    message.header.stamp = Time(seconds=stamp).to_msg()
    return message


def traced(sensor, times, message, *, trained=False):
    rig = Rig.model_validate({"rate": 30, "sensors": {"s": sensor}, "actions": {"a": twist("/a")}})
    trace = Trace(rig, "s", trained=trained)
    for now in times:
        trace.hear(message(EPOCH + now), now, EPOCH + now)
    summary, *wrong = trace.findings(3.0)
    return summary.values, [(finding.level, finding.message) for finding in wrong]


def test_a_steady_sensor_has_its_rate_and_nothing_wrong():
    values, wrong = traced(JOINTS, TIMES, lambda stamp: joints(stamp - 0.02))
    expected = {"messages": 90, "rate": 30, "loss": 0, "missing": 0, "clock_offset": -0.02}
    assert (values, wrong) == (pytest.approx(expected, abs=1e-4), [])


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.6])
def test_loss_is_told_from_jitter(share):
    rng = np.random.default_rng(0)
    times = (np.arange(2000) + rng.normal(0, 0.05, 2000)) / 30
    times[50::100] += 0.7 / 30
    assert loss(times[rng.random(2000) >= share]) == pytest.approx(share, abs=0.02)


def test_bursts_are_not_taken_for_loss():
    assert loss(np.where((TIMES > 1) & (TIMES < 1.2), 1.2, TIMES)) == 0  # one backlog
    assert loss(np.arange(100) // 4 * 0.08 + np.arange(100) * 1e-4) is None


def test_heavy_loss_is_a_fault():
    values, wrong = traced(JOINTS, np.delete(TIMES, np.s_[2::4]), joints)
    assert values["loss"] == pytest.approx(0.25, abs=0.01)
    assert [(level, "publish reliably" in message) for level, message in wrong] == [(FAULT, True)]


def test_a_slow_sensor_is_a_fault_only_once_a_bundle_expects_more():
    assert traced(JOINTS, TIMES[::6], joints)[1] == []
    _, wrong = traced(JOINTS | {"rate": 30}, TIMES[::6], joints, trained=True)
    assert [level for level, _ in wrong] == [WARNING, FAULT]
    assert "missing 57% of the time" in wrong[1][1]


@pytest.mark.parametrize(
    ("stamp", "words"),
    [
        (lambda _: 0, "are zero"),
        (lambda _: EPOCH, "stand still"),
        (lambda now: now + 3600, "3600.00 s ahead"),
        (lambda now: now - 0.4, "0.40 s behind"),
    ],
)
def test_f17_wrong_stamps_warn_and_do_not_spoil_the_rate(stamp, words):
    values, ((level, message),) = traced(JOINTS, TIMES, lambda now: joints(stamp(now)))
    assert (values["rate"], values["loss"], level) == (pytest.approx(30), 0, WARNING)
    assert words in message


@pytest.mark.parametrize(
    ("sensor", "message", "level", "words"),
    [
        (CAMERA, lambda stamp: picture(stamp, "nv99"), FAULT, "encoding 'nv99'"),
        (CAMERA | {"size": [32, 32]}, picture, FAULT, "does not shrink"),
        (JOINTS | {"names": ["wrist"]}, joints, FAULT, "'wrist'"),
        (CAMERA, picture, WARNING, "never changes"),
    ],
)
def test_readings_are_decoded_and_preprocessed(sensor, message, level, words):
    _, ((found, text),) = traced(sensor, TIMES, message)
    assert found == level
    assert words in text


def test_small_shared_memory_is_a_fault_where_pictures_need_it(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(64 * 2**20))
    assert machine.shared_memory(needed=False).level == WARNING
    found = machine.shared_memory(needed=True)
    assert (found.level, "--shm-size" in found.message) == (FAULT, True)


def test_broken_rendering_is_only_a_warning_on_a_robot(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "crayons")
    found = machine.rendering(needed=False)
    assert found.level == WARNING
    assert "apt-get install" in found.message
    assert "unset MUJOCO_GL" in found.message


def test_without_an_argument_it_checks_the_machine_and_the_default_bundle(mm):
    result = mm("doctor")
    assert result.returncode == 0, result.stdout
    for words in "ExecutionProvider", "MuJoCo draws on", "MB free", "metaworld", "no faults":
        assert words in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.yaml", "No rig 'absent.yaml'"),
        (".", "holds no bundle.json"),
        ("rig.yaml --rig rig.yaml", "--rig binds a bundle"),
        ("--seconds nan", "Give 1 to 600"),
        ("rig.yaml", "'observation.state' is no ROS topic"),
    ],
)
def test_bad_input_gives_one_line_and_exit_2(mm, tmp_path, arguments, words):
    write_rig(tmp_path, {"joints": JOINTS | {"topic": "observation.state"}}, {"base": twist("/a")})
    result = mm("doctor", *arguments.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


def write_rig(folder, sensors, actions):
    (folder / "rig.yaml").write_text(
        yaml.safe_dump({"rate": 10, "sensors": sensors, "actions": actions})
    )
    return Rig.load(folder / "rig.yaml")


@pytest.fixture
def robot():
    """Someone else's nodes, under the name that this yields."""
    name, done, commands = f"/robot_{os.getpid()}", threading.Event(), []
    with Client(name) as client:
        node = type(client.node)("base", namespace=name, context=client.node.context)
        node.create_subscription(Twist, "cmd_vel", commands.append, 1)
        node.create_subscription(TwistStamped, "stamped", commands.append, 1)
        node.create_publisher(Imu, "silent", 1)
        publisher = node.create_publisher(JointState, "joints", qos_profile_sensor_data)

        def publish():
            start = time.time()
            for count in range(10**6):
                if done.wait(start + count / 20 - time.time()):
                    return
                publisher.publish(joints(start + count / 20 + 3600))

        thread = threading.Thread(target=publish)
        thread.start()
        yield name
        done.set()
        thread.join()
        node.destroy_node()


def examined(mm, *arguments):
    result = mm("doctor", "rig.yaml", "--seconds", 1.5, "--json", *arguments)
    document, found = json.loads(result.stdout), {}
    assert result.returncode == (0 if document["ok"] else 1)
    for finding in document["findings"]:
        found.setdefault(finding["subject"], []).append(finding)
    return document["ok"], found


@pytest.mark.realtime
def test_f12_each_fault_of_a_robot_is_told_apart_with_its_remedy(mm, tmp_path, robot):
    sensors = {
        "absent": JOINTS | {"topic": f"{robot}/jionts"},
        "mistyped": CAMERA | {"topic": f"{robot}/joints"},
        "silent": {"kind": "imu", "topic": f"{robot}/silent"},
        "unplugged": {"kind": "camera", "device": str(tmp_path / "usb-camera")},
    }
    write_rig(tmp_path, sensors, {"a": twist(f"{robot}/nobody"), "b": twist(f"{robot}/stamped")})
    well, found = examined(mm, "--namespace", f"doctor_{os.getpid()}")
    assert not well
    for subject, words in {
        "sensors.absent": f"Topics that would fit: {robot}/joints",
        "sensors.mistyped": "Wrong type sensor_msgs/msg/JointState",
        "sensors.silent": "has a publisher, but it sent nothing",
        "sensors.unplugged": "Plug the camera in",
        "actions.a": "Nothing subscribes",
        "actions.b": "`kind: twist_stamped`",
    }.items():
        (finding,) = found[subject]
        assert finding["level"] == FAULT
        assert words in finding["message"]


@pytest.mark.realtime
def test_a_sound_robot_passes_while_its_drivers_already_run(mm, tmp_path, robot):
    file, namespace = str(tmp_path / "a.avi"), f"doctor_{os.getpid()}"
    writer = cv2.VideoWriter(file, cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for shade in range(0, 250, 10):
        writer.write(np.full((48, 64, 3), shade, np.uint8))
    writer.release()
    sensors = {
        "joints": JOINTS | {"topic": f"{robot}/joints", "max_age": 2},
        "front": {"kind": "camera", "device": file, "max_age": 2},
    }
    with drivers(write_rig(tmp_path, sensors, {"base": twist(f"{robot}/cmd_vel")}), namespace):
        well, found = examined(mm, "--namespace", namespace)
    assert well, found
    assert found["sensors.joints"][0]["values"]["rate"] == pytest.approx(20, rel=0.25)
    assert found["sensors.joints"][0]["values"]["clock_offset"] == pytest.approx(3600, abs=1)
    assert found["sensors.joints"][-1]["level"] == WARNING
    assert found["sensors.front"][0]["values"]["rate"] == pytest.approx(10, rel=0.25)
    assert [finding["level"] for finding in found["actions.base"]] == [OK]
