"""The rig of an .npz file: each array's kind of sensor, from its shape and type."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mm_perception.batches import LABEL
from mm_perception.data.npz import Header, Npz
from mm_perception.errors import InputError, check_known
from mm_perception.kinds.images import small_size
from mm_perception.kinds.label import MAX_CLASSES, class_names
from mm_perception.kinds.microphone import LONGEST_WINDOW, SAMPLE_RATE, SHORTEST_WINDOW
from mm_perception.kinds.picture import MAX_CHANNELS
from mm_perception.kinds.vector import MAX_VALUES

RATE = 10  # ticks a second, should the bundle be run on topics
KINDS = ("vector", "series", "microphone", "picture", "clip", "camera", "depth", "label")
# Words in an array's name that settle a doubt.
SOUND = {"sound", "sounds", "audio", "speech", "voice", "wav", "waveform", "mic", "microphone"}
PICTURE = {"image", "images", "img", "picture", "pictures", "depth", "camera", "rgb"}
MOTION = {"skeleton", "joints", "pose", "poses", "landmarks", "trajectory", "imu", "series"}
SHORTEST_SOUND = 800  # samples
FRAME = 1 / 48  # seconds


def infer(file: Npz, names: Sequence[str], stated: Mapping[str, Any]) -> dict[str, Any]:
    """A rig's document with these arrays as sensors. What a recipe has `stated` of it wins."""
    sensors = stated.get("sensors") or {}
    if not names:
        raise InputError(f"{file.path} holds no sensor. Save one array for each, with numpy.savez.")
    if not (isinstance(sensors, dict) and all(isinstance(its, dict) for its in sensors.values())):
        raise InputError("Write rig.sensors as NAME: {key: value}, such as pen: {kind: series}.")
    for name in sensors:
        check_known("array", name, file.headers, str(file.path))
    file.count(list(names))
    found = {name: _sensor(file, name, sensors.get(name, {})) for name in names}
    return {"rate": RATE, **stated, "sensors": found}


def _kind(name: str, header: Header) -> str:
    is_bytes = header.dtype.kind == "b" or header.dtype == "uint8"
    shape = header.shape[1:]
    words = set(re.findall("[a-z]+", name.lower()))
    long = [side for side in shape if side > MAX_CHANNELS]
    if name == LABEL or header.dtype.kind in "US":
        return "label"
    sounds = len(long) == 1 and SHORTEST_SOUND <= long[0] >= math.prod(shape) / 2
    flat = sum(side > 1 for side in shape) < 2
    if sounds and (words & SOUND or header.dtype == "int16"):
        return "microphone"
    if flat:
        return "microphone" if math.prod(shape) > MAX_VALUES and not is_bytes else "vector"
    if words & MOTION and not (is_bytes or words & PICTURE):
        return "series"
    if len(shape) == 3 and header.dtype == "uint8" and shape[2] == 3 and min(shape[:2]) >= 16:
        return "camera"
    if len(long) == 2 and len(shape) <= 3:
        # Other floats are more often time x values, or a skeleton's time x joints x 3.
        grey = len(shape) == 3 and (shape[0] <= MAX_CHANNELS or shape[2] == 1)
        unsigned, square = header.dtype.kind in "bu", long[0] == long[1]
        return "picture" if unsigned or square or grey or words & PICTURE else "series"
    return "clip" if len(long) == 3 or (len(shape) == 4 and len(long) > 1) else "series"


def _sensor(file: Npz, name: str, stated: dict[str, Any]) -> dict[str, Any]:
    shape, keys = file.headers[name].shape[1:], dict[str, Any]()
    kind, size = stated.get("kind") or _kind(name, file.headers[name]), math.prod(shape)
    check_known("kind", kind, KINDS, f"rig.sensors.{name}")

    def refuse(what: str) -> InputError:
        return file.fault(
            name, what, f"Change it, leave it out of data.sensors, or set rig.sensors.{name}.kind"
        )

    if kind == "label":
        values, present = file.read(name)
        keys = {"classes": class_names(values[present])}
        if not 0 < len(keys["classes"]) <= MAX_CLASSES:
            raise refuse(f"has {len(keys['classes'])} classes, not 1 to {MAX_CLASSES}")
    elif kind == "microphone":
        rate = stated.get("reading_rate")
        seconds = max(shape, default=1) / (rate if isinstance(rate, int) and rate else SAMPLE_RATE)
        if not SHORTEST_WINDOW <= seconds <= LONGEST_WINDOW:
            raise refuse(f"is {seconds:.3g} s of sound, not {SHORTEST_WINDOW} to {LONGEST_WINDOW}")
        keys = {"window": seconds, "frames": min(max(round(seconds / FRAME), 8), 128)}
    elif kind == "series":
        if not shape or shape[0] < 2 or size // shape[0] > MAX_VALUES:
            raise refuse(f"has samples of the shape {shape}, not time x up to {MAX_VALUES} values")
        keys = {"length": shape[0], "width": size // shape[0]}
    elif kind in ("picture", "clip"):
        keys = {"dimensions": shape}
    elif kind in ("camera", "depth") and len(shape) > 1:
        keys = {"size": small_size(*shape[:2])}
    elif kind == "vector":
        if size > MAX_VALUES:
            raise refuse(f"has {size} values in a row, and a vector takes {MAX_VALUES}")
        keys = {"names": [str(place) for place in range(size)]}
    return {"kind": kind, **keys, **stated}
