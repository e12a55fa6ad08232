"""What a bag's two storage formats share: channels, rows, and files that need unpacking."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import zstandard

from mm_perception.errors import InputError

PACKED = ".zstd"  # the suffix of a file that rosbag2 compressed whole
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_RECORD_BYTES = 2**29

Complain = Callable[[str], None]


class Channel(NamedTuple):
    """A topic as one file declares it."""

    topic: str
    type: str
    serialisation: str  # `cdr` in ROS 2
    definition: str  # empty in old bags


Row = tuple[int, Channel, bytes | memoryview]  # nanoseconds by the recorder's clock, and payload


@dataclass(frozen=True)
class Source:
    """One storage file. `path` can be read as it is; `shown` is the user's name for it."""

    path: Path
    shown: Path
    complain: Complain  # takes what is wrong but not fatal


class Storage(Protocol):
    """A reader of one file. What makes the whole file useless is an InputError."""

    channels: dict[int, Channel]  # complete once `rows` has run to its end

    def rows(self, topics: Collection[str] | None) -> Iterator[Row]:
        """The messages on these topics as stored. With None: all, but payloads may be left out."""


@contextmanager
def unpacked(path: Path, complain: Complain) -> Iterator[Source]:
    """The file itself, or a temporary copy if it is compressed or has a journal to be applied."""
    logs = [log for end in ("-wal", "-journal") if (log := Path(f"{path}{end}")).is_file()]
    if path.suffix != PACKED and not any(log.stat().st_size for log in logs):
        yield Source(path, path, complain)
        return
    with tempfile.TemporaryDirectory(prefix="mm-bag-") as folder:
        copy = Path(folder, path.name.removesuffix(PACKED))
        try:
            if path.suffix == PACKED:
                with path.open("rb") as packed, copy.open("wb") as plain:
                    zstandard.ZstdDecompressor().copy_stream(packed, plain)
            else:
                for file in path, *logs:
                    shutil.copyfile(file, copy.with_name(file.name))
        except zstandard.ZstdError as error:
            complain(f"{path} does not unpack whole ({error}). Copy it again.")
        except OSError as error:
            raise InputError(
                f"Cannot unpack {path} into {folder}: {error.strerror}. Make it readable, and set "
                "TMPDIR to a folder with room for it."
            ) from None
        yield Source(copy, path, complain)


def decompress(data: bytes | memoryview, limit: int = MAX_RECORD_BYTES) -> bytes:
    """Unpack zstd, up to so many bytes. Raises ValueError."""
    try:
        if zstandard.frame_content_size(data) > limit:
            raise ValueError("it unpacks to more than it may")
        return zstandard.ZstdDecompressor().decompress(data, max_output_size=limit)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
