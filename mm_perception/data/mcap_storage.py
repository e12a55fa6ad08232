"""MCAP files, read record by record: a killed recorder leaves no index to go by.

The format is specified at https://mcap.dev/spec.
"""

import io
import struct
import zlib
from collections.abc import Collection, Iterator
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]

from mm_perception.data.storage import MAX_RECORD_BYTES, Channel, Row, Source, decompress

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK_HEAD = struct.Struct("<16xQI")  # unpacked size, its checksum
_DAMAGE = (ValueError, KeyError, RuntimeError, struct.error)  # lz4 raises RuntimeError


class McapStorage:
    """One MCAP file. A cut costs what follows it, and a damaged chunk costs that chunk."""

    def __init__(self, source: Source) -> None:
        self.channels: dict[int, Channel] = {}
        self._source = source
        self._schemas = {0: ("", "")}  # id: type, definition

    def rows(self, topics: Collection[str] | None) -> Iterator[Row]:
        """The messages on these topics as stored. With None: all, without their payloads."""
        with self._source.path.open("rb") as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(max(size - len(MAGIC), len(MAGIC)))
            if file.read() != MAGIC:
                self._complain("is cut short, as after a kill or a power cut")
            try:
                yield from self._records(file, len(MAGIC), size, topics, in_chunk=False)
            except _DAMAGE:
                self._complain("is damaged")

    def _records(
        self, file: BinaryIO, at: int, end: int, topics: Collection[str] | None, *, in_chunk: bool
    ) -> Iterator[Row]:
        while at + _RECORD.size <= end:
            file.seek(at)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            at += _RECORD.size + length
            if opcode == _CHUNK and not in_chunk:
                try:
                    yield from self._chunk(file, min(at, end), topics, is_whole=at <= end)
                except _DAMAGE:
                    if at <= end:
                        self._complain("has a damaged chunk")
            elif at > end or opcode == _FOOTER:
                return
            elif not opcode or (opcode <= _MESSAGE and length > MAX_RECORD_BYTES):
                raise ValueError("this is no record")
            elif opcode == _MESSAGE:
                number, time = _MESSAGE_HEAD.unpack(file.read(min(length, _MESSAGE_HEAD.size)))
                channel = self.channels[number]
                if topics is None:
                    yield time, channel, b""
                elif channel.topic in topics and isinstance(file, io.BytesIO):  # with no copy
                    yield time, channel, memoryview(file.getvalue())[file.tell() : at]
                elif channel.topic in topics:
                    yield time, channel, file.read(length - _MESSAGE_HEAD.size)
            elif opcode in (_SCHEMA, _CHANNEL):
                self._declare(opcode, io.BytesIO(file.read(length)))

    def _chunk(
        self, file: BinaryIO, end: int, topics: Collection[str] | None, *, is_whole: bool
    ) -> Iterator[Row]:
        size, checksum = _CHUNK_HEAD.unpack(file.read(_CHUNK_HEAD.size))
        compression = _text(file)
        (length,) = struct.unpack("<Q", file.read(8))
        start = file.tell()
        end = min(end, start + length)
        if not compression and not (checksum and is_whole and topics is not None):
            # In place, so that pictures that are not wanted are never read.
            yield from self._records(file, start, end, topics, in_chunk=True)
            return
        if not 0 <= end - start <= MAX_RECORD_BYTES or size > MAX_RECORD_BYTES:
            raise ValueError("the chunk is too large")
        records = file.read(end - start)
        if compression == "zstd":
            records = decompress(records, size)
        elif compression == "lz4":
            records = lz4.frame.LZ4FrameDecompressor().decompress(records, size)
        if len(records) != size or (checksum and zlib.crc32(records) != checksum):
            raise ValueError("the chunk fails its checksum")
        yield from self._records(io.BytesIO(records), 0, size, topics, in_chunk=True)

    def _declare(self, opcode: int, record: BinaryIO) -> None:
        (number,) = struct.unpack("<H", record.read(2))
        if opcode == _SCHEMA:
            name, encoding, text = _text(record), _text(record), _text(record)
            self._schemas[number] = name, text if encoding in ("ros2msg", "ros2idl") else ""
        else:
            name, definition = self._schemas[struct.unpack("<H", record.read(2))[0]]
            topic, serialisation = _text(record), _text(record)
            self.channels[number] = Channel(topic, name, serialisation, definition)

    def _complain(self, what: str) -> None:
        self._source.complain(
            f"{self._source.shown} {what}; its intact part is read. `mcap recover` mends it for "
            "other tools."
        )


def _text(file: BinaryIO) -> str:
    (length,) = struct.unpack("<I", file.read(4))
    return file.read(min(length, MAX_RECORD_BYTES)).decode(errors="replace")
