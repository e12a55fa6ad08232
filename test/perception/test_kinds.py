import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, WrenchStamped
from hypothesis import given
from hypothesis import strategies as st
from mm_msgs.msg import Audio
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CompressedImage, Image, Imu, JointState, LaserScan

from mm_perception.errors import InvalidReadingError
from mm_perception.intake import decode
from mm_perception.kinds import KINDS
from mm_perception.kinds.camera import ENCODINGS
from mm_perception.nodes.stack_node import message_type


@pytest.mark.parametrize("name", ["left", "hand"])
def test_a_reading_survives_its_message(rig, readings, name):
    sensor = rig.sensors[name]
    message = message_type(sensor.TYPES[0])()
    sensor.fill(message, readings[name])
    np.testing.assert_array_equal(sensor.preprocess(sensor.decode(message)), readings[name])


def test_f14_padded_rows_decode_like_packed_ones(rig, readings):
    padded = np.pad(readings["left"].reshape(64, -1), [(0, 0), (0, 8)], constant_values=9)
    message = Image(height=64, width=64, step=200, encoding="rgb8", data=padded.tobytes())
    np.testing.assert_array_equal(rig.sensors["left"].decode(message), readings["left"])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"data": bytes(100)}, "100 bytes"), ({"encoding": "xyz"}, "'xyz'"), ({"step": 1}, "rows of")],
)
def test_a_malformed_image_is_named(rig, fields, reason):
    whole = {"height": 64, "width": 64, "step": 192, "encoding": "rgb8", "data": bytes(64 * 192)}
    with pytest.raises(InvalidReadingError, match=reason):
        rig.sensors["left"].decode(Image(**whole | fields))


def test_f20_a_larger_picture_is_shrunk_to_the_trained_size(rig, readings):
    large = readings["left"].repeat(3, 0).repeat(3, 1)
    np.testing.assert_array_equal(rig.sensors["left"].preprocess(large), readings["left"])


def sensor(kind, **keys):
    return KINDS[kind](kind=kind, **keys)


def image(encoding, pixel, *, big=False):
    row = bytes(pixel) * (2 if "yu" in encoding else 4)
    return Image(
        height=2, width=4, step=len(row), encoding=encoding, is_bigendian=big, data=row * 2
    )


def compressed(suffix, pixels, label="", header=b""):
    return CompressedImage(format=label, data=header + cv2.imencode(suffix, pixels)[1].tobytes())


@pytest.mark.parametrize(
    ("encoding", "pixel"),
    [
        ("rgb8", [255, 0, 0]),
        ("bgr8", [0, 0, 255]),
        ("rgba8", [255, 0, 0, 9]),
        ("bgra8", [0, 0, 255, 9]),
        ("bgr16", [0, 0, 0, 0, 1, 255]),
        ("yuv422_yuy2", [81, 90, 81, 240]),
        ("yuv422", [90, 81, 240, 81]),
    ],
)
def test_f15_red_stays_red(encoding, pixel):
    picture = sensor("camera").decode(image(encoding, pixel))
    np.testing.assert_allclose(picture, np.broadcast_to([255, 0, 0], (2, 4, 3)), atol=2)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_f15_red_stays_red_behind_a_bayer_filter(pattern):
    pixels = np.tile(np.uint8([255 * (colour == "r") for colour in pattern]).reshape(2, 2), (4, 4))
    message = Image(height=8, width=8, step=8, encoding=f"bayer_{pattern}8", data=pixels.tobytes())
    assert list(sensor("camera").decode(message)[4, 4]) == [255, 0, 0]


@pytest.mark.parametrize("order", "<>")
def test_f15_a_metre_is_a_metre_in_either_unit_and_byte_order(order):
    for encoding, code, value in ("16UC1", "H", 1000), ("32FC1", "f", 1.0):
        message = image(encoding, struct.pack(order + code, value), big=order == ">")
        np.testing.assert_allclose(sensor("depth").decode(message), np.ones((2, 4)))


def test_holes_in_a_depth_picture_are_legal_and_count_as_far():
    depths = np.ones((16, 16))
    depths[0, :4] = 0, np.nan, np.inf, -np.inf
    assert list(sensor("depth", size=(16, 16)).preprocess(depths)[0, :5, 0]) == [0, 0, 0, 0, 127.5]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_f16_a_compressed_picture_decodes_and_a_cut_one_is_invalid(suffix):
    message = compressed(suffix, np.full((32, 32, 3), (0, 0, 255), np.uint8))
    np.testing.assert_allclose(sensor("camera").decode(message)[9, 9], [255, 0, 0], atol=2)
    message.data = message.data[:-20]
    with pytest.raises(InvalidReadingError, match="no whole JPEG or PNG"):
        sensor("camera").decode(message)


@pytest.mark.parametrize(("encoding", "pixel"), [("16UC1", 2000), ("32FC1", 4050)])
def test_f16_compressed_depth_decodes_and_is_no_camera(encoding, pixel):
    header, label = struct.pack("<iff", 0, 10100, -1000), f"{encoding}; compressedDepth png"
    message = compressed(".png", np.uint16([[pixel, 0]]), label, header)
    np.testing.assert_allclose(sensor("depth").decode(message), [[2, 0]], rtol=1e-6)
    with pytest.raises(InvalidReadingError, match="kind: depth"):
        sensor("camera").decode(message)


def test_a_small_file_that_unpacks_to_a_huge_picture_is_refused():
    with pytest.raises(InvalidReadingError, match="over 4096x4096"):
        sensor("camera").decode(compressed(".png", np.zeros((5000, 5000), np.uint8)))


@given(
    st.sampled_from([*ENCODINGS, "16UC1", "32FC1", ""]),
    st.sampled_from(["camera", "depth"]),
    *[st.integers(0, 9)] * 3,
)
def test_any_image_gives_a_reading_of_its_size_or_is_invalid(encoding, kind, height, width, step):
    message = Image(
        height=height, width=width, step=step, encoding=encoding, data=bytes(height * step)
    )
    try:
        shape = decode(sensor(kind).decoder(), message, 0).shape[:2]
    except InvalidReadingError:
        shape = None
    assert shape in (None, (height, width))


def test_f19_joints_go_by_name_and_unused_fields_do_not_matter():
    message = JointState(name=["b", "other", "a"], position=[2.0, np.nan, 1.0], velocity=[np.nan])
    assert list(sensor("joints", names=["a", "b"]).decoder()(message, 0)) == [1, 2]


def test_joints_from_two_publishers_are_joined_while_both_are_fresh():
    read = sensor("joints", names=["a", "b"]).decoder()
    arm, gripper = JointState(name=["a"], position=[1.0]), JointState(name=["b"], position=[2.0])
    assert read(arm, 0) is None
    assert list(read(gripper, 0.01)) == [1, 2]
    assert read(gripper, 0.5) is None
    with pytest.raises(InvalidReadingError, match="no joint 'a'; the message has b"):
        read(gripper, 2)


def test_odometry_gives_speeds_and_not_where_it_has_drifted_to():
    message = Odometry()
    message.pose.pose.position.x = 99.0
    message.twist.twist.linear.x, message.twist.twist.angular.z = 0.5, -1.0
    assert list(sensor("pose").decode(message)) == [0.5, 0, 0, 0, 0, -1]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_pose_reads_the_same_in_any_wrapping_and_for_either_quaternion(sign):
    plain, wrapped = PoseStamped(), PoseWithCovarianceStamped()
    plain.pose.position.y = 2.0
    plain.pose.orientation.z = plain.pose.orientation.w = sign * 0.5**0.5  # a left turn
    wrapped.pose.pose = plain.pose
    for message in plain, plain.pose, wrapped:
        assert sensor("pose").decode(message) == pytest.approx([0, 2, 0, 0, 1, 0, -1, 0, 0])


def test_an_imu_gives_its_turning_and_its_acceleration():
    message = Imu()
    message.angular_velocity.y, message.linear_acceleration.z = 1.0, 9.8
    assert list(sensor("imu").decode(message)) == [0, 1, 0, 0, 0, 9.8]


def test_a_scan_keeps_the_nearest_true_echo_of_each_sector():
    ranges = [0.0, 0.5, 4.5, np.nan, np.inf, 99.0, 1.5, 3.0, 0.01]
    scan = sensor("scan", sectors=3)
    reading = scan.decode(LaserScan(ranges=ranges, range_min=0.1, range_max=10.0))
    assert list(scan.preprocess(reading)) == [0.5, 0, 0.25]


def test_the_numeric_fields_of_any_message_are_a_vector():
    message = WrenchStamped()
    message.header.stamp.sec, message.wrench.force.y, message.wrench.torque.z = 7, 2.0, 3.0
    reading = sensor("vector", fields=["wrench.torque.z", "wrench.force"]).decode(message)
    assert list(reading) == [3, 0, 2, 0]
    with pytest.raises(InvalidReadingError, match="at 'froce' there is force, torque"):
        sensor("vector", fields=["wrench.froce"]).decode(message)


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (44100, 1), (48000, 2)])
def test_f10_a_tone_reaches_the_model_at_its_pitch_in_either_message(rate, channels):
    tone = np.sin(2 * np.pi * 1000 * np.arange(rate // 2) / rate).repeat(channels) / 2
    microphone = sensor("microphone", sample_rate=rate, channels=channels)
    for wrap in (
        lambda block: Audio(sample_rate=rate, channels=channels, samples=block.tolist()),
        lambda block: SimpleNamespace(data=(block * 32768).astype("<i2").tobytes()),
    ):
        read = microphone.decoder()
        readings = [read(wrap(block), at / 20) for at, block in enumerate(np.split(tone, 10))]
        assert readings[0] is None  # the window is not full yet
        assert np.abs(np.fft.rfft(readings[-1])).argmax() * 16000 / len(readings[-1]) == 1000
        assert readings[-1].std() == pytest.approx(0.5**1.5, rel=0.01)
        assert set(microphone.preprocess(readings[-1]).reshape(4, -1).argmax(1)) == {11}


@pytest.mark.parametrize(("size", "unpacked"), [((80, 60), 60), ((96, 72), 120), ((64, 64), 480)])
def test_a_jpeg_is_unpacked_no_larger_than_its_encoder_needs(size, unpacked):
    camera = KINDS["camera"](kind="camera", size=size)
    picture = cv2.resize(np.random.default_rng(0).integers(255, size=(6, 8, 3)) / 1, (640, 480))
    message = SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", picture.astype("u1"))[1])
    quick, whole = camera.quick_decoder()(message, 0), camera.decoder()(message, 0)
    assert (len(quick), len(whole)) == (unpacked, 480)
    if unpacked < 480:
        assert np.abs(camera.preprocess(quick) / 1 - camera.preprocess(whole)).mean() < 1.5
