"""`mm motion live` on VMC, on other people's topics, and on a file."""

import math
import socket

import pytest
from headsets import free_port, started
from nav_msgs.msg import Odometry
from pythonosc.udp_client import SimpleUDPClient
from rclpy.qos import qos_profile_sensor_data

from mm_control.motion_graph import MotionSettings, plan
from mm_perception.drivers.tracking import pose_of
from mm_perception.errors import InputError
from mm_perception.motion import Library
from mm_perception.motion.reading import read

pytestmark = pytest.mark.realtime

HALF = math.sqrt(0.5)
AHEAD_LEFT_UP_TURNED_LEFT = pytest.approx([3, 2, 1, 0, 0, HALF, HALF], abs=1e-5)
LIVE = ("motion", "live", "vr_port:=0")


def first_head(live, send=lambda: None):
    heard = live.client.listen("sensors/head", "geometry_msgs/msg/PoseStamped")
    live.until(lambda: send() or heard)
    return pose_of(heard[0][1])


def test_f26_vmc_is_published_in_ros_axes_and_rubbish_is_counted(tmp_path):
    port = free_port(socket.SOCK_DGRAM)
    with (
        started(tmp_path, *LIVE, "source:=vmc", f"vmc_port:={port}", "head:=1e5") as live,
        SimpleUDPClient("127.0.0.1", port) as sender,
    ):
        live.says("Listening for VMC")
        sender.send_message("/VMC/Ext/Hmd/Pos", "rubbish")
        pose = ["1e5", -2.0, 1.0, 3.0, 0.0, -HALF, 0.0, HALF]
        sent = first_head(live, lambda: sender.send_message("/VMC/Ext/Tra/Pos", pose))
        assert sent == AHEAD_LEFT_UP_TURNED_LEFT
        live.until(lambda: live.report("poses")["dropped"] == "1")


def test_f26_best_effort_odometry_without_stamps_keeps_its_axes(tmp_path):
    with started(tmp_path, *LIVE, "source:=topics", "head:=/their/head") as live:
        theirs = live.client.node.create_publisher(Odometry, "/their/head", qos_profile_sensor_data)
        odometry = Odometry()
        p, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        p.x, p.y, p.z, q.z, q.w = 3.0, 2.0, 1.0, HALF, HALF
        assert first_head(live, lambda: theirs.publish(odometry)) == AHEAD_LEFT_UP_TURNED_LEFT
        live.until(lambda: theirs.publish(odometry) or live.report("motion")["tracked"] == "head")


def test_f26_a_file_keeps_its_axes_and_its_one_motion_is_recognised(tmp_path):
    rows = ["time,head_x,head_y,head_z,head_qx,head_qy,head_qz,head_qw,location"]
    rows += [
        f"{n / 30},3,2,{1 + 0.4 * math.sin(math.pi * n / 30)},0,0,{HALF},{HALF},hall"
        for n in range(31)
    ]
    (tmp_path / "rise.csv").write_text("\n".join(rows))
    library = Library.open(tmp_path / "motions.db")
    library.teach("rise", read(tmp_path / "rise.csv"))
    with started(tmp_path, *LIVE, "source:=rise.csv") as live:
        live.says(r"Motion 1 .* is 'rise'")
        live.says("has ended")
        live.types("heard")
        live.says("Learnt")
    assert "Motion 2" not in live.output
    (heard,) = library.demonstrations("heard")  # as it came through the pose topics
    assert [
        *heard.positions["head"][0],
        *heard.orientations["head"][0],
    ] == AHEAD_LEFT_UP_TURNED_LEFT
    assert set(heard.location) == {"hall"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sorce:=vmc", "No argument 'sorce'"),
        ("source:=vcm", "No source 'vcm'"),
        ("head:=/pose", "source:=topics"),
        ("source:=topics head:=pose", "no full ROS topic"),
        ("source:=topics head:=/mm/sensors/left_hand", "where left_hand goes"),
        ("source:=vmc left_hand:=A right_hand:=A", "same source"),
        ("vr_port:=0", "needs the page"),
        ("vr_port:=70000", "vr_port"),
        ("library:=absent/motions.db", "absent"),
    ],
)
def test_bad_arguments_are_named_before_anything_starts(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        plan(MotionSettings.parse(words.split()))
