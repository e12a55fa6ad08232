"""Writes digits-train.npz and digits-test.npz: images, speech and pen strokes, paired by class.

Usage: python digits.py DATA OUT [--validation]

No image, recording or stroke is in both files. Each stroke is used once, and the fewer images and
recordings are repeated to match. With --validation the test split is left out, and a part of the
training split stands in for it.
"""

import numpy as np
from splits import arguments, pieces, save, stretched

RATE = 8000
STEPS = 32


def clip(audio: np.ndarray) -> np.ndarray:
    """One second, with the word in its middle."""
    spare = max(RATE - len(audio), 0)
    return np.pad(audio[:RATE], (spare // 2, spare - spare // 2))


def stroke(points: np.ndarray) -> np.ndarray:
    """Evenly spaced along its path, centred, and as large as a unit box."""
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    path = stretched(points, STEPS, along)
    return (path - (path.min(0) + path.max(0)) / 2) / np.ptp(path, axis=0).max()


def main() -> None:
    """Split each set by itself, then pair within each split."""
    given = arguments(__doc__)
    mnist = np.load(given.data / "mnist_5k/mnist_5k.npz")
    fsdd = np.load(given.data / "fsdd/fsdd.npz")
    pens = np.load(given.data / "unipen_digits/pendigits.npz")
    fifth = np.arange(len(mnist["digit"])) % 5
    sets = {  # readings, their digits, which are for testing, and which for validation
        "image": (mnist["images"], mnist["digit"], fifth == 0, fifth == 1),
        "sound": (
            np.stack([clip(audio) for audio in pieces(fsdd, "audio")]),
            fsdd["digit"],
            fsdd["take"] < 5,
            fsdd["take"] < 12,
        ),
        "trajectory": (
            np.stack([stroke(points.astype(float)) for points in pieces(pens, "xy")]),
            pens["digit"],
            pens["is_test"].astype(bool),
            pens["writer"] % 4 == 0,
        ),
    }
    rng = np.random.default_rng(0)
    for split in "train", "test":
        arrays: dict[str, np.ndarray] = {}
        for name in reversed(sets):
            readings, digits, test, validation = sets[name]
            held = validation & ~test if given.validation else test
            pool = held if split == "test" else ~held & ~test
            labels = arrays.setdefault("label", digits[pool])
            rows = np.zeros(len(labels), int)
            for digit in range(10):
                own = rng.permutation(np.flatnonzero(pool & (digits == digit)))
                rows[labels == digit] = np.resize(own, (labels == digit).sum())
            arrays[name] = readings[rows]
        save(given.out / f"digits-{split}.npz", {n: arrays[n] for n in (*sets, "label")})


if __name__ == "__main__":
    main()
