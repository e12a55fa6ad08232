import array
import errno
import fcntl
import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
import time
from collections import Counter

import cv2
import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from mcap.reader import make_reader
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

from mm_control import dds
from mm_perception.data import take as takes
from mm_perception.data.opening import open_recording
from mm_perception.data.take import Take
from mm_perception.errors import InputError

NUMBER = "std_msgs/msg/Int32", b"\0\1\0\0\7\0\0\0"
RIG = """
rate: 30
sensors:
  left: {kind: camera, topic: /NAME/left}
  right: {kind: camera, topic: right}
  joints: {kind: joints, topic: /NAME/joints, names: [a]}
actions:
  base: {kind: twist, topic: /NAME/drive, names: [x], low: [-1], high: [1]}
"""


def until(condition, meanwhile=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        meanwhile()
    return result


class Robot:
    """Stock publishers at 30 Hz, and a real `mm record` that listens to them."""

    def __init__(self, folder, context):
        self.name, self.folder, self.out = f"take{time.monotonic_ns()}", folder, folder / "out"
        self.node = rclpy.create_node("robot", namespace=self.name, context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.cameras = [self.node.create_publisher(Image, side, 100) for side in ("left", "right")]
        self.joints = self.node.create_publisher(JointState, "joints", qos_profile_sensor_data)
        self.drive = self.node.create_publisher(Twist, "drive", 100)
        self.size, self.ticks, self.recorder = (16, 12), 0, None
        (folder / "rig.yaml").write_text(RIG.replace("NAME", self.name))

    def launch(self, *options, stdin=subprocess.DEVNULL, **others):
        command = ["record", "rig.yaml", "--out", "out", "--namespace", self.name, *options]
        with (self.folder / "said").open("w") as said:
            self.recorder = subprocess.Popen(
                [sys.executable, "-m", "mm_control", *command],
                **{"cwd": self.folder, "stdin": stdin, "stdout": said, "stderr": said} | others,
            )

    def tick(self):
        width, height = self.size
        image = Image(width=width, height=height, step=3 * width, encoding="rgb8")
        image.data = array.array("B", bytes([self.ticks % 256]) * (3 * width * height))
        image.header.stamp.sec = self.ticks
        for camera in self.cameras:
            camera.publish(image)
        self.joints.publish(JointState(name=["a"], position=[float(self.ticks)]))
        self.ticks += 1
        self.executor.spin_once(0)
        time.sleep(-time.monotonic() % (1 / 30))

    def run(self, ticks):
        for _ in range(ticks):
            self.tick()

    def await_words(self, words):
        def said():
            text = (self.folder / "said").read_text()
            assert words in text or self.recorder.poll() is None, text
            return words in text

        until(said, self.tick)

    def call(self, verb):
        client = self.node.create_client(Trigger, f"record/{verb}")
        until(client.service_is_ready, self.tick)
        self.run(3)  # for the answer's way back to be discovered
        future = client.call_async(Trigger.Request())
        until(future.done, self.tick)
        return future.result()


@pytest.fixture
def robot(tmp_path):
    context = rclpy.Context()
    context.init()
    robot = Robot(tmp_path, context)
    yield robot
    if robot.recorder:
        robot.recorder.terminate()
        robot.recorder.wait(60)
    robot.node.destroy_node()
    context.shutdown()


@pytest.mark.realtime
def test_f13_services_record_two_large_cameras_without_loss_for_other_tools_too(robot):
    (robot.out / "episode_0007").mkdir(parents=True)
    robot.size = 640, 480
    robot.launch()
    robot.await_words("All sensors heard")
    assert not robot.call("keep").success
    assert robot.call("start").success
    assert "is under way" in robot.call("start").message
    assert robot.call("discard").success
    assert robot.call("start").success
    first = robot.ticks
    for _ in range(60):
        robot.drive.publish(Twist())
        robot.tick()
    for publisher in *robot.cameras, robot.drive:
        publisher.wait_for_all_acked()
    kept = robot.call("keep")
    assert kept.success
    assert "60 messages" in kept.message
    assert sorted(path.name for path in robot.out.iterdir()) == ["episode_0007", "episode_0008"]

    recording = open_recording(robot.out)
    for side in "left", "right":
        images = [m.content for m in recording.messages(0, [f"/{robot.name}/{side}"])]
        assert {image.header.stamp.sec for image in images} >= set(range(first, first + 60))
        assert all((image.data == image.header.stamp.sec % 256).all() for image in images)
    assert recording.problems == []
    counts = {topic: stream.count for topic, stream in recording.streams().items()}
    assert counts[f"/{robot.name}/joints"] > 30  # best-effort
    with AnyReader([robot.out / "episode_0008"]) as reader:  # with the bag's definitions alone
        assert counts == Counter(
            link.topic
            for link, _, payload in reader.messages()
            if reader.deserialize(payload, link.msgtype)
        )
    with next(robot.out.glob("*/*.mcap")).open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages()
        assert Counter(channel.topic for _, channel, _ in messages) == counts


def test_f29_episode_is_readable_after_a_kill(robot):
    robot.launch()
    robot.await_words("All sensors heard")
    robot.call("start")
    until(lambda: next(robot.out.glob("*/*.mcap")).stat().st_size > 30_000, robot.tick)
    robot.recorder.kill()
    robot.recorder.wait()
    dds.remove_dead_segments()
    recording = open_recording(robot.out)
    ticks = [m.content.header.stamp.sec for m in recording.messages(0, [f"/{robot.name}/left"])]
    assert len(ticks) > 10
    assert ticks == list(range(ticks[0], ticks[-1] + 1))
    assert "mcap recover" in str(recording.problems)


def test_keys_work_and_ctrl_c_keeps_what_is_under_way(robot):
    keyboard, terminal = pty.openpty()
    usual = termios.tcgetattr(terminal)
    robot.launch(
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    robot.await_words("All sensors heard")
    for key, words in [
        (b" ", "Recording out/episode_0001"),
        (b" ", "Kept out/episode_0001"),
        (b"s", "Recording out/episode_0002"),
        (b"d", "Discarded out/episode_0002"),
        (b" ", "Discarded out/episode_0002.\nRecording out/episode_0002"),
        (b"\x03", "Kept out/episode_0002"),
    ]:
        robot.run(5)
        os.write(keyboard, key)
        robot.await_words(words)
    assert robot.recorder.wait(60) == 0
    assert termios.tcgetattr(terminal) == usual
    robot.await_words("drive was silent throughout")
    recording = open_recording(robot.out)
    assert (recording.episodes, recording.problems) == (2, [])
    os.close(keyboard)
    os.close(terminal)


def test_f12_silent_sensor_refuses_the_start_with_the_reason(robot):
    robot.node.destroy_publisher(robot.cameras.pop())
    robot.cameras.pop()
    robot.launch()
    robot.await_words(f"the publisher of /{robot.name}/left is silent")
    refusal = robot.call("start")
    assert not refusal.success
    assert f"/{robot.name}/left is silent; no publisher on /{robot.name}/right" in refusal.message
    assert not any(robot.out.iterdir())
    robot.recorder.send_signal(signal.SIGTERM)
    assert robot.recorder.wait(60) == 0


def test_own_driver_and_a_late_command_of_another_type_are_recorded(robot):
    film = cv2.VideoWriter(
        str(robot.folder / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (64, 48)
    )
    for shade in range(900):
        film.write(np.full((48, 64, 3), shade % 256, np.uint8))
    film.release()
    rig = robot.folder / "rig.yaml"
    rig.write_text(rig.read_text().replace("topic: right", f"device: {robot.folder}/a.avi"))
    robot.node.destroy_publisher(robot.drive)
    robot.launch()
    robot.await_words("All sensors heard")
    assert robot.call("start").success
    drive = robot.node.create_publisher(TwistStamped, "drive", 10)
    until(drive.get_subscription_count, robot.tick)
    for _ in range(15):
        drive.publish(TwistStamped())
        robot.tick()
    assert robot.call("keep").success
    streams = open_recording(robot.out).streams()
    assert streams[f"/{robot.name}/sensors/right/image_raw"].count > 5
    assert streams[f"/{robot.name}/drive"].type == "geometry_msgs/msg/TwistStamped"


def test_account_names_a_gap_and_an_empty_episode_is_not_kept(tmp_path):
    assert not Take(tmp_path).keep({"/a": 0.5})[0]
    assert not any(tmp_path.iterdir())
    take = Take(tmp_path)
    for tenth in range(30):
        for topic in ["/a", "/b"] if tenth < 10 else ["/a"]:
            take.add(tenth * 10**8, topic, *NUMBER)
    is_kept, account = take.keep({"/a": 0.5, "/b": 0.5, "/c": None})
    assert is_kept
    assert "/a  30 messages at 10.0 Hz" in account
    assert "/b was silent for 2.0 s" in account
    assert account.count("Warning") == 1


def test_filling_disk_ends_the_episode_whole_and_refuses_the_next(tmp_path, monkeypatch):
    take = Take(tmp_path)
    take.add(0, "/a", *NUMBER)
    until(lambda: next(take.folder.iterdir()).stat().st_size > 200)
    monkeypatch.setattr(takes, "RESERVE_BYTES", shutil.disk_usage(tmp_path).total)
    until(lambda: take.failure)
    is_whole, account = take.keep({"/a": 1})
    assert not is_whole
    assert "disk is full" in account
    recording = open_recording(tmp_path)
    assert (recording.streams()["/a"].count, recording.problems) == (1, [])
    with pytest.raises(InputError, match="is full"):
        Take(tmp_path)


def test_failed_write_is_reported_and_what_was_written_stays(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", refuse)
    take = Take(tmp_path)
    take.add(0, "/a", *NUMBER)
    is_whole, account = take.keep({"/a": 1})
    assert not is_whole
    assert "No space left" in account
    assert open_recording(tmp_path).streams()["/a"].count == 1


@pytest.mark.parametrize(
    ("topic", "out", "cause"),
    [("/a", "rig.yaml", "Cannot record in rig.yaml"), ("a.b", "out", "'a.b' is no ROS topic")],
)
def test_bad_input_gives_one_line_and_exit_2(mm, tmp_path, topic, out, cause):
    (tmp_path / "rig.yaml").write_text(RIG.replace("/NAME/left", topic))
    result = mm("record", "rig.yaml", "--out", out)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
