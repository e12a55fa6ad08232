"""Writing an ordinary rosbag2 MCAP bag from serialised messages."""

import os
from collections import Counter
from pathlib import Path

import yaml
from mcap.writer import CompressionType, Writer

from mm_perception.data.bags import METADATA
from mm_perception.data.definitions import installed_definition
from mm_perception.files import replacing

CHUNK_BYTES = 2**19  # a large picture ends its chunk, so that readers can step over it


class BagWriter:
    """A new bag in an empty folder. What has been flushed outlives a kill."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{folder.name}_0.mcap"
        self._file = self._path.open("xb")
        # Noisy pictures hardly compress, and trying would take most of a core.
        self._writer = Writer(self._file, CHUNK_BYTES, CompressionType.NONE)
        self._writer.start(profile="ros2")
        self._channels: dict[tuple[str, str], int] = {}
        self._counts = Counter[tuple[str, str]]()
        self._first, self._last = 2**63 - 1, 0

    def write(self, time: int, topic: str, type_name: str, payload: bytes) -> None:
        """Add a message in CDR that arrived at so many nanoseconds after 1970."""
        key = topic, type_name
        if key not in self._channels:
            definition = installed_definition(type_name).encode()
            schema = self._writer.register_schema(type_name, "ros2msg", definition)
            self._channels[key] = self._writer.register_channel(
                topic, "cdr", schema, {"offered_qos_profiles": ""}
            )
        self._writer.add_message(self._channels[key], time, payload, time)
        self._counts[key] += 1
        self._first, self._last = min(self._first, time), max(self._last, time)

    def flush(self) -> None:
        """Hand all that was written to the operating system."""
        self._writer.flush()

    def close(self) -> None:
        """Write the index and metadata.yaml, and see that all is on the disk."""
        with self._file:
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
        with replacing(self._path.with_name(METADATA), durable=True) as file:
            document = {"rosbag2_bagfile_information": self._metadata()}
            file.write(yaml.safe_dump(document, sort_keys=False).encode())

    def _metadata(self) -> dict[str, object]:
        def extent() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": min(self._first, self._last)},
                "duration": {"nanoseconds": max(self._last - self._first, 0)},
                "message_count": self._counts.total(),
            }

        return {
            "version": 5,  # the newest that Humble reads
            "storage_identifier": "mcap",
            **extent(),
            "topics_with_message_count": [
                {
                    "topic_metadata": {
                        "name": topic,
                        "type": type_name,
                        "serialization_format": "cdr",
                        "offered_qos_profiles": "",
                    },
                    "message_count": count,
                }
                for (topic, type_name), count in self._counts.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **extent()}],
        }
