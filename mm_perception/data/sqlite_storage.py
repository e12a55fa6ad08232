"""rosbag2's sqlite3 files."""

import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing

from mm_perception.data.storage import Channel, Row, Source
from mm_perception.errors import InputError

MAGIC = b"SQLite format 3\0"
_REMEDY = "Copy it again, or mend it with the `.recover` command of `sqlite3`."


class SqliteStorage:
    """One .db3 file. Damage costs what follows it."""

    def __init__(self, source: Source) -> None:
        self.channels: dict[int, Channel] = {}
        self._source = source

    def rows(self, topics: Collection[str] | None) -> Iterator[Row]:
        """The messages on these topics as stored. With None: all, without their payloads."""
        path, shown = self._source.path, self._source.shown
        damaged = f"{shown} is cut short or damaged; its intact part is read. {_REMEDY}"
        if is_cut := self._is_cut():
            self._source.complain(damaged)
        # Even read-only, sqlite would make -wal and -shm files beside the user's.
        mode = "?mode=ro&immutable=1" if path == shown else ""
        try:
            with closing(sqlite3.connect(path.absolute().as_uri() + mode, uri=True)) as database:
                database.text_factory = lambda text: text.decode(errors="replace")
                database.execute("PRAGMA writable_schema=ON")  # or a cut file is refused whole
                self._declare(database)
                wanted = [
                    str(number)
                    for number, channel in self.channels.items()
                    if topics is None or channel.topic in topics
                ]
                # In a cut file a message counts only if its payload is there too.
                payload = "x''" if topics is None and not is_cut else "data"
                for time, number, data in database.execute(
                    f"SELECT timestamp, topic_id, {payload} FROM messages NOT INDEXED "
                    f"WHERE topic_id IN ({','.join(wanted)}) AND typeof(timestamp) = 'integer' "
                    "ORDER BY rowid"
                ):
                    yield time, self.channels[number], data if isinstance(data, bytes) else b""
        except (sqlite3.Error, UnicodeDecodeError) as error:  # its message may quote the damage
            if "no such" in str(error):
                raise InputError(
                    f"{shown} is a database but no ROS 2 bag ({error}). Give a bag."
                ) from None
            if not self.channels:
                raise InputError(f"{shown} is cut short or damaged ({error}). {_REMEDY}") from None
            self._source.complain(damaged)

    def _declare(self, database: sqlite3.Connection) -> None:
        definitions = {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        query = "SELECT rowid, name, type, serialization_format FROM topics"
        self.channels = {
            number: Channel(str(topic), str(kind), str(serialisation), definitions.get(kind) or "")
            for number, topic, kind, serialisation in database.execute(query)
        }

    def _is_cut(self) -> bool:
        with self._source.path.open("rb") as file:
            page, pages = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\xff"))
        return self._source.path.stat().st_size < pages * (2**16 if page == 1 else page)
