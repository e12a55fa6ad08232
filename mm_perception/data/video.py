"""The pictures of a data set, from videos and image files, as sensor_msgs/msg/Image has them."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from mm_perception.kinds.images import MAX_PIXELS

_FAILURES = (av.FFmpegError, OSError, IndexError, ValueError)


@dataclass(frozen=True)
class Picture:
    """The fields of a sensor_msgs/msg/Image."""

    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: np.ndarray


def frame_times(path: Path) -> np.ndarray:
    """When each whole frame of a video is shown, in seconds. Empty if it cannot be read."""
    times = []
    with suppress(*_FAILURES), _open(path) as video:
        stream = video.streams.video[0]
        if stream.codec_context and stream.width * stream.height <= MAX_PIXELS:
            for packet in video.demux(stream):
                if packet.pts is not None and not packet.is_corrupt:
                    times.append(float(packet.pts * stream.time_base))  # noqa: PERF401 (may raise)
    return np.sort(times)


def frames(path: Path, start: float, count: int, rate: float) -> Iterator[Picture | None]:
    """So many pictures from `start` seconds on, with None for each that cannot be decoded."""
    done, reformatter = 0, VideoReformatter()
    with suppress(*_FAILURES), _open(path) as video:
        stream = video.streams.video[0]
        stream.thread_type = "AUTO"
        if start:
            video.seek(int(start / stream.time_base), stream=stream)  # to the key frame before
        for frame in _decoded(video, stream):
            place = min(round((frame.time - start) * rate), count)
            if place < done:
                continue
            yield from [None] * (place - done)
            done = place
            if place == count:
                break
            yield _picture(reformatter.reformat(frame, format="rgb24").to_ndarray(), "rgb8")
            done += 1
    yield from [None] * (count - done)


def still(file: bytes | Path) -> Picture | None:
    """A PNG or JPEG, or None if it is neither. Sixteen-bit grey is taken for depth."""
    try:
        source = io.BytesIO(file) if isinstance(file, bytes) else file
        with Image.open(source, formats=["PNG", "JPEG"]) as image:
            if image.width * image.height > MAX_PIXELS:
                return None
            if image.mode.startswith("I;16"):
                return _picture(np.asarray(image).astype("<u2"), "16UC1")
            return _picture(np.asarray(image.convert("RGB")), "rgb8")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _open(path: Path) -> Any:
    # The format is named, or a playlist in a video's place would have FFmpeg open other files.
    return av.open(str(path.absolute()), format="matroska" if path.suffix == ".mkv" else "mp4")


def _decoded(video: Any, stream: Any) -> Iterator[Any]:
    for packet in video.demux(stream):
        with suppress(av.FFmpegError):  # a bad packet costs the frames that rest on it
            yield from (frame for frame in packet.decode() if frame.time is not None)


def _picture(pixels: np.ndarray, encoding: str) -> Picture:
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    height, width = pixels.shape[:2]
    return Picture(height, width, encoding, 0, len(data) // height, data)
