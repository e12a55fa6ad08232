import os
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lerobot_sets import LENGTHS, RATE, STARTS, write_set

from mm_perception.actions import ActionGroup
from mm_perception.data.opening import open_recording
from mm_perception.errors import InputError
from mm_perception.kinds.camera import Camera
from mm_perception.kinds.joints import Joints

VERSIONS = pytest.mark.parametrize("version", ["v2.1", "v3.0"])


def shown(content):
    red, green, _ = Camera(kind="camera").decoder()(content, 0).mean((0, 1))
    assert abs(green - 60) < 6
    return round((red - 20) / 6)


@VERSIONS
def test_f30_each_episode_gives_its_own_frames_in_both_versions(tmp_path, version):
    recording = open_recording(write_set(tmp_path, version))
    assert recording.episodes == 3
    assert {key: (s.count, s.rate, s.readable) for key, s in recording.streams().items()} == {
        key: (39, RATE, key != "done") for key in ("state", "film", "still", "reward", "done")
    }
    joints = Joints(kind="joints", names=("b", "a")).decoder()
    action = ActionGroup(kind="joint_positions", names=("b",), low=(-99,), high=(99,))
    for episode, (start, length) in enumerate(zip(STARTS, LENGTHS, strict=True)):
        messages = list(recording.messages(episode, ["state", "film", "still", "reward"]))
        assert [m.time for m in messages] == [n // 4 / RATE for n in range(4 * length)]
        for place in range(length):
            state, film, still, reward = (m.content for m in messages[4 * place :][:4])
            index = start + place
            assert joints(state, 0).tolist() == [-index, index]
            assert action.decode(state)[0][1] == [-index]
            assert (shown(film), shown(still), reward.position) == (index, index, [0.5])
    assert recording.problems == []


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ([["a", "b"]], ("a", "b")),
        ({"motors": ["a", "b"]}, ("a", "b")),
        ({"b": 1, "a": 0}, ("a", "b")),
        (None, ("0", "1")),
        (["state"], ("0", "1")),
        (["a", "a"], ("0", "1")),
    ],
)
def test_names_are_found_however_they_are_written(tmp_path, given, names):
    recording = open_recording(write_set(tmp_path, "v3.0", given))
    assert next(recording.messages(0, ["state"])).content.name == names


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"codebase_version": "v1.6"}, "format 'v1.6'; only v2.1 and v3.0"),
        ({"codebase_version": "v4.0"}, "format 'v4.0'"),
        ({"fps": 0}, "fps is 0"),
        ({"features": None}, "meta is damaged"),
        ({"data_path": "../{file_index}.parquet"}, "outside the data set"),
        ({"data_path": "elsewhere.parquet"}, "holds no episode.*elsewhere.parquet is missing"),
    ],
)
def test_f30_other_versions_and_broken_descriptions_are_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(write_set(tmp_path, "v3.0", **changes))


def test_missing_video_or_table_costs_only_itself(tmp_path):
    write_set(tmp_path, "v2.1")
    (tmp_path / "film-0.mp4").unlink()
    (tmp_path / "1.parquet").write_bytes(b"PAR1")
    recording = open_recording(tmp_path)
    assert (recording.episodes, recording.streams()["film"].count) == (2, 17)
    assert "film-0.mp4 is missing" in recording.problems[0]
    assert "1.parquet is damaged" in recording.problems[1]
    assert Counter(m.topic for m in recording.messages(0, ["film", "state"])) == {"state": 13}
    (tmp_path / "film-2.mp4").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=r"film .*`git lfs pull`.*state"):
        open_recording(tmp_path).messages(0, ["film"])


def test_cut_video_gives_its_intact_frames_at_their_own_times(tmp_path):
    film = write_set(tmp_path, "v3.0") / "film-0.mp4"
    os.truncate(film, film.stat().st_size - 150)
    recording = open_recording(tmp_path)
    assert 22 < recording.streams()["film"].count < 39
    assert "of episode 2's 17 frames" in recording.problems[0]
    found = [m.content and shown(m.content) for m in recording.messages(2, ["film"])]
    assert found[0] == 22
    assert None in found
    assert all(index in (None, 22 + place) for place, index in enumerate(found))


def test_malformed_cell_costs_one_message(tmp_path):
    path = write_set(tmp_path, "v2.1") / "0.parquet"
    rows = pq.read_table(path).to_pylist()
    rows[1]["state"], rows[2]["still"]["bytes"], rows[3]["state"] = [1], b"junk", None
    pq.write_table(pa.Table.from_pylist(rows), path)
    messages = open_recording(tmp_path).messages(0, ["state", "still"])
    bad = [(round(m.time * RATE), m.topic) for m in messages if m.content is None]
    assert bad == [(1, "state"), (2, "still"), (3, "state")]


@pytest.mark.parametrize(
    ("name", "episodes", "frames", "camera", "shape"),
    [
        ("robot_lerobot_v21", 5, 1335, "observation.images.cam_high", (480, 640, 3)),  # AV1
        ("robot_lerobot_v30", 43, 17108, "image", (240, 320, 3)),  # H.264
    ],
)
def test_f30_public_set_is_read_whole(name, episodes, frames, camera, shape):
    if "MM_DATA" not in os.environ:
        pytest.skip("MM_DATA does not name the folder of public data")
    recording = open_recording(Path(os.environ["MM_DATA"], name))
    assert recording.episodes == episodes
    assert [stream.count for stream in recording.streams().values()] == [frames] * 3
    decode = Camera(kind="camera").decoder()
    assert {decode(m.content, 0).shape for m in recording.messages(1, [camera])} == {shape}
    assert recording.problems == []
