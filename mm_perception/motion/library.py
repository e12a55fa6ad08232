"""The taught motions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from mm_perception.errors import InputError, check_known
from mm_perception.motion.demonstration import Demonstration, checked_name
from mm_perception.motion.matching import Matcher
from mm_perception.motion.omcl import Omcl
from mm_perception.motion.recogniser import Recogniser, Result
from mm_perception.motion.storage import Key, Rows, Storage, pack

METHODS: dict[str, Callable[[], Recogniser]] = {"default": Matcher, "omcl": Omcl}
MAX_DEMONSTRATIONS = 10_000


class Library:
    """Motion concepts, each a name with one demonstration or more. Threads may share it.

    `Library()` lives in memory. One from `Library.open` saves each change before the call returns,
    and every call sees what other processes have changed. `method` is one of `METHODS`.
    """

    def __init__(self, method: str = "default") -> None:
        check_known("method", method, METHODS)
        self._method = METHODS[method]
        self._recogniser = self._method()
        self._learnt: list[Key] = []
        self._storage = Storage(None)
        self._lock = threading.Lock()

    @classmethod
    def open(cls, path: str | Path, method: str = "default") -> Self:
        """The library in a file. If there is none yet, the first `teach` makes it."""
        library = cls(method)
        library._storage = Storage(Path(path).expanduser().absolute())
        library.counts()  # refuses a file of another kind now
        return library

    @property
    def names(self) -> list[str]:
        """The concepts, in the order in which they were first taught."""
        return list(self.counts())

    def counts(self) -> dict[str, int]:
        """How many demonstrations each concept has."""
        counts: dict[str, int] = {}
        with self._rows() as rows:
            for name, _ in rows.taught():
                counts[name] = counts.get(name, 0) + 1
        return counts

    def demonstrations(self, name: str) -> list[Demonstration]:
        """What a concept was taught from."""
        with self._rows() as rows:
            return [rows.load(key) for key in _keys_of(name, rows)]

    def teach(self, name: str, demonstration: Demonstration) -> None:
        """Start a concept, or confirm one: it gains a prototype, and its context weights adapt."""
        self._add(name, demonstration, only=False)

    def correct(self, name: str, demonstration: Demonstration) -> None:
        """Teach, and withdraw this demonstration from any other name that it was taught under."""
        self._add(name, demonstration, only=True)

    def forget(self, name: str) -> None:
        """Remove a concept with all its demonstrations. An unknown name is an `InputError`."""
        with self._rows() as rows:  # so that a mistyped path makes no file
            _keys_of(name, rows)
        with self._rows(writing=True) as rows:
            for key in _keys_of(name, rows):
                rows.remove(key)

    def recognize(self, demonstration: Demonstration) -> Result:
        """Rank the concepts, and name the best unless the motion is new. Nothing is learnt."""
        _check(demonstration)
        with self._lock:
            self._catch_up()
            return self._recogniser.recognize(demonstration) if self._learnt else Result(None, [])

    def _add(self, name: str, demonstration: Demonstration, *, only: bool) -> None:
        name, packed = checked_name(name), pack(_check(demonstration))
        with self._rows(writing=True) as rows:
            taught = rows.taught()
            if len(taught) >= MAX_DEMONSTRATIONS:
                raise InputError(f"The library has {len(taught)} demonstrations. Forget some.")
            for key in taught:
                if only and key.digest == packed.digest and key.name != name:
                    rows.remove(key)
            rows.add(name, packed)
        with self._lock:
            # Learning now keeps the next recognition quick. A process that only teaches into a
            # large file is spared learning all the rest.
            if taught == self._learnt:
                self._catch_up()

    @contextmanager
    def _rows(self, *, writing: bool = False) -> Iterator[Rows]:
        with self._lock, self._storage.transaction(writing=writing) as rows:
            yield rows

    def _catch_up(self) -> None:
        with self._storage.transaction(writing=False) as rows:
            taught = rows.taught()
            if taught[: len(self._learnt)] != self._learnt:
                self._recogniser, self._learnt = self._method(), []
            for key in taught[len(self._learnt) :]:
                self._recogniser.learn(key.name, rows.load(key))
                self._learnt.append(key)


def _keys_of(name: str, rows: Rows) -> list[Key]:
    name, taught = checked_name(name), rows.taught()
    check_known("concept", name, dict.fromkeys(key.name for key in taught))
    return [key for key in taught if key.name == name]


def _check(demonstration: Demonstration) -> Demonstration:
    if not isinstance(demonstration, Demonstration):
        raise InputError(
            f"Give a Demonstration, not a {type(demonstration).__name__}. "
            "mm_perception.motion.reading.read makes one from a file."
        )
    return demonstration
