"""Time and peak memory of turning a bag into training episodes, and one ten times as long.

    python benchmarks/reading.py [--seconds 6] [--folder DIR]

The bags have two 640x480 cameras at 30 Hz, joints and a twist: 55 MB a second. Each is replayed in
a fresh process, from the page cache as far as it fits there.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from rosbags.typesys import Stores, get_typestore

from mm_perception.data.bag_writer import BagWriter
from mm_perception.data.episodes import Episodes
from mm_perception.data.opening import open_recording
from mm_perception.data.replay import replay
from mm_perception.rig import Rig

RATE, WIDTH, HEIGHT = 30, 640, 480
SIZE = 224, 168  # so large that the shorter bag, too, fills what replay holds before it writes
RIG = {
    "rate": RATE,
    "sensors": {
        "left": {"kind": "camera", "topic": "/left", "size": SIZE},
        "right": {"kind": "camera", "topic": "/right", "size": SIZE},
        "joints": {"kind": "joints", "topic": "/joints", "names": ["a", "b"]},
    },
    "actions": {
        "base": {"kind": "twist", "topic": "/drive", "names": ["x"], "low": [-1], "high": [1]}
    },
}


def write(folder: Path, seconds: float) -> None:
    """Write a bag of so many seconds."""
    store = get_typestore(Stores.ROS2_JAZZY)

    def make(name: str, *fields: object) -> object:
        return store.types[name.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "")
    noise = np.random.default_rng(0).integers(256, size=HEIGHT * WIDTH * 3, dtype=np.uint8)
    folder.mkdir()
    bag, none = BagWriter(folder), np.zeros(0)
    for tick in range(round(seconds * RATE)):
        pixels, angles = noise + np.uint8(tick % 256), np.sin([tick / 30, tick / 50])
        image = make("sensor_msgs/Image", header, HEIGHT, WIDTH, "rgb8", 0, 3 * WIDTH, pixels)
        speed = make("geometry_msgs/Vector3", angles[0], 0.0, 0.0)
        messages = {
            "/left": image,
            "/right": image,
            "/joints": make("sensor_msgs/JointState", header, ["a", "b"], angles, none, none),
            "/drive": make("geometry_msgs/Twist", speed, speed),
        }
        for place, (topic, message) in enumerate(messages.items()):
            payload = bytes(store.serialize_cdr(message, message.__msgtype__))
            bag.write(tick * 10**9 // RATE + place * 10**6, topic, message.__msgtype__, payload)
    bag.close()


def measure(bag: Path, out: Path) -> tuple[int, float, float]:
    """Ticks, seconds and this process's peak memory in MB."""
    import cv2  # noqa: F401 (loading it is no part of reading)

    began = time.perf_counter()
    paths = replay(open_recording(bag), Rig.model_validate(RIG), out)
    seconds = time.perf_counter() - began
    # Unlike getrusage, this leaves out the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return len(Episodes.load(paths, [])), seconds, int(peak) * 1024 / 1e6


def main() -> None:
    """Print one line for each bag, and their ratios."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=6, help="the shorter bag's length")
    parser.add_argument("--folder", help="where the bags go meanwhile")
    options, results = parser.parse_args(), []
    for length in options.seconds, 10 * options.seconds:
        with (
            tempfile.TemporaryDirectory(dir=options.folder) as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            write(bag := Path(folder, "bag"), length)
            size = sum(path.stat().st_size for path in bag.iterdir()) / 1e6
            ticks, seconds, peak = fresh.submit(measure, bag, Path(folder, "out")).result()
        print(f"{length:g} s, {size:.0f} MB: {ticks} ticks in {seconds:.2f} s, peak {peak:.0f} MB")
        results.append((seconds, peak))
    longer, larger = np.divide(results[1], results[0])
    print(f"Ten times the length takes {longer:.1f} times as long and {larger:.2f} of the memory.")


if __name__ == "__main__":
    main()
