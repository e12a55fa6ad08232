"""Bags to training data, against rosbags and OpenCV in a plain loop."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from mm_control.bench.timing import Case, Compared, in_turns
from mm_perception.data.bag_writer import BagWriter
from mm_perception.data.opening import open_recording
from mm_perception.data.replay import replay
from mm_perception.rig import Rig

RATE, WIDTH, HEIGHT, SIZE = 30, 640, 480, (80, 60)
CAMERAS = ("/left", "/right")
CASES = {  # how many bags, the seconds of each, and whether their pictures are compressed
    "bags-raw": (4, 1.5, False),
    "bags-jpeg": (4, 3.0, True),
    "bags-one-raw": (1, 6.0, False),
    "bags-one-jpeg": (1, 12.0, True),
}


def rig(size: tuple[int, int] = SIZE) -> Rig:
    """That of the bags."""
    sensors = {topic[1:]: {"kind": "camera", "topic": topic, "size": size} for topic in CAMERAS}
    sensors["joints"] = {"kind": "joints", "topic": "/joints", "names": ["a", "b"]}
    base = {"kind": "twist", "topic": "/drive", "names": ["x"], "low": [-1], "high": [1]}
    return Rig.model_validate({"rate": RATE, "sensors": sensors, "actions": {"base": base}})


def write(folder: Path, seconds: float, *, compressed: bool = False) -> None:
    """A bag of two 640x480 cameras, joints and a twist: 55 MB a second, unless compressed."""
    store, rng = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(0)

    def make(name: str, *fields: Any) -> Any:
        return store.types[name.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "")
    scene = cv2.resize(rng.integers(240, size=(24, 32, 3), dtype=np.uint8), (WIDTH, HEIGHT))
    scene += rng.integers(8, size=scene.shape, dtype=np.uint8)
    folder.mkdir(parents=True)
    bag, none = BagWriter(folder), np.zeros(0)
    for tick in range(round(seconds * RATE)):
        pixels, angles = np.roll(scene, tick, 1), np.sin([tick / 30, tick / 50])
        image = make(
            "sensor_msgs/Image", header, HEIGHT, WIDTH, "rgb8", 0, 3 * WIDTH, pixels.ravel()
        )
        if compressed:
            jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
            image = make("sensor_msgs/CompressedImage", header, "jpeg", jpeg)
        speed = make("geometry_msgs/Vector3", angles[0], 0.0, 0.0)
        messages = dict.fromkeys(CAMERAS, image) | {
            "/joints": make("sensor_msgs/JointState", header, ["a", "b"], angles, none, none),
            "/drive": make("geometry_msgs/Twist", speed, speed),
        }
        for place, (topic, message) in enumerate(messages.items()):
            payload = bytes(store.serialize_cdr(message, message.__msgtype__))
            bag.write(tick * 10**9 // RATE + place * 10**6, topic, message.__msgtype__, payload)
    bag.close()


def _ours(bags: Path, out: Path) -> Callable[[], object]:
    return lambda: replay(open_recording(bags), rig(), out)


def _plain_loop(bags: Path, out: Path) -> None:
    for bag in sorted(bags.iterdir()):
        latest: dict[str, Any] = {}
        rows = []
        with AnyReader([bag]) as reader:
            for connection, _, payload in reader.messages():
                message: Any = reader.deserialize(payload, connection.msgtype)
                if connection.topic == "/joints":
                    latest["joints"] = message.position
                elif connection.topic == "/drive":
                    rows.append(latest | {"action": message.linear.x})
                else:
                    if hasattr(message, "encoding"):
                        picture = message.data.reshape(message.height, message.width, 3)
                    else:
                        picture = cv2.imdecode(message.data, cv2.IMREAD_COLOR_RGB)
                    small = cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)
                    latest[connection.topic[1:]] = small
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        np.savez(out / bag.name, allow_pickle=False, **columns)


def _baseline(bags: Path, out: Path) -> Callable[[], None]:
    out.mkdir()
    return partial(_plain_loop, bags, out)


def run(names: list[str], folder: Path, seconds: float) -> Iterator[tuple[str, Compared]]:
    """From the page cache, to .npz files."""
    for name in names:
        (count, length, compressed), here = CASES[name], folder / name
        for number in range(count):
            write(here / "bags" / f"bag{number}", length, compressed=compressed)
        ours, theirs = (partial(f, here / "bags", here / f.__name__) for f in (_ours, _baseline))
        yield from in_turns({name: Case(ours, theirs)}, seconds / 2)
        shutil.rmtree(here)
