import os
import re
import shutil
import sqlite3
import tracemalloc
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from mm_perception.data.opening import open_recording
from mm_perception.errors import InputError
from mm_perception.kinds.camera import Camera

STORE = get_typestore(Stores.ROS2_JAZZY)
TEXT = "std_msgs/msg/String"
STORAGES = pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
TENTH = 10**8


def text(value):
    return bytes(STORE.serialize_cdr(STORE.types[TEXT](str(value)), TEXT))


def numbered(count, start=0, topic="/a", padding=0):
    return [(n * TENTH, topic, text(f"{n}{' ' * padding}")) for n in range(start, start + count)]


def write_bag(folder, rows, storage="MCAP", compression="NONE"):
    """Writes with the rosbags library, which shares no reading code with ours."""
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        topics = {t: writer.add_connection(t, TEXT, typestore=STORE) for t in {r[1] for r in rows}}
        for time, topic, payload in rows:
            writer.write(topics[topic], 10**18 + time, payload)
    return next(path for path in folder.iterdir() if path.suffix != ".yaml")


def write_mcap(path, rows, schema=(TEXT, "ros2msg", b"string data"), encoding="cdr", **options):
    with path.open("wb") as file:
        writer = McapWriter(file, **{"chunk_size": 2000} | options)
        writer.start()
        number = writer.register_schema(*schema)
        topics = {t: writer.register_channel(t, encoding, number) for t in {r[1] for r in rows}}
        for time, topic, payload in rows:
            writer.add_message(topics[topic], time, payload, time)
        writer.finish()
    return path


def numbers(recording, episode=0):
    return [m.content and int(m.content.data) for m in recording.messages(episode, ["/a"])]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def public():
    if "MM_DATA" not in os.environ:
        pytest.skip("MM_DATA does not name the folder of public data")
    return Path(os.environ["MM_DATA"], "ros2_bags")


@STORAGES
@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
def test_f28_bag_reads_alike_whole_bare_and_without_metadata(tmp_path, storage, compression):
    file = write_bag(tmp_path / "bag", numbered(20), storage, compression)
    whole, bare = open_recording(file.parent), open_recording(file)
    assert whole.problems == bare.problems == []
    (file.parent / "metadata.yaml").unlink()
    before = contents(tmp_path)
    without = open_recording(file.parent)
    assert "no metadata.yaml" in without.problems[0]
    for recording in whole, bare, without:
        stream = recording.streams()["/a"]
        assert (recording.episodes, stream.type, stream.count, stream.rate) == (1, TEXT, 20, 10)
        assert numbers(recording) == list(range(20))
        assert [m.time for m in recording.messages(0, ["/a"])] == [n / 10 for n in range(20)]
    assert contents(tmp_path) == before


@pytest.mark.parametrize("metadata", ["", "{", "rosbag2_bagfile_information: 3"])
def test_damaged_metadata_costs_nothing(tmp_path, metadata):
    write_bag(tmp_path / "bag", numbered(5))
    (tmp_path / "bag/metadata.yaml").write_text(metadata)
    recording = open_recording(tmp_path / "bag")
    assert numbers(recording) == list(range(5))
    assert "metadata.yaml is damaged" in recording.problems[0]


def test_split_bag_is_one_episode_and_a_lost_part_is_named(tmp_path):
    parts = [write_mcap(tmp_path / f"run_{n}.mcap", numbered(3, 3 * n)) for n in range(12)]
    assert numbers(open_recording(tmp_path)) == list(range(36))
    (tmp_path / "metadata.yaml").write_text(
        "rosbag2_bagfile_information: "
        f"{{message_count: 40, relative_file_paths: {[part.name for part in parts]}}}"
    )
    assert "holds 36 messages, but its metadata.yaml counts 40" in str(
        open_recording(tmp_path).problems
    )
    parts[1].unlink()
    recording = open_recording(tmp_path)
    assert numbers(recording) == [0, 1, 2, *range(6, 36)]
    assert "run_1.mcap" in recording.problems[0]


def test_folder_of_bags_is_episodes_in_natural_order_without_the_useless(tmp_path):
    for number in 10, 2, 1:
        write_bag(tmp_path / f"take{number}", numbered(2, number))
    write_bag(tmp_path / "take3", numbered(2)).write_bytes(b"")
    write_bag(tmp_path / "take11", numbered(2, topic="/b"), "SQLITE3")
    (tmp_path / "notes").mkdir()
    recording = open_recording(tmp_path)
    found = [numbers(recording, episode) for episode in range(recording.episodes)]
    assert found == [[1, 2], [2, 3], [10, 11], []]
    assert next(recording.messages(2, ["/a"])).time == 0
    assert re.search("left out.*take3.*is empty", recording.problems[0])
    assert "/a is silent in 1 of 4 episodes, first in take11" in recording.problems[1]


@pytest.mark.parametrize("compression", list(CompressionType))
@pytest.mark.parametrize("chunked", [True, False])
def test_f29_mcap_cut_anywhere_gives_its_intact_part_or_an_error(tmp_path, compression, chunked):
    path = tmp_path / "cut.mcap"
    write_mcap(path, numbered(200), compression=compression, use_chunking=chunked)
    whole, counts = path.read_bytes(), []
    for size in [*range(8, len(whole), 131), len(whole) - 1]:
        path.write_bytes(whole[:size])
        try:
            recording = open_recording(path)
        except InputError as error:
            said, count = str(error), 0
        else:
            said, count = recording.problems[0], recording.streams()["/a"].count
            assert count
            assert numbers(recording) == list(range(count))
        assert "mcap recover" in said
        counts.append(count)
    assert counts == sorted(counts)
    assert counts[-1] == 200
    assert len(set(counts)) > 4


@pytest.mark.parametrize("compression", list(CompressionType))
def test_damaged_chunk_costs_that_chunk(tmp_path, compression):
    noise = np.random.default_rng(0).integers(10**17, size=200).tolist()
    rows = [(n * TENTH, "/a", text(f"{value:0300}")) for n, value in enumerate(noise)]
    path = write_mcap(tmp_path / "a.mcap", rows, compression=compression)
    with path.open("r+b") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[3]
        file.seek(chunk.chunk_start_offset + chunk.chunk_length - 20)
        file.write(b"7777")
    recording = open_recording(path)
    found = numbers(recording)
    assert 190 < len(found) < 200
    assert found == [value for value in noise if value in found]
    assert "damaged chunk" in recording.problems[0]


def test_cut_database_gives_its_intact_part(tmp_path):
    file = write_bag(tmp_path / "bag", numbered(100, padding=9000), "SQLITE3")
    os.truncate(file, file.stat().st_size // 2)
    recording = open_recording(file.parent)
    count = recording.streams()["/a"].count
    assert 30 < count < 60
    assert numbers(recording) == list(range(count))
    assert "cut short" in recording.problems[0]


def test_killed_recorders_write_ahead_log_is_read_and_left_alone(tmp_path):
    file = write_bag(tmp_path / "live", numbered(3), "SQLITE3")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        query = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)"
        database.execute(query, (10**18 + 3 * TENTH, text(3)))
        database.commit()
        shutil.copytree(file.parent, tmp_path / "killed")
    before = contents(tmp_path)
    for name in "killed", "live":
        (tmp_path / name).chmod(0o555)
        recording = open_recording(tmp_path / name)
        messages = recording.messages(0, ["/a"])
        next(messages)
        assert contents(tmp_path) == before
        assert numbers(recording) == [0, 1, 2, 3]
        (tmp_path / name).chmod(0o755)


@STORAGES
def test_malformed_message_costs_one_message(tmp_path, storage):
    rows = numbered(5)
    rows[1] = (TENTH, "/a", b"\0\1\0\0\xff\xff\xff\xff")
    rows[3] = (3 * TENTH, "/a", b"\x28\xb5\x2f\xfd junk")
    recording = open_recording(write_bag(tmp_path / "bag", rows, storage))
    assert numbers(recording) == [0, None, 2, None, 4]
    assert "/a has messages that cannot be read" in recording.problems[0]


@STORAGES
@pytest.mark.parametrize("count", [5, 50])
def test_messages_come_in_the_order_of_time_however_they_are_stored(tmp_path, storage, count):
    rows = numbered(count, topic="/b") + numbered(count)[::-1]
    recording = open_recording(write_bag(tmp_path / "bag", rows, storage))
    times = [message.time for message in recording.messages(0, ["/a", "/b"])]
    assert times == [n // 2 / 10 for n in range(2 * count)]


@STORAGES
def test_ten_times_the_length_takes_no_more_memory(tmp_path, storage):
    peaks = []
    for count in 50, 50, 500:  # the first warms the caches
        rows = numbered(count, padding=50_000) + numbered(count, topic="/b", padding=50_000)
        file = write_bag(tmp_path / str(len(peaks)), rows, storage)
        tracemalloc.start()
        assert sum(1 for _ in open_recording(file).messages(0, ["/a", "/b"])) == 2 * count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_rate_is_not_misled_by_bursts_or_a_pause(tmp_path):
    ticks = [*range(20), *range(500, 520)]
    rows = [(n * TENTH + part * 30_000, "/a", text(n)) for n in ticks for part in range(3)]
    stream = open_recording(write_mcap(tmp_path / "a.mcap", rows)).streams()["/a"]
    assert (stream.count, stream.rate) == (120, pytest.approx(10, rel=0.01))


def test_types_come_from_the_bag_then_from_ros_then_from_the_workspace(tmp_path, monkeypatch):
    idl = b"=" * 80 + b"\nIDL: own/msg/A\n#include <b.idl>\n"
    idl += b"module own { module msg { struct A { string data; }; }; };"
    (tmp_path / "share/own/msg").mkdir(parents=True)
    (tmp_path / "share/own/msg/Installed.msg").write_text("string data\n")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    for schema in [
        ("own/msg/A", "ros2idl", idl),
        ("own/B", "ros2msg", b"string data"),
        (TEXT, "", b""),
        ("own/msg/Installed", "", b""),
    ]:
        path = write_mcap(tmp_path / "a.mcap", numbered(2), schema)
        assert numbers(open_recording(path)) == [0, 1]


def test_absent_or_undecodable_topic_is_refused_at_once(tmp_path):
    write_mcap(tmp_path / "run_0.mcap", numbered(2))
    write_mcap(tmp_path / "run_1.mcap", numbered(2, topic="/b"), ("own/msg/Unknown", "", b""))
    recording = open_recording(tmp_path)
    assert (recording.streams()["/b"].count, recording.streams()["/b"].readable) == (2, False)
    with pytest.raises(InputError, match=r"No topic '/c'.*Choose from: /a\.$"):
        recording.messages(0, ["/a", "/c"])
    with pytest.raises(InputError, match=r"does not define own/msg/Unknown.*These can: /a\.$"):
        recording.messages(0, ["/b"])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (Path.mkdir, "holds no recording"),
        (Path.touch, "is empty"),
        (os.mkfifo, "no ordinary file"),
        (lambda path: path.write_text("time,x\n0,1\n"), "neither MCAP nor sqlite3"),
        (lambda path: path.write_text("#ROSBAG V2.0\n"), "rosbags-convert"),
        (lambda path: path.write_text("version https://git-lfs.github.com"), "git lfs pull"),
        (lambda path: path.write_bytes(b"SQLite format 3\0"), "cut short or damaged"),
        (lambda path: sqlite3.connect(path).execute("CREATE TABLE t (x)"), "no ROS 2 bag"),
        (lambda path: write_mcap(path, []), "holds no whole message"),
        (lambda path: write_mcap(path, numbered(2), encoding="json"), "its messages are json"),
    ],
)
def test_what_is_no_recording_is_refused_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "given")
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "given")


@pytest.mark.parametrize(
    "name",
    [
        *("auv_mcap", "auv_sqlite3", "image_zstd_mcap", "joints_imu_mcap", "neato_sqlite3"),
        *("talker_mcap", "talker_sqlite3"),  # which the rosbags library reads as empty
    ],
)
def test_public_bag_gives_its_true_counts(public, name):
    table = re.findall(r"\| `(.+)` \| .+ \| (\d+) \|", (public / name / "SOURCE.md").read_text())
    recording = open_recording(public / name)
    streams = recording.streams()
    assert {topic: s.count for topic, s in streams.items()} == {t: int(n) for t, n in table}
    readable = [topic for topic, stream in streams.items() if not stream.type.startswith("neato2")]
    decoded = Counter(m.topic for m in recording.messages(0, readable) if m.content is not None)
    assert decoded == Counter({topic: streams[topic].count for topic in readable})


def test_public_compressed_picture_decodes_as_a_camera(public):
    recording = open_recording(public / "image_zstd_mcap")
    camera = Camera(kind="camera")
    assert camera.reads(recording.streams()["/camera/image_raw"].type)
    message = next(recording.messages(0, ["/camera/image_raw"]))
    assert camera.decoder()(message.content, 0).shape == (480, 640, 3)


def test_public_file_of_json_is_no_bag(public):
    with pytest.raises(InputError, match="not a ROS 2 bag"):
        open_recording(public / "not_ros_json")
