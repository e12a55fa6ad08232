"""Small data sets in LeRobot's two layouts."""

import io
import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

LENGTHS, RATE = (13, 9, 17), 30
STARTS = (0, 13, 22)


def picture(index):
    """Its red tells which frame of the whole set it is."""
    return np.full((64, 72, 3), (20 + 6 * index, 60, 0), np.uint8)


def png(index):
    Image.fromarray(picture(index)).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


def write_video(path, indices):
    with av.open(path, "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("libx264", RATE, {"g": "5", "crf": "5", "sc_threshold": "0"})
        stream.height, stream.width = picture(0).shape[:2]
        for index in indices:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture(index), "rgb24")))
        file.mux(stream.encode())


def write_set(root, version, names=("a", "b"), **changes):
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    episodes = [range(start, start + n) for start, n in zip(STARTS, LENGTHS, strict=True)]
    rows = [
        {"episode_index": e, "state": [i, -i], "still": png(i), "reward": 0.5, "done": False}
        for e, indices in enumerate(episodes)
        for i in map(int, indices)
    ]
    entries = [{"episode_index": e, "length": n} for e, n in enumerate(LENGTHS)]
    files = episodes if version == "v2.1" else [range(len(rows))]
    for number, indices in enumerate(files):
        table = pa.Table.from_pylist([rows[index] for index in indices])
        pq.write_table(table, root / f"{number}.parquet", row_group_size=10)
        write_video(root / f"film-{number}.mp4", indices)
    if version == "v2.1":
        (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, entries)))
    else:
        for entry, start in zip(entries, STARTS, strict=True):
            for part in "data", "videos/film":
                entry |= {f"{part}/chunk_index": 0, f"{part}/file_index": 0}
            entry["videos/film/from_timestamp"] = start / RATE
        table = pa.Table.from_pylist(entries)
        pq.write_table(table, root / "meta/episodes/chunk-000/file-000.parquet")
    number = "{episode_index:01d}" if version == "v2.1" else "{file_index}"
    info = {
        "codebase_version": version,
        "fps": RATE,
        "chunks_size": 1000,
        "data_path": f"{number}.parquet",
        "video_path": f"{{video_key}}-{number}.mp4",
        "features": {
            "state": {"dtype": "float32", "shape": [2], "names": names},
            "film": {"dtype": "video", "shape": [64, 72, 3]},
            "still": {"dtype": "image", "shape": [64, 72, 3]},
            "reward": {"dtype": "float32", "shape": [1]},
            "done": {"dtype": "bool", "shape": [1]},
            "episode_index": {"dtype": "int64", "shape": [1]},
        },
    }
    (root / "meta/info.json").write_text(json.dumps(info | changes))
    return root
