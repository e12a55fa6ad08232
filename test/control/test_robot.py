"""A small robot of stock topics, from its recordings to the live graph."""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import yaml
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState, LaserScan
from stacks import running
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mm_control import Agent
from mm_perception.bundle import Bundle
from mm_perception.data import replay
from mm_perception.data.episodes import Episodes
from mm_perception.data.opening import open_recording
from mm_perception.errors import InputError
from mm_perception.networks import Networks
from mm_perception.rig import Rig

pytestmark = pytest.mark.realtime

NOISE = np.random.default_rng(0)
ARM, HAND, BASE = "/arm_controller/joint_trajectory", "/gripper_controller/commands", "/cmd_vel_raw"


def picture(target, scale=1):
    """A light, which shows the way to go, over a pattern."""
    pixels = (np.indices((24, 32)).sum(0) // 4 % 2 * 40 + 60)[..., None].repeat(3, 2)
    pixels[8:16, round(14 + 10 * target) :][:, :5] = 30, 30, 240
    pixels = (pixels + NOISE.integers(-3, 4, pixels.shape)).astype(np.uint8)
    pixels = pixels.repeat(scale, 0).repeat(scale, 1)
    height, width, _ = pixels.shape
    return Image(height=height, width=width, step=3 * width, encoding="bgr8", data=pixels.tobytes())


def joints(elbow):
    positions = np.array([0.02, elbow]) + NOISE.normal(0, 1e-4, 2)
    return JointState(name=["finger", "elbow"], position=positions.tolist())


def demonstration(target):
    for tick in range(20):
        now, elbow = tick / 10, 0.03 * tick * target
        yield now, "/front/image_raw", picture(target)
        yield now + 0.001, "/side/image_raw", picture(-target)
        yield now + 0.002, "/joint_states", joints(elbow)
        point, twist = JointTrajectoryPoint(positions=[elbow + 0.03 * target]), Twist()
        twist.linear.x = 0.3 + 0.2 * target
        yield now + 0.01, ARM, JointTrajectory(joint_names=["elbow"], points=[point])
        yield now + 0.01, BASE, twist
        yield now + 0.01, HAND, Float64MultiArray(data=[0.02 + 0.001 * tick])


def write_bag(path, messages):
    store, connections = get_typestore(Stores.ROS2_JAZZY), {}
    with Writer(path, version=9) as writer:
        for at, topic, message in messages:
            if topic not in connections:
                kind = f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], round((100 + at) * 1e9), serialize_message(message))


def mm(folder, *arguments):
    command = [sys.executable, "-m", "mm_control", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot")
    for index, target in enumerate(np.random.default_rng(0).uniform(-1, 1, 36)):
        write_bag(folder / f"demos/{index}", demonstration(target))
    drafted = mm(folder, "init", "demos", "--out", "robot")
    assert drafted.returncode == 0, drafted.stderr
    return folder


@pytest.fixture(scope="module")
def bundle(folder):
    trained = mm(folder, "train", "robot/recipe.yaml", "policy.steps=500", "policy.batch=24")
    assert trained.returncode == 0, trained.stderr
    return folder / "runs/robot"


def test_init_finds_the_sensors_and_commands_and_never_overwrites(folder):
    rig = Rig.load(folder / "robot/rig.yaml")
    assert (rig.rate, set(rig.optional), rig.required) == (10, {"front", "side"}, ("joints",))
    assert {name: (group.kind, group.names) for name, group in rig.actions.items()} == {
        "arm": ("joint_trajectory", ("elbow",)),
        "cmd_vel": ("twist", ("linear.x",)),
        "gripper": ("gripper", ("finger",)),
    }
    assert rig.actions["cmd_vel"].low + rig.actions["cmd_vel"].high == pytest.approx(
        (0, 0.5), abs=0.02
    )
    assert "exists already" in mm(folder, "init", "demos", "--out", "robot").stderr


def test_replay_pairs_each_reading_with_the_command_that_answered_it(folder, tmp_path):
    messages = [m for m in demonstration(1.0) if not (m[1] == "/side/image_raw" and m[0] > 1)]
    messages[60][2].data = b"cut"  # the front picture at 1 s
    write_bag(tmp_path / "bag", messages)
    rig, recording = Rig.load(folder / "robot/rig.yaml"), open_recording(tmp_path / "bag")
    episodes = Episodes.load(replay.replay(recording, rig, tmp_path), list(rig.sensors))
    elbow = episodes.readings["joints"][:, rig.sensors["joints"].names.index("elbow")]
    np.testing.assert_allclose(episodes.actions[:, 0], elbow + 0.03, atol=1e-3)
    np.testing.assert_array_equal(episodes.sent[1:], episodes.actions[:-1])
    assert 18 <= len(episodes) <= 20
    assert (~episodes.present["front"]).sum() == 1
    assert list(episodes.present["side"][[5, -1]]) == [True, False]
    assert "1 messages of front are unusable" in recording.problems[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/front/image_raw", "/frnt", "No topic for front, '/frnt'.*/front/image_raw"),
        ("kind: camera, topic: /front", "kind: scan, topic: /front", "which a scan cannot read"),
        ("kind: camera, topic: /front", "kind: depth, topic: /front", "its encoding 'bgr8'"),
        ("elbow", "elbwo", "no joint 'elbwo'|lack a joint"),
        (BASE, "/nowhere", "No topic for cmd_vel"),
    ],
)
def test_a_rig_that_does_not_fit_the_recording_is_refused(folder, tmp_path, old, new, message):
    (tmp_path / "rig.yaml").write_text((folder / "robot/rig.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        replay.replay(open_recording(folder / "demos"), Rig.load(tmp_path / "rig.yaml"), tmp_path)


def test_either_camera_earns_trust_and_the_joints_alone_do_not(folder, bundle):
    result = json.loads(mm(folder, "eval", bundle, "--json").stdout)
    assert result["trusted"] == {"all": True, "front": True, "side": True, "none": False}
    assert (result["metric"], result["episodes"]) == ("error", 6)
    assert result["scores"]["all"] == Bundle.load(bundle).evidence.scores["all"].mean
    assert result["scores"]["all"] < 0.8 * result["baselines"]["blind"]["none"]


def test_its_report_comes_from_the_held_out_recordings(folder, bundle):
    assert mm(folder, "report", bundle, "--out", "report.html").returncode == 0
    assert "You can lose any one of" in (folder / "report.html").read_text()


def test_f20_the_agent_acts_on_what_a_larger_picture_shows(bundle):
    agent = Agent.load(bundle)
    assert not agent.step({}).action.size  # it cannot know where to hold the arm
    for target in -0.8, 0.8:
        agent.reset()
        for _ in range(8):
            front = agent.rig.sensors["front"].decode(picture(target, scale=5))
            state = agent.rig.sensors["joints"].decoder()(joints(0.0), 0)
            step = agent.step({"front": front, "joints": state})
        assert step.action[1] == pytest.approx(0.3 + 0.2 * target, abs=0.08)


class Robot:
    """Publishes like someone else's drivers: one camera best-effort, and wrong stamps."""

    def __init__(self, stack):
        node, self.stack, self.elbow, self.silent = stack.client.node, stack, 0.1, set()
        self.publishers = {
            "front": node.create_publisher(Image, "/front/image_raw", 10),
            "side": node.create_publisher(Image, "/side/image_raw", qos_profile_sensor_data),
            "joints": node.create_publisher(JointState, "/joint_states", 10),
        }
        self.arm = stack.client.listen(ARM, "trajectory_msgs/msg/JointTrajectory")
        self.base = stack.client.listen(BASE, "geometry_msgs/msg/Twist")
        self.hand = stack.client.listen(HAND, "std_msgs/msg/Float64MultiArray")
        node.create_timer(0.1, self.publish)

    def publish(self):
        if self.arm:
            self.elbow = min(self.arm[-1][1].points[0].positions[0], 0.3)
        messages = {"front": picture(0.5), "side": picture(-0.5), "joints": joints(self.elbow)}
        messages["front"].header.stamp.sec = int(time.time()) + 3600
        for name in self.publishers.keys() - self.silent:
            self.publishers[name].publish(messages[name])

    def start(self):
        def armed():
            try:
                return self.stack.client.arm()
            except InputError:
                return False

        self.stack.until(armed)
        self.stack.next(self.base, lambda twist: twist.linear.x > 0.1)

    def falls_silent_after_the_stop(self):
        self.stack.status(lambda status: status["guard"] == "disarmed")
        self.stack.until(lambda: self.base and time.monotonic() - self.base[-1][0] > 1)
        assert self.base[-1][1] == Twist()
        assert self.arm[-1][1].points[0].positions[0] > 0.05  # never position zero


@pytest.fixture(scope="module")
def shared_robot(bundle):
    with running(f"bundle:={bundle}") as stack:
        yield Robot(stack)


@pytest.fixture
def robot(shared_robot):
    shared_robot.stack.status(lambda status: set(status["sensors"].values()) == {"ok"})
    yield shared_robot
    shared_robot.stack.client.stop()
    shared_robot.stack.client.wait(0.2)
    shared_robot.silent, shared_robot.elbow = set(), 0.1
    for heard in shared_robot.arm, shared_robot.base:
        heard.clear()


def test_f17_disarmed_it_shows_its_actions_sends_nothing_and_only_warns_of_stamps(robot):
    actions = robot.stack.client.listen("action", "mm_msgs/msg/Action")
    robot.stack.next(actions, lambda action: action.trusted and len(action.values) == 3)
    status = robot.stack.status()
    assert (status["guard"], robot.arm, robot.base) == ("disarmed", [], [])
    assert "stamps are +3" in status["reasons"]["front"]
    assert "stamps are zero" in status["reasons"]["side"]


def test_it_arms_without_a_jump_and_goes_on_with_one_camera(robot):
    robot.start()
    first = robot.arm[0][1]
    assert first.points[0].positions[0] == pytest.approx(0.1, abs=0.06)
    assert (first.joint_names, first.header.stamp.sec) == (["elbow"], 0)
    assert first.points[0].time_from_start.nanosec == 10**8
    robot.silent = {"front"}
    robot.stack.status(lambda status: "is silent" in status["reasons"].get("front", ""))
    robot.stack.next(robot.base, lambda twist: twist.linear.x > 0.1)
    robot.silent = {"front", "side"}
    robot.falls_silent_after_the_stop()


def test_a_second_stack_cannot_command_the_same_robot(robot, folder, bundle):
    second = mm(folder, "run", f"bundle:={bundle}", "namespace:=second")
    assert (second.returncode, "already commands" in second.stderr) == (2, True)


def test_arming_is_refused_far_from_the_demonstrations(robot):
    robot.elbow = 3.0
    robot.stack.client.wait(0.5)
    with pytest.raises(InputError, match="elbow is at 3, outside its limits"):
        robot.stack.client.arm()


def test_a_fault_on_someone_elses_topic_is_noticed(robot):
    robot.stack.client.fault("side", "black")
    robot.stack.status(lambda status: status["sensors"]["side"] == "blank")
    robot.stack.client.plug("side", plugged=False)
    robot.stack.status(lambda status: status["sensors"]["side"] == "missing")
    robot.stack.client.plug("side")


@pytest.mark.parametrize("node", ["perception", "guard"])
def test_f22_after_a_kill_the_robot_is_stopped_and_stays_so(robot, node):
    robot.start()
    pid = robot.stack.status()["pids"][node]
    os.kill(pid, signal.SIGKILL if node == "guard" else signal.SIGSTOP)
    robot.stack.next(robot.base, lambda twist: twist == Twist())
    first = time.monotonic()
    robot.stack.until(lambda: time.monotonic() - robot.base[-1][0] > 1)
    if node == "perception":
        os.kill(pid, signal.SIGCONT)
    else:  # this listener might have been a logger, with the robot still to be discovered
        assert robot.base[-1][0] - first > 1
    robot.falls_silent_after_the_stop()


@pytest.fixture
def rebound(bundle, tmp_path):
    """Arguments that bind the bundle to topics of this test's own."""
    rig = Bundle.load(bundle).rig.model_dump(mode="json", exclude_defaults=True)
    for name, entry in [*rig["sensors"].items(), *rig["actions"].items()]:
        entry["topic"] = f"/other/{name}"
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
    return f"bundle:={bundle}", f"rig:={tmp_path / 'rig.yaml'}"


def test_f12_f13_wrong_topics_are_told_apart_and_no_large_picture_is_lost(rebound):
    with running(*rebound) as stack:
        stack.client.node.create_publisher(String, "/other/side", 1)
        status = stack.status(lambda status: "wrong type" in status["reasons"].get("side", ""))
        assert status["reasons"]["front"] == "no publisher on /other/front"
        front = stack.client.node.create_publisher(Image, "/other/front", 10)
        stack.until(front.get_subscription_count)
        stack.status(lambda status: "is silent" in status["reasons"]["front"])
        reports = stack.client.listen("status", "diagnostic_msgs/msg/DiagnosticArray")
        for count in range(1, 16):
            front.publish(picture(0, scale=20))
            counted = KeyValue(key="messages", value=str(count))
            stack.until(lambda c=counted: any(c in s.values for _, r in reports for s in r.status))


def test_f18_f20_a_slow_simulators_recording_gives_the_latent_of_training(
    bundle, rebound, tmp_path
):
    moment = {topic: message for _, topic, message in islice(demonstration(0.7), 6)}
    write_bag(tmp_path / "bag", [(t / 10, *item) for t in range(4) for item in moment.items()])
    trained = Bundle.load(bundle)
    paths = replay.replay(open_recording(tmp_path / "bag"), trained.rig, tmp_path)
    readings, networks = Episodes.load(paths, list(trained.rig.sensors)).readings, Networks(trained)
    expected = networks.fuse({name: networks.encode(name, x[:1]) for name, x in readings.items()})[
        0
    ]
    with running(*rebound, "use_sim_time:=true") as stack:
        node, latents = stack.client.node, stack.client.listen("latent", "mm_msgs/msg/Latent")
        clock = node.create_publisher(Clock, "/clock", 10)
        sources = [
            (node.create_publisher(type(moment[s.topic]), f"/other/{name}", 1), moment[s.topic])
            for name, s in trained.rig.sensors.items()
        ]
        stack.until(lambda: all(source.get_subscription_count() for source, _ in sources))
        for tick in range(1, 6):  # at a fifth of real time, in which readings would be too old
            for source, message in sources:
                source.publish(message)
            stack.client.wait(0.5)
            clock.publish(Clock(clock=Time(nanosec=tick * 10**8)))
        stack.client.wait(0.3)
    assert len(latents[-1][1].used) == 3
    np.testing.assert_allclose(latents[-1][1].values, expected[0], atol=1e-5)


@pytest.mark.skipif("MM_DATA" not in os.environ, reason="MM_DATA does not name the public data")
def test_the_neato_bag_trains_and_replays_through_the_live_graph(tmp_path):
    bag = Path(os.environ["MM_DATA"], "ros2_bags/neato_sqlite3")
    assert mm(tmp_path, "init", bag, "--out", "neato").returncode == 0
    trained = mm(tmp_path, "train", "neato/recipe.yaml", "policy.steps=200")
    assert trained.returncode == 0, trained.stderr
    with (
        running(f"bundle:={tmp_path / 'runs/neato'}") as stack,
        AnyReader([bag], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader,
    ):
        latents = stack.client.listen("latent", "mm_msgs/msg/Latent")
        actions = stack.client.listen("action", "mm_msgs/msg/Action")
        kinds = {"/scan": LaserScan, "/stable_scan": LaserScan, "/odom": Odometry}
        out = {t: stack.client.node.create_publisher(kind, t, 10) for t, kind in kinds.items()}
        stack.status()
        began = time.monotonic()
        for connection, at, data in reader.messages(stop=reader.start_time + 6 * 10**9):
            stack.client.wait(began + (at - reader.start_time) / 1e9 - time.monotonic())
            if connection.topic in out:
                out[connection.topic].publish(bytes(data))
    assert {"scan", "stable_scan", "odom"} in [set(latent.used) for _, latent in latents]
    assert np.isfinite([action.values for _, action in actions]).all()
    assert any(any(action.values) for _, action in actions)
