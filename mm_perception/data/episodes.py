"""Episodes as arrays: one row for each tick, one episode after another."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from mm_perception.files import replacing


@dataclass(frozen=True)
class Episodes:
    """What imitation learns from."""

    readings: dict[str, np.ndarray]  # preprocessed
    actions: np.ndarray  # what the teacher would do
    sent: np.ndarray  # what was really sent on the tick before
    states: np.ndarray  # privileged: a target for the latent, never an input
    ticks: np.ndarray  # counted from each episode's start

    def __len__(self) -> int:
        return len(self.ticks)

    def save(self, path: Path) -> None:
        """Write an .npz file."""
        arrays = {f"reading-{name}": values for name, values in self.readings.items()}
        arrays |= {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, paths: Sequence[Path], sensors: Sequence[str]) -> Self:
        """Join the episodes of several files, with the readings of these sensors."""

        def joined(key: str) -> np.ndarray:
            parts = []
            for path in paths:
                with np.load(path, allow_pickle=False) as file:
                    parts.append(file[key])
            return np.concatenate(parts)

        readings = {name: joined(f"reading-{name}") for name in sensors}
        return cls(readings, *(joined(field.name) for field in fields(cls)[1:]))

    def window_starts(self, length: int) -> np.ndarray:
        """Every row at which `length` ticks of one episode begin."""
        return np.flatnonzero(self.ticks >= length - 1) - (length - 1)
