"""Independent samples as arrays, with no time and no actions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mm_perception.batches import LABEL, preprocessed
from mm_perception.data.npz import Npz
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds.label import class_name
from mm_perception.rig import Rig

HELD_OUT = 5  # one sample in so many
FEWEST = 10


@dataclass(frozen=True)
class Samples:
    """What a recipe for arrays learns from, and is scored on."""

    # Preprocessed. Another sample's stands in a gap, so that gaps do not skew a batch's statistics.
    readings: dict[str, np.ndarray]
    present: dict[str, np.ndarray]
    labels: np.ndarray  # each sample's class by name, or "" if it has none

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def load(cls, path: Path, rig: Rig, *, whole: bool = True) -> Self:
        """The rig's sensors in an .npz file, and any labels. Unless `whole`, it may lack some."""
        file = Npz(path)
        labelled, names = (
            LABEL in file.headers,
            [n for n in rig.sensors if whole or n in file.headers],
        )
        count = file.count([*(names or rig.sensors), *[LABEL] * labelled])
        readings, present, labels = {}, {}, np.full(count, "")
        for name, sensor in rig.sensors.items():
            values, present[name] = (
                file.read(name) if name in names else ((), np.zeros(count, bool))
            )
            try:
                readings[name] = preprocessed(sensor, values, present[name])
            except InvalidReadingError as error:
                what = f"is no {sensor.kind} as the rig has it: {error}"
                raise file.fault(name, what, f"Mend it, or set rig.sensors.{name}") from None
        if labelled:
            values, known = file.read(LABEL)
            labels = np.where(known, [class_name(value) for value in values], "")
        return cls(readings, present, labels).filled()

    def filled(self) -> Self:
        """These samples, whose gaps now hold readings of their own and of no others."""
        for name, ready in self.readings.items():
            if (known := np.flatnonzero(self.present[name])).size:
                gaps = np.flatnonzero(~self.present[name])
                ready[gaps] = ready[np.resize(known, len(gaps))]
        return self

    def take(self, rows: np.ndarray) -> Self:
        """A copy of these rows."""
        readings = {name: values[rows] for name, values in self.readings.items()}
        present = {name: values[rows] for name, values in self.present.items()}
        return type(self)(readings, present, self.labels[rows]).filled()

    def split(self) -> tuple[Self, Self]:
        """Those to train on, and a fifth to hold out, which is the same whatever the seed."""
        order = np.random.default_rng(0).permutation(len(self))
        # By class, so that each has its share on both sides.
        order = order[np.argsort(self.labels[order], kind="stable")]
        held = np.arange(len(self)) % HELD_OUT == HELD_OUT - 1
        return self.take(np.sort(order[~held])), self.take(np.sort(order[held]))

    def count_among(self, others: "Samples") -> int:
        """How many of these samples equal one of the others in every sensor."""

        def keys(its: Samples) -> list[int]:
            columns = [(its.readings[name], its.present[name]) for name in self.readings]
            return [
                hash(b"".join(ready[row].tobytes() for ready, here in columns if here[row]))
                for row in range(len(its))
            ]

        return sum(map(set(keys(others)).__contains__, keys(self)))

    def classes(self) -> tuple[str, ...]:
        """The names of the classes that occur."""
        return tuple(name for name in np.unique(self.labels).tolist() if name)

    def places(self, classes: tuple[str, ...]) -> np.ndarray:
        """Each sample's place among these classes, or -1."""
        found = {name: place for place, name in enumerate(classes)}
        return np.array([found.get(name, -1) for name in self.labels.tolist()])


def training_and_test(path: Path, test: Path | None, rig: Rig) -> tuple[Samples, Samples]:
    """The samples of two files, or the two parts of one."""
    samples = Samples.load(path, rig)
    if len(samples) < FEWEST:
        raise InputError(f"{path} has {len(samples)} samples. Training needs {FEWEST} or more.")
    return (samples, Samples.load(test, rig, whole=False)) if test else samples.split()
