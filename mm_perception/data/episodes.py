"""Episodes as arrays: one row for each tick, one episode after another."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from mm_perception.files import replacing

_COLUMNS = ("actions", "sent", "states", "ticks")


@dataclass(frozen=True)
class Episodes:
    """What imitation learns from, and what health is calibrated on."""

    readings: dict[str, np.ndarray]  # preprocessed; a slow sensor's is repeated while it serves
    present: dict[str, np.ndarray]  # bool: false where no reading served, and `readings` is zero
    actions: np.ndarray  # what the teacher would do
    sent: np.ndarray  # what was really sent on the tick before
    states: np.ndarray  # privileged, and empty outside simulation: a target, never an input
    ticks: np.ndarray  # counted from each episode's start

    def __len__(self) -> int:
        return len(self.ticks)

    def save(self, path: Path) -> None:
        """Write an .npz file."""
        arrays = {f"reading-{name}": values for name, values in self.readings.items()}
        arrays |= {f"present-{name}": values for name, values in self.present.items()}
        arrays |= {column: getattr(self, column) for column in _COLUMNS}
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, paths: Sequence[Path], sensors: Sequence[str]) -> Self:
        """Join the episodes of several files, with the readings of these sensors.

        The arrays are mapped from a nameless file beside them, so they need not fit in memory.
        """

        def joined(key: str) -> np.ndarray:
            with tempfile.TemporaryFile(dir=paths[0].parent) as store:
                rows = 0
                for path in paths:
                    with np.load(path, allow_pickle=False) as file:
                        part = file[key]
                    part.tofile(store)
                    rows += len(part)
                shape = (rows, *part.shape[1:])
                if not store.tell():
                    return np.zeros(shape, part.dtype)
                return np.asarray(np.memmap(store, part.dtype, "r+", shape=shape))

        return cls(
            {name: joined(f"reading-{name}") for name in sensors},
            {name: joined(f"present-{name}") for name in sensors},
            *map(joined, _COLUMNS),
        )

    def cut(self, row: int) -> "tuple[Episodes, Episodes]":
        """The rows before this one, and the rest as if an episode began there."""

        def part(rows: slice) -> Episodes:
            readings = {name: values[rows] for name, values in self.readings.items()}
            present = {name: values[rows] for name, values in self.present.items()}
            ticks = np.minimum(self.ticks[rows], np.arange(len(self.ticks[rows])))
            columns = self.actions[rows], self.sent[rows], self.states[rows]
            return Episodes(readings, present, *columns, ticks)

        return part(slice(row)), part(slice(row, None))

    def chunks(self, rows: np.ndarray, length: int) -> np.ndarray:
        """The actions [..., length, action] from each row on. An episode's last one is repeated."""
        ahead = np.minimum(rows[..., None] + np.arange(length), self._last_rows[rows][..., None])
        return self.actions[ahead]

    @cached_property
    def _last_rows(self) -> np.ndarray:
        ends = np.append(np.flatnonzero(self.ticks[1:] == 0), len(self) - 1)
        return ends[np.searchsorted(ends, np.arange(len(self)))]

    def windows(self, starts: np.ndarray, length: int, lead: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows [lead + length, window] around these, and which lie within their episode."""
        offsets = np.arange(-lead, length)[:, None]
        inside = offsets >= -self.ticks[starts]
        return starts + offsets * inside, inside

    def window_starts(self, length: int) -> np.ndarray:
        """Every row at which `length` ticks of one episode begin."""
        return np.flatnonzero(self.ticks >= length - 1) - (length - 1)
