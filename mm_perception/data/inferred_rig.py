"""The rig of an .npz file: each array's kind of sensor, from its shape and type."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mm_perception.data.npz import LABEL, Header, Npz
from mm_perception.errors import InputError, check_known
from mm_perception.kinds.images import small_size
from mm_perception.kinds.label import class_names
from mm_perception.kinds.microphone import SAMPLE_RATE
from mm_perception.kinds.picture import MAX_CHANNELS
from mm_perception.kinds.vector import MAX_VALUES

RATE = 10  # ticks a second, should the bundle be run on topics
SOUND_NAMES = re.compile("sound|audio|speech|voice|wav|mic", re.IGNORECASE)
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
    shape, is_bytes = header.shape[1:], header.dtype.kind == "b" or header.dtype == "uint8"
    if name == LABEL or header.dtype.kind in "US":
        return "label"
    if len(shape) < 2:
        size = math.prod(shape)
        sounds = size >= SHORTEST_SOUND and (header.dtype == "int16" or SOUND_NAMES.search(name))
        return "microphone" if sounds or size > MAX_VALUES else "vector"
    if len(shape) == 3 and header.dtype == "uint8" and shape[2] == 3 and min(shape[:2]) >= 16:
        return "camera"
    long = [side for side in shape if side > MAX_CHANNELS]
    if len(long) == 2 and len(shape) <= 3:
        # A skeleton is time x joints x 3, and a series time x values: neither bytes nor square.
        wide = len(shape) == 3 and (min(long) >= 32 or shape[0] <= MAX_CHANNELS)
        return "picture" if is_bytes or long[0] == long[1] or wide else "series"
    return "clip" if len(long) == 3 or (len(shape) == 4 and len(long) > 1) else "series"


def _sensor(file: Npz, name: str, stated: dict[str, Any]) -> dict[str, Any]:
    kind, shape = (
        stated.get("kind") or _kind(name, file.headers[name]),
        file.headers[name].shape[1:],
    )
    keys: dict[str, Any] = {}
    if kind == "label":
        values, present = file.read(name)
        keys = {"classes": class_names(values[present])}
    elif kind == "microphone":
        rate = stated.get("reading_rate")
        seconds = math.prod(shape) / (rate if isinstance(rate, int) and rate else SAMPLE_RATE)
        keys = {"window": seconds, "frames": min(max(round(seconds / FRAME), 8), 128)}
    elif kind == "series" and shape:
        keys = {"length": shape[0], "width": math.prod(shape[1:])}
    elif kind in ("picture", "clip"):
        keys = {"dimensions": shape}
    elif kind in ("camera", "depth") and len(shape) > 1:
        keys = {"size": small_size(*shape[:2])}
    elif kind == "vector":
        keys = {"names": [str(place) for place in range(min(math.prod(shape), MAX_VALUES + 1))]}
    return {"kind": kind, **keys, **stated}
