"""LeRobot data sets, v2.1 and v3.0, as a recording: each feature is a topic.

v2.1 has one table and one video for each episode. v3.0 packs many episodes into each file, and
meta/episodes says where each one starts.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mm_perception.data import video
from mm_perception.data.checked import CheckedRecording
from mm_perception.data.recording import Message, Stream
from mm_perception.errors import InputError
from mm_perception.kinds.vector import MAX_VALUES

VERSIONS = ("v2.1", "v3.0")
BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
IMAGE, JOINTS = "sensor_msgs/msg/Image", "sensor_msgs/msg/JointState"
BATCH = 32  # rows, which may hold pictures
_AGAIN = "Download it again (in a Git clone: `git lfs pull`)"
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException)


@dataclass(frozen=True)
class Values:
    """The fields of a sensor_msgs/msg/JointState that a vector of floats has."""

    name: tuple[str, ...]
    position: np.ndarray


@dataclass
class _Episode:
    index: int
    length: int
    table: Path
    videos: dict[str, tuple[Path, float]]  # the file, and the second at which the episode starts
    rows: range = range(0)  # where in the table it is
    columns: list[str] = field(default_factory=list)


class LeRobot(CheckedRecording):
    """An episode without its table is left out. One without a video has its other features."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            info = json.loads((path / "meta" / "info.json").read_bytes())
            if (version := info.get("codebase_version")) not in VERSIONS:
                raise InputError(
                    f"{path} has LeRobot's format {version!r}; only {' and '.join(VERSIONS)} are "
                    "read. Convert it with LeRobot's scripts."
                )
            self._rate = float(info["fps"])
            if not 0 < self._rate < math.inf:
                raise ValueError(f"fps is {self._rate}")
            features = {k: v for k, v in info["features"].items() if k not in BOOKKEEPING}
            self._types = {key: self._type(key, feature) for key, feature in features.items()}
            self._names = {k: _names(v) for k, v in features.items() if self._types[k] == JOINTS}
            videos = [key for key, feature in features.items() if feature["dtype"] == "video"]
            listed = list((_episodes_v2 if version == "v2.1" else _episodes_v3)(path, info, videos))
        except InputError:
            raise
        except _DAMAGE as error:
            cause = f"no {error}" if isinstance(error, KeyError) else _first_line(error)
            raise InputError(f"{path / 'meta'} is damaged: {cause}. {_AGAIN}.") from None
        if len(listed) != info.get("total_episodes", len(listed)):
            self.complain(
                f"{path} lists {len(listed)} of its {info['total_episodes']} episodes. {_AGAIN}."
            )
        self._survey(sorted(listed, key=lambda episode: episode.index))

    def _type(self, key: str, feature: dict[str, Any]) -> str:
        dtype, shape = str(feature["dtype"]), list(feature.get("shape") or [1])
        if (feature.get("info") or feature.get("video_info") or {}).get("video.is_depth_map"):
            self._obstacles[key] = "it is depth packed into a video. Leave it out"
        elif dtype in ("video", "image"):
            return IMAGE
        elif dtype.startswith("float") and 0 < math.prod(shape) <= MAX_VALUES:
            return JOINTS
        else:
            self._obstacles[key] = f"it is no picture, nor up to {MAX_VALUES} floats. Leave it out"
        return f"{dtype}{shape}"

    def _survey(self, listed: list[_Episode]) -> None:
        # Episodes that share a file follow each other, so each file is looked through once.
        table_index = lru_cache(1)(_table_index)
        frame_times = lru_cache(len(self._types))(video.frame_times)
        self._episodes, counts = [], Counter[str]()
        for episode in listed:
            try:
                indices, episode.columns = table_index(episode.table)
            except _DAMAGE:
                self.complain(f"{_fault(episode.table)}, so its episodes are left out. {_AGAIN}.")
                continue
            rows = np.flatnonzero(indices == episode.index)
            if len(rows) != episode.length:
                self.complain(
                    f"{episode.table} has {len(rows)} of episode {episode.index}'s "
                    f"{episode.length} frames. {_AGAIN}."
                )
            if not len(rows):
                continue
            episode.rows, episode.length = range(rows[0], rows[-1] + 1), len(rows)
            self._episodes.append(episode)
            for key in self._types:
                if key in episode.videos:
                    counts[key] += self._count_frames(episode, key, frame_times)
                elif key in episode.columns:
                    counts[key] += episode.length
                else:
                    self.complain(f"{episode.table} has no column {key}. {_AGAIN}.")
        if not self._episodes:
            cause = self.problems[0] if self.problems else "Record some, or download it again."
            raise InputError(f"{self.path} holds no episode. {cause}")
        self.episodes = len(self._episodes)
        for key, kind in self._types.items():
            if not counts[key]:
                self._obstacles[key] = f"its files or columns are missing or damaged. {_AGAIN}"
            self._streams[key] = Stream(kind, counts[key], self._rate, key not in self._obstacles)

    def _count_frames(self, episode: _Episode, key: str, frame_times: Any) -> int:
        file, start = episode.videos[key]
        times = frame_times(file)
        places = np.unique(np.round((times - start) * self._rate))
        count = int(np.count_nonzero((places >= 0) & (places < episode.length)))
        if not len(times):
            self.complain(f"The video {_fault(file)}. {_AGAIN}.")
        elif count < episode.length:
            self.complain(
                f"The video {file} has {count} of episode {episode.index}'s {episode.length} "
                f"frames. {_AGAIN}."
            )
        if not count:
            del episode.videos[key]
        return count

    def _read(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        found = self._episodes[episode]
        videos = {
            key: video.frames(*found.videos[key], found.length, self._rate)
            for key in topics
            if key in found.videos
        }
        columns = [key for key in topics if key in found.columns and key not in videos]
        try:
            for place, row in enumerate(_rows(found, columns)):
                for key in topics:
                    if key in videos:
                        yield Message(place / self._rate, key, next(videos[key]))
                    elif key in row:
                        yield Message(place / self._rate, key, self._content(key, row[key]))
        except (OSError, pa.ArrowException):
            self.complain(f"{_fault(found.table)}; its intact part is read. {_AGAIN}.")

    def _content(self, key: str, cell: Any) -> Any:
        try:
            if self._types[key] == IMAGE:
                return video.still(cell["bytes"] or _inside(self.path, cell["path"]))
            values = np.asarray(cell, np.float64).reshape(len(self._names[key]))
        except (TypeError, ValueError, KeyError):
            return None
        return None if cell is None else Values(self._names[key], values)


def _episodes_v2(root: Path, info: dict[str, Any], videos: list[str]) -> Iterator[_Episode]:
    lines = (root / "meta" / "episodes.jsonl").read_text(encoding="utf-8").split("\n")
    for entry in map(json.loads, filter(str.strip, lines)):
        index = int(entry["episode_index"])
        place = {"episode_index": index, "episode_chunk": index // max(info["chunks_size"], 1)}
        files = {k: (_file(root, info["video_path"], video_key=k, **place), 0.0) for k in videos}
        yield _Episode(index, entry["length"], _file(root, info["data_path"], **place), files)


def _episodes_v3(root: Path, info: dict[str, Any], videos: list[str]) -> Iterator[_Episode]:
    def place(entry: dict[str, Any], prefix: str) -> dict[str, int]:
        return {key: int(entry[f"{prefix}/{key}"]) for key in ("chunk_index", "file_index")}

    for path in sorted((root / "meta" / "episodes").glob("*/*.parquet")):
        with pq.ParquetFile(path) as file:
            wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            entries = file.read(wanted).to_pylist()
        for entry in entries:
            files = {
                key: (
                    _file(root, info["video_path"], video_key=key, **place(entry, f"videos/{key}")),
                    float(entry[f"videos/{key}/from_timestamp"]),
                )
                for key in videos
            }
            table = _file(root, info["data_path"], **place(entry, "data"))
            yield _Episode(int(entry["episode_index"]), entry["length"], table, files)


def _file(root: Path, pattern: str, **values: object) -> Path:
    if not re.fullmatch(r"([^{}]|\{\w+(:\d{0,2}d)?\})*", pattern):
        raise ValueError(f"{pattern!r:.80} is no pattern of a path")
    return _inside(root, pattern.format(**values))


def _inside(root: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name!r:.80} is outside the data set")
    return root / name


def _names(feature: dict[str, Any]) -> tuple[str, ...]:
    """The names of a vector's values. They come as a list, in a list, or under some key."""

    def flat(given: Any) -> list[str]:
        if isinstance(given, dict):
            numbered = all(isinstance(place, int) for place in given.values())
            given = sorted(given, key=given.__getitem__) if numbered else list(given.values())
        if isinstance(given, list):
            return [name for part in given for name in flat(part)]
        return [given] if isinstance(given, str) else []

    names, size = flat(feature.get("names")), math.prod(feature.get("shape") or [1])
    return tuple(names if len(names) == len(set(names)) == size else map(str, range(size)))


def _table_index(path: Path) -> tuple[np.ndarray, list[str]]:
    """Each row's episode, and the names of the columns."""
    with pq.ParquetFile(path) as file:
        return file.read(["episode_index"])["episode_index"].to_numpy(), file.schema_arrow.names


def _rows(episode: _Episode, columns: list[str]) -> Iterator[dict[str, Any]]:
    with pq.ParquetFile(episode.table, buffer_size=2**20, pre_buffer=False) as file:
        end = 0
        for group in range(file.num_row_groups):
            at, end = end, end + file.metadata.row_group(group).num_rows
            if end <= episode.rows.start:
                continue
            for batch in file.iter_batches(BATCH, [group], ["episode_index", *columns], False):
                if at >= episode.rows.stop:
                    return
                at += len(batch)
                if at > episode.rows.start:
                    yield from (r for r in batch.to_pylist() if r["episode_index"] == episode.index)


def _fault(path: Path) -> str:
    return f"{path} is {'damaged' if path.exists() else 'missing'}"


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
