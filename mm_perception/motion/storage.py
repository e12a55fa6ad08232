"""The library file: an SQLite database with one row for each demonstration.

SQLite's transactions make each change atomic, order two writers, and cost the same however large
the library is. Only demonstrations are kept, so any recogniser can learn from them afresh.
"""

import hashlib
import json
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mm_perception.errors import InputError
from mm_perception.motion.demonstration import MAX_FRAMES, Demonstration

APPLICATION = int.from_bytes(b"mmML")
VERSION = 1
PATIENCE = 30.0  # seconds to wait for another writer
MAX_ROW = 64 * 2**20  # bytes
TABLE = """CREATE TABLE demonstrations (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL,
    layout TEXT NOT NULL, frames BLOB NOT NULL, UNIQUE (name, digest))"""


class Key(NamedTuple):
    """Tells one taught demonstration from all others."""

    name: str
    digest: str


class Packed(NamedTuple):
    """A demonstration as it is stored."""

    digest: str
    layout: str  # JSON: which trackers the columns belong to, and the context in runs of frames
    frames: bytes  # little-endian float64 [frames, time + 3 a position + 4 an orientation]


def pack(demonstration: Demonstration) -> Packed:
    """Equal demonstrations get equal digests."""

    def runs(names: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(name, len(list(run))) for name, run in groupby(names)]

    shown = demonstration
    layout = json.dumps(
        {
            "positions": list(shown.positions),
            "orientations": list(shown.orientations),
            "objects": {tracker: runs(names) for tracker, names in shown.objects.items()},
            "location": runs(shown.location),
        }
    )
    columns = [shown.times, *shown.positions.values(), *shown.orientations.values()]
    frames = np.column_stack(columns).astype("<f8").tobytes()
    return Packed(hashlib.sha256(layout.encode() + frames).hexdigest(), layout, frames)


def _unpack(packed: Packed) -> Demonstration:
    def names(runs: list[tuple[str, int]]) -> list[str]:
        if sum(abs(count) for _, count in runs) > MAX_FRAMES:
            raise ValueError("too many frames")
        return [name for name, count in runs for _ in range(count)]

    if hashlib.sha256(packed.layout.encode() + packed.frames).hexdigest() != packed.digest:
        raise ValueError("wrong checksum")
    layout = json.loads(packed.layout)
    ends = np.cumsum([1] + [3] * len(layout["positions"]) + [4] * len(layout["orientations"]))
    table = np.frombuffer(packed.frames, "<f8").reshape(-1, ends[-1])
    columns = iter(np.split(table, ends[:-1], axis=1))
    return Demonstration(
        next(columns)[:, 0],
        {tracker: next(columns) for tracker in layout["positions"]},
        {tracker: next(columns) for tracker in layout["orientations"]},
        {tracker: names(runs) for tracker, runs in layout["objects"].items()},
        names(layout["location"]) or None,
    )


class Rows:
    """The demonstrations, within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def taught(self) -> list[Key]:
        """In the order of teaching."""
        # Sorting by an expression lets SQLite answer from the index, without reading any frames.
        rows = self._run("SELECT name, digest FROM demonstrations ORDER BY +id")
        return [Key(str(name), str(digest)) for name, digest in rows]

    def load(self, key: Key) -> Demonstration:
        """One that `taught` lists."""
        query = "SELECT digest, layout, frames FROM demonstrations WHERE name = ? AND digest = ?"
        try:
            return _unpack(Packed(*self._run(query, key).fetchone()))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise sqlite3.DatabaseError(f"a demonstration of {key.name!r}: {error}") from None

    def add(self, name: str, packed: Packed) -> None:
        """Adding the same again changes nothing."""
        self._run("INSERT OR IGNORE INTO demonstrations VALUES (NULL, ?, ?, ?, ?)", (name, *packed))

    def remove(self, key: Key) -> None:
        """Its frames are overwritten in the file."""
        self._run("DELETE FROM demonstrations WHERE name = ? AND digest = ?", key)


class Storage:
    """A library file, which is made at the first change, or with no path a database in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._memory.close)
        _create(self._memory)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Rows]:
        """All that the block does takes effect when it ends, or not at all."""
        try:
            with self._connected(writing) as database, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if self._is_made(database):
                    yield Rows(database)
                elif writing:
                    _create(database)
                    yield Rows(database)
                else:
                    yield Rows(self._memory)
        except OSError as error:
            raise InputError(f"Cannot use {self.path}: {error.strerror}.") from None
        except (sqlite3.Error, UnicodeDecodeError) as error:  # its message may quote the damage
            raise InputError(self._explained(error)) from None

    @contextmanager
    def _connected(self, writing: bool) -> Iterator[sqlite3.Connection]:
        if not self.path or not (writing or self.path.exists()):
            yield self._memory
            return
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file() or self.path.stat().st_size == 1:  # SQLite takes 1 for 0
            raise InputError(self._foreign())
        # A connection for each transaction follows a file that was replaced meanwhile.
        with closing(sqlite3.connect(self.path, PATIENCE, isolation_level=None)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW)
            database.execute("PRAGMA secure_delete = ON")
            yield database

    def _is_made(self, database: sqlite3.Connection) -> bool:
        (application,) = database.execute("PRAGMA application_id").fetchone()
        (version,) = database.execute("PRAGMA user_version").fetchone()
        schema = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        if not application and not schema:
            return False
        if application == APPLICATION and version > VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this mm_control reads {VERSION}. "
                "Upgrade mm_control."
            )
        # A view or a trigger would be code that the file brings along.
        if application != APPLICATION or schema != [(TABLE,)]:
            raise InputError(self._foreign())
        return True

    def _foreign(self) -> str:
        return f"{self.path} is not a motion library. Give one, or a new file's name."

    def _explained(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return self._foreign()
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_ERROR):
            return f"{self.path} is damaged ({error}). Restore it from a copy."
        return f"Cannot use {self.path}: {error}. Check its permissions, disk and other users."


def _create(database: sqlite3.Connection) -> None:
    database.execute(TABLE)
    database.execute(f"PRAGMA application_id = {APPLICATION}")
    database.execute(f"PRAGMA user_version = {VERSION}")
