"""Every reader, on a sound input with a piece changed. It reads it, or says why not."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lerobot_sets import write_set
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from toys import toy_arrays

from mm_control.recipe import Recipe
from mm_control.settings import Settings
from mm_control.timeline.script import Timeline
from mm_perception import shipped
from mm_perception.bundle import Bundle, locate
from mm_perception.data.definitions import deserialiser
from mm_perception.data.inferred_rig import infer
from mm_perception.data.npz import Npz
from mm_perception.data.opening import open_recording
from mm_perception.drivers.webxr import Headset
from mm_perception.errors import InputError
from mm_perception.motion import Demonstration, Library
from mm_perception.motion.reading import read
from mm_perception.motion.table import write_table
from mm_perception.rig import Rig

TIMES = np.linspace(0, 1, 12)
WAVE = Demonstration(TIMES, {"right_hand": np.c_[np.sin(6 * TIMES), TIMES, 1 + 0 * TIMES]})
PIECES = st.binary(max_size=4) | st.sampled_from(
    [
        word.encode()
        for word in ("null", "[]", "{}", "-1", "1e999", "nan", '"', "\n", ",", ": ", "9" * 30)
    ]
)
FRAME = {"verb": "frame", "session": 1, "time": 2.0, "head": [0, 1.6, 0, 0, 0, 0, 1]}


def written(name, text):
    def write(folder):
        (folder / name).write_text(text)
        return folder / name

    return write


def shipped_file(kind, name):
    return lambda folder: shutil.copy(shipped.find(kind, name), folder / "file.yaml")


def bag(storage):
    def write(folder):
        store, kind = get_typestore(Stores.ROS2_JAZZY), "std_msgs/msg/String"
        with Writer(folder / "bag", version=8, storage_plugin=StoragePlugin[storage]) as writer:
            topic = writer.add_connection("/a", kind, typestore=store)
            for tick in range(20):
                writer.write(topic, 10**8 * tick, store.serialize_cdr(store.types[kind]("x"), kind))
        return next(path for path in (folder / "bag").iterdir() if path.suffix != ".yaml")

    return write


def read_recording(path):
    recording = open_recording(path)
    topics = [name for name, stream in recording.streams().items() if stream.readable]
    return list(recording.messages(0, topics))


def lerobot(version, name):
    return lambda folder: write_set(folder / "set", version) / name


def read_set(path):
    return read_recording(next(folder for folder in path.parents if folder.name == "set"))


def table(folder):
    write_table(folder / "wave.csv", WAVE)
    return folder / "wave.csv"


def library(folder):
    Library.open(folder / "motions.db").teach("wave", WAVE)
    return folder / "motions.db"


def arrays(folder):
    np.savez(folder / "data.npz", **toy_arrays(12))
    return folder / "data.npz"


def read_arrays(path):
    file = Npz(path)
    return infer(file, file.sensors, {}), [file.read(name) for name in file.headers]


def read_definition(path):
    decode = deserialiser("own/msg/Thing", path.read_text(errors="replace"))
    return decode and (decode(b"\0\1\0\0" + bytes(40)) or "malformed")


def words(path):
    return path.read_text(errors="replace").split()


READERS = {  # what makes a sound file, and what reads it
    "rig": (shipped_file("rig", "spread-xy"), Rig.load),
    "recipe": (shipped_file("recipe", "walker"), lambda path: Recipe.load(str(path))),
    "timeline": (shipped_file("timeline", "demo"), Timeline.load),
    "overrides": (
        written("words", "seed=1 policy.communication=[[1,0.5],[0.5,1]] rig.world.name=hear-see"),
        lambda path: Recipe.load("hear-see", words(path)),
    ),
    "arguments": (
        written("words", "seed:=3 namespace:=a/b console:=0 teleop:=left"),
        lambda path: Settings.parse(words(path)),
    ),
    "parameters": (
        written("p.yaml", "/**:\n  ros__parameters:\n    seed: 3\n    sensors: [left, wrist]\n"),
        lambda path: Settings.parse([f"params_file:={path}"]),
    ),
    "manifest": (
        lambda folder: shutil.copytree(locate("hear-see"), folder / "bundle") / "bundle.json",
        lambda path: Bundle.load(path.parent),
    ),
    "mcap": (bag("MCAP"), read_recording),
    "sqlite bag": (bag("SQLITE3"), read_recording),
    "LeRobot description": (lerobot("v3.0", "meta/info.json"), read_set),
    "LeRobot episodes": (lerobot("v2.1", "meta/episodes.jsonl"), read_set),
    "LeRobot table": (lerobot("v2.1", "0.parquet"), read_set),
    "definition": (written("msg", "float64[3] a\nuint8 B=1\nstring<=9 c\n"), read_definition),
    "arrays": (arrays, read_arrays),
    "motion table": (table, read),
    "motion library": (library, lambda path: Library.open(path).recognize(WAVE)),
    "headset": (
        written("json", json.dumps(FRAME)),
        lambda path: Headset().hear(1, path.read_text(errors="replace"), 5.0),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_a_changed_piece_is_read_or_refused_with_a_message(name, tmp_path):
    make, reader = READERS[name]
    path = make(tmp_path)
    sound = path.read_bytes()
    assert reader(path)
    places = [at for at, byte in enumerate(sound) if byte]  # a database is mostly zeros

    @settings(max_examples=60)
    @given(st.randoms(use_true_random=True), PIECES, st.integers(0, 6), st.booleans())
    def change(rng, piece, removed, in_place):
        at = rng.choice(places)
        path.write_bytes(sound[:at] + piece + sound[at + (len(piece) if in_place else removed) :])
        with suppress(InputError):
            reader(path)

    change()
