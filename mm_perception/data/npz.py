"""An .npz file with one array for each sensor, whose first axis is the sample."""

import hashlib
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from mm_perception.batches import LABEL, PRESENT
from mm_perception.errors import InputError

MAX_BYTES = 8 * 2**30  # unpacked
MAX_ARRAYS = 256
RESOLUTION = 2e-6  # of a channel's size; a smaller deviation would be lost in rounding


class Header(NamedTuple):
    """What an array is, without its values."""

    key: str  # as the file spells it
    shape: tuple[int, ...]
    dtype: np.dtype


class Npz:
    """Opening it reads only the arrays' headers. `Label` and `labels` are known as `label`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.headers: dict[str, Header] = {}
        with self._opened() as archive:
            if len(archive.namelist()) > MAX_ARRAYS:
                raise InputError(f"{path} holds more than {MAX_ARRAYS} arrays. Keep the sensors.")
            contents = sorted((its.filename, its.file_size, its.CRC) for its in archive.infolist())
            self.digest = hashlib.sha256(str(contents).encode()).hexdigest()[:16]
            for member in archive.namelist():
                with archive.open(member) as file:
                    old = npy.read_magic(file) == (1, 0)
                    read = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                    shape, _, dtype = read(file)
                key = member.removesuffix(".npy")
                stem = key.removesuffix(PRESENT)
                name = LABEL + key[len(stem) :] if stem.lower() in (LABEL, "labels") else key
                if name in self.headers:
                    other = self.headers[name].key
                    raise InputError(f"{path} has both {other!r} and {key!r}. Keep one.")
                self.headers[name] = Header(key, shape, dtype)
        if sum(math.prod(h.shape) * h.dtype.itemsize for h in self.headers.values()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_BYTES >> 30} GB. Use fewer samples.")

    @property
    def sensors(self) -> list[str]:
        """The arrays that are neither the label nor the mask of another."""
        masks = {name + PRESENT for name in self.headers}
        return [name for name in self.headers if name != LABEL and name not in masks]

    def count(self, names: list[str]) -> int:
        """The number of samples, once these arrays and their masks are seen to agree on it."""
        for name in names:
            if name not in self.headers:
                known = ", ".join(self.headers) or "none"
                raise InputError(f"{self.path} has no array {name!r}. It has: {known}.")
        masks = [name + PRESENT for name in names if name + PRESENT in self.headers]
        headers = [self.headers[name] for name in names + masks]
        for key, shape, dtype in headers:
            if dtype.kind not in "biufUS":
                raise self.fault(
                    key,
                    f"holds {dtype} values",
                    "Save numbers or text, with all samples resampled to one shape",
                )
            if not shape:
                raise self.fault(
                    key, "is one value", "Remove it, or list the others in data.sensors"
                )
            if not math.prod(shape):
                raise self.fault(key, f"is empty, with the shape {shape}", "Fill or remove it")
        if len({header.shape[0] for header in headers}) > 1:
            lengths = ", ".join(f"{key!r} {shape[0]}" for key, shape, _ in headers)
            raise InputError(
                f"The arrays of {self.path} differ in length: {lengths}. Give each one row for "
                "every sample, or list those that are sensors in data.sensors."
            )
        return headers[0].shape[0]

    def read(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """An array, and which of its samples are present. The label is one value a sample."""
        count, values = self.count([name]), self._values(name)
        present = np.ones(count, bool)
        if name + PRESENT in self.headers:
            mask = self._values(name + PRESENT)
            if mask.size != count or not np.isin(mask, (0, 1)).all():
                raise self.fault(name + PRESENT, "is no mask", "Give True or False for each sample")
            present = mask.reshape(count).astype(bool)
        if values.dtype.kind == "f":
            bad = present & ~np.isfinite(values.reshape(count, -1)).all(1)
            if bad.any():
                raise self.fault(
                    name,
                    f"has NaN or infinity in {bad.sum()} samples, first in sample {bad.argmax()}",
                    f"Mend them, or mark them False in an array {name}{PRESENT}",
                )
        if (
            values.dtype.kind in "iuf"
            and values.dtype.itemsize > 4
            and name != LABEL
            and present.any()
        ):
            self._check_resolution(name, values[present])
        return (self._classes(values, present) if name == LABEL else values), present

    def fault(self, name: str, what: str, remedy: str) -> InputError:
        """The error to raise about one array."""
        return InputError(f"The array {name!r} in {self.path} {what}. {remedy}.")

    def _check_resolution(self, name: str, values: np.ndarray) -> None:
        rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
        size, spread = np.abs(rows.mean(0)), rows.std(0)
        if (lost := (spread < RESOLUTION * size) & (np.ptp(rows, axis=0) > 1e-12 * size)).any():
            what = f"varies too little for float32 in channel {lost.argmax()}"
            raise self.fault(name, what, f"Subtract its mean, {rows[:, lost.argmax()].mean():.10g}")

    def _classes(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        rows = values.reshape(len(values), -1)
        if rows.shape[1] > 1:
            if not (np.isin(rows[present], (0, 1)).all() and (rows[present].sum(1) == 1).all()):
                raise self.fault(LABEL, f"has the shape {values.shape}", "Give one class a sample")
            return rows.argmax(1)
        if rows.dtype.kind == "f" and (rows[present] % 1).any():
            raise self.fault(
                LABEL, "holds fractions, not classes", "Rename it, to make it a sensor"
            )
        return rows[:, 0]

    def _values(self, name: str) -> np.ndarray:
        with self._opened() as archive, archive.open(f"{self.headers[name].key}.npy") as file:
            return npy.read_array(file, allow_pickle=False)

    @contextmanager
    def _opened(self) -> Iterator[ZipFile]:
        try:
            with ZipFile(self.path) as archive:
                yield archive
        except InputError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}. Check the path."
            ) from None
        except (BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
            raise InputError(
                f"{self.path} is no whole .npz file ({error}). Write it with numpy.savez."
            ) from None
