"""Pose streams without ROS: axes, lost tracking, and bad input."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from scipy.spatial.transform import Rotation

from mm_perception.drivers import vmc
from mm_perception.drivers.merging import Merger
from mm_perception.drivers.playback import play
from mm_perception.drivers.tracking import Sieve, from_unity, from_webxr, is_pose
from mm_perception.drivers.vmc import Vmc
from mm_perception.drivers.webxr import Headset, Order
from mm_perception.motion import Demonstration, Library
from mm_perception.motion.spotting import Spotter

HALF = math.sqrt(0.5)
UNTURNED = [0.0, 0.0, 0.0, 1.0]
AHEAD_LEFT_UP_TURNED_LEFT = [3, 2, 1, 0, 0, HALF, HALF]
IN_WEBXR = [-2.0, 1.0, -3.0, 0.0, HALF, 0.0, HALF]
IN_UNITY = [-2.0, 1.0, 3.0, 0.0, -HALF, 0.0, HALF]


def osc(*messages):
    bundle = OscBundleBuilder(IMMEDIATELY)
    for address, *values in messages:
        bundle.add_content(build_msg(f"/VMC/Ext/{address}", values))
    return bundle.build().dgram


def heard(receiver, *messages, now=0.0):
    receiver.hear(osc(*messages), now)
    return receiver.take(now)


def frame(time, **fields):
    return json.dumps({"verb": "frame", "session": 1, "time": time, "head": IN_WEBXR} | fields)


def test_f26_a_vmc_device_has_ros_axes():
    seen = heard(Vmc({}), ("Hmd/Pos", "hmd", *IN_UNITY))
    assert seen["head"] == pytest.approx(AHEAD_LEFT_UP_TURNED_LEFT)


def test_f26_vmc_bones_are_chained_from_a_root_that_is_turned_left():
    seen = heard(
        Vmc({}),
        ("Root/Pos", "root", 0.0, 0.0, 1.0, *IN_UNITY[3:]),
        ("Bone/Pos", "Hips", 0.0, 1.0, 0.0, *UNTURNED),
        ("Bone/Pos", "Head", 0.0, 0.6, 0.1, *UNTURNED),
        ("Bone/Pos", "RightUpperArm", 0.2, 0.4, 0.0, *UNTURNED),
        ("Bone/Pos", "RightHand", 0.5, 0.0, 0.0, *UNTURNED),
        ("Blend/Val", "Joy", 1.0),
    )
    assert seen["head"] == pytest.approx([1, 0.1, 1.6, 0, 0, HALF, HALF], abs=1e-6)
    assert seen["right_hand"][:3] == pytest.approx([1.7, 0, 1.4], abs=1e-6)


@pytest.mark.parametrize("convert", [from_webxr, from_unity])
@given(turn=st.tuples(*[st.floats(-3, 3)] * 3), point=st.tuples(*[st.floats(-3, 3)] * 3))
def test_f26_converting_and_turning_commute(convert, turn, point):
    rotation = Rotation.from_rotvec(turn)
    pose = convert([*point, *rotation.as_quat()])
    turned_there = convert([*rotation.apply(point), *UNTURNED])[:3]
    assert Rotation.from_quat(pose[3:]).apply(pose[:3]) == pytest.approx(turned_there, abs=1e-9)


def test_vmc_controllers_get_their_sides_and_metres_win_over_the_avatars_scale():
    receiver = Vmc({})
    facing_back = ("Hmd/Pos", "hmd", 0.0, 1.6, 0.0, 0.0, 1.0, 0.0, 0.0)
    hands = [("Con/Pos/Local", s, x, 1.0, 0.0, *UNTURNED) for s, x in [("A", 0.25), ("B", -0.25)]]
    heard(receiver, facing_back, *hands)
    seen = heard(receiver, *hands, ("Con/Pos", "A", 9.0, 9.0, 9.0, *UNTURNED))
    assert (seen["left_hand"][1], seen["right_hand"][1]) == (-0.25, 0.25)


def test_vmc_serials_choose_any_device():
    seen = heard(
        Vmc({"left_hand": "T1"}), ("Tra/Pos", "T1", *IN_UNITY), ("Tra/Pos", "T2", *IN_UNITY)
    )
    assert list(seen) == ["left_hand"]


def test_f25_vmcs_flag_of_bad_tracking_loses_every_tracker_until_it_is_lifted():
    receiver, head = Vmc({}), ("Hmd/Pos", "hmd", *IN_UNITY)
    assert heard(receiver, ("OK", 1, 3, 0, 0), head)["head"] is None
    assert heard(receiver, head)["head"] is None
    assert heard(receiver, ("OK", 1, 3, 0, 1), head)["head"] is not None


def nested(depth):
    packet = build_msg("/VMC/Ext/Hmd/Pos", ["hmd", *IN_UNITY]).dgram
    for _ in range(depth):
        packet = b"#bundle\0" + bytes(8) + len(packet).to_bytes(4) + packet
    return packet


@pytest.mark.parametrize(
    "datagram",
    [
        b"",
        b"GET / HTTP/1.1",
        nested(1)[:-3],
        nested(2000),
        b"#bundle\0" + bytes(8) + (-4).to_bytes(4, signed=True),
        osc(("Hmd/Pos", "hmd", 1.0)),
        osc(("Hmd/Pos", "hmd", math.nan, *IN_UNITY[1:])),
        osc(("Hmd/Pos", "hmd", 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0)),
        osc(("OK", "yes")),
    ],
    ids=lambda datagram: str(len(datagram)),
)
def test_a_malformed_datagram_is_dropped_and_counted(datagram):
    receiver = Vmc({})
    receiver.hear(datagram, 0)
    assert (receiver.take(0), receiver.dropped) == ({}, 1)


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 255)), max_size=6))
def test_no_damage_to_a_datagram_raises_or_gives_what_is_no_pose(damage):
    packet = bytearray(osc(("OK", 1), ("Hmd/Pos", "h", *IN_UNITY), ("Bone/Pos", "Hips", *IN_UNITY)))
    for place, byte in damage:
        packet[place % len(packet)] = byte
    receiver = Vmc({})
    receiver.hear(bytes(packet), 0)
    assert all(pose is None or is_pose(pose) for pose in receiver.take(0).values())


def test_a_vmc_flood_is_dropped_and_counted_and_then_poses_come_again():
    receiver = Vmc({})
    for _ in range(vmc.MESSAGES_A_SECOND + 100):
        receiver.hear(b"/other\0\0,\0\0\0", 0)
    assert receiver.dropped == 100
    heard(receiver, *[("Tra/Pos", str(serial), *IN_UNITY) for serial in range(100)], now=1)
    assert len(receiver.devices) == vmc.MAX_DEVICES
    assert heard(receiver, ("Hmd/Pos", "0", *IN_UNITY), now=2)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[" * 2000,
        '{"verb": "dance"}',
        '{"verb": "name", "number": -1}',
        frame("soon"),
        frame(1, head=[1, 2, 3]),
        frame(1, head=[math.nan] * 7),
        frame(1, buttons={"right_hand": {"grip": "yes"}}),
    ],
    ids=range(8),
)
def test_a_malformed_message_of_the_page_is_dropped_and_counted(text):
    headset = Headset()
    assert (headset.hear(1, text, 0), headset.dropped) == (None, 1)


def test_frames_that_waited_in_the_network_or_are_another_headsets_are_dropped():
    headset = Headset()
    assert headset.hear(1, frame(5.0), 100.0).time == pytest.approx(100)
    assert headset.hear(1, frame(5.1), 100.2).time == pytest.approx(100.1, abs=0.01)
    assert headset.hear(1, frame(5.2), 101.0) is None
    assert headset.hear(2, frame(9.0), 101.0) is None
    assert headset.hear(2, '{"verb": "stop"}', 101.0) == Order(verb="stop")
    assert headset.hear(2, frame(11.0), 103.0)
    assert headset.dropped == 2


def spotted(spoil=lambda time, sighting: sighting, lag=0.0):
    """The motions in a wave that goes as it does live, with the head's messages late by `lag`."""
    sieve, merger, spotter, sent, found = Sieve(), Merger(), Spotter(Library()), [], []
    for time in np.arange(0, 7, 1 / 50):
        up = 0.4 * math.sin(math.pi * np.clip((time - 1) / 2, 0, 1))
        places = {"head": [0, 0, 1.6], "right_hand": [0.3, -0.2 - up, 1 + up]}
        sighting = spoil(time, {name: np.array([*p, *UNTURNED]) for name, p in places.items()})
        for name, pose in sieve.sift(sighting, time).items():
            sent.append((time + lag * (name == "head"), name, time, pose))
    for arrival, name, time, pose in sorted(sent, key=lambda message: message[:2]):
        merger.add(name, time, pose, arrival)
        for at, poses in merger.frames(arrival):
            found.append(spotter.feed(at, {name: pose[:3] for name, pose in poses.items()}))
    return list(filter(None, found))


def test_topics_that_arrive_out_of_step_give_the_same_motion():
    (prompt,), (late,) = spotted(), spotted(lag=0.3)
    assert late.demonstration.times == pytest.approx(prompt.demonstration.times)


@pytest.mark.parametrize(
    ("seconds", "spoilt"),
    [
        (0.4, lambda seen: {"head": seen["head"]}),
        (0.4, lambda seen: {}),
        (0.01, lambda seen: seen | {"right_hand": None}),
        (0.01, dict.fromkeys),
        (0.01, lambda seen: seen | {"right_hand": np.array([0, 0, 0, *UNTURNED])}),
        (9.0, lambda seen: seen | {"right_hand": np.array([0, 0, 0, *UNTURNED])}),
        (0.01, lambda seen: seen | {"head": np.array([0, 0, 1.6, 0, 0, 0, 0])}),
        (0.1, lambda seen: seen | {"right_hand": np.array([3, 0, 1, *UNTURNED])}),
    ],
    ids=["missing", "silent", "flagged", "recentred", "origin", "stuck", "no-turn", "teleport"],
)
def test_f25_lost_tracking_aborts_the_motion_and_nothing_is_recognised(seconds, spoilt):
    assert not spotted(lambda time, seen: spoilt(seen) if 0 <= time - 1.795 < seconds else seen)


@pytest.mark.parametrize("rate", [10, 72, 200])
@pytest.mark.parametrize("fault", [None, "empty", "origin", "teleport", "no rows"])
def test_f25_a_file_is_played_with_its_losses(rate, fault):
    times = np.arange(2 * rate) / rate
    hand = [0.3, -0.2, 1] + 0.5 * np.sin(np.pi * times / 2)[:, None] * [0, -1, 1]
    lost = (times > 0.8) & (times < 1.3)
    hand[0] = np.nan  # a tracker that wakes late has lost nothing
    hand[lost] = {"empty": np.nan, "origin": 0, "teleport": [2, 0, 1]}.get(fault, hand[lost])
    kept = ~lost | (fault != "no rows")
    head = np.tile([0, 0, 1.6], (kept.sum(), 1))
    clip = Demonstration(times[kept], {"head": head, "right_hand": hand[kept]})
    spotter, found = Spotter(Library()), 0
    for time, sighting, _ in play(clip):
        positions = {name: pose[:3] for name, pose in sighting.items() if pose is not None}
        found += spotter.feed(time, positions) is not None
    assert (found, spotter.aborted) == ((0, 1) if fault else (1, 0))
