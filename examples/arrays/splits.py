"""What the three converters share."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np


def arguments(description: str | None) -> argparse.Namespace:
    """`data`, `out` and `validation`, from the command line."""
    parser = argparse.ArgumentParser(description=(description or "").partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder of data sets; see docs/fusion.md")
    parser.add_argument("out", type=Path, help="where to write")
    parser.add_argument("--validation", action="store_true", help="leave the test split out")
    return parser.parse_args()


def pieces(file: Mapping[str, np.ndarray], key: str) -> list[np.ndarray]:
    """The clips that are packed one after another in an array."""
    return np.split(file[key], file["offsets"][1:-1])


def stretched(rows: np.ndarray, count: int, places: np.ndarray | None = None) -> np.ndarray:
    """`count` evenly spaced rows, interpolated between rows that lie at these places."""
    places = np.arange(len(rows)) if places is None else places
    at = np.interp(np.linspace(0, places[-1], count), places, np.arange(len(rows)))
    shares = np.maximum(1 - np.abs(at[:, None] - np.arange(len(rows))), 0)
    return np.tensordot(shares, rows, 1).astype(np.float32)


def save(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write the arrays, and say what they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, allow_pickle=False, **arrays)
    print(f"Wrote {path}:", ", ".join(f"{name} {x.shape}" for name, x in arrays.items()))
