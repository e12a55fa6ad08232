"""Writing a file so that a kill at any moment leaves the old one or the new one, whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mm_perception.errors import InputError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that becomes `path` once the block ends. If `durable`, it survives power loss."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path, suffix: str) -> None:
    """Refuse an --out that is no such file, or cannot be written, before the work is done."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"Give --out a file name that ends in {suffix}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
