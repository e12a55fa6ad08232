"""Writes utd_mhad-train.npz (people 1, 3, 5 and 7) and utd_mhad-test.npz (the others).

Usage: python utd_mhad.py DATA OUT [--validation]

Each clip is stretched to one length. With --validation the test people are left out, and people 3
and 5 stand in for them.
"""

import numpy as np
from splits import arguments, pieces, save, stretched

HEAD, HIP = 0, 3


def skeleton(joints: np.ndarray) -> np.ndarray:
    """From where the hips began, in lengths from them to the head."""
    start = joints[:3].mean(0)
    return stretched((joints - start[HIP]) / np.linalg.norm(start[HEAD] - start[HIP]), 32)


def depth(frames: np.ndarray) -> np.ndarray:
    """128 at the body's own distance, more where it is nearer, and 0 for the background."""
    body = np.median(frames[0][frames[0] > 0])
    nearness = np.where(frames > 0, (128 + 4 * (body - frames)).clip(1, 255), 0)
    return stretched(nearness, 16).round().astype(np.uint8)


def main() -> None:
    """The three files list the same clips."""
    given = arguments(__doc__)
    files = {
        n: np.load(given.data / f"utd_mhad/{n}.npz") for n in ("depth", "skeleton", "inertial")
    }
    clips = files["skeleton"]
    arrays = {
        "depth": np.stack([depth(frames) for frames in pieces(files["depth"], "depth")]),
        "skeleton": np.stack([skeleton(joints) for joints in pieces(clips, "joints")]),
        "inertial": np.stack([stretched(rows, 64) for rows in pieces(files["inertial"], "imu")]),
        "label": clips["action_names"][clips["action"] - 1],
    }
    people = ((1, 7), (3, 5)) if given.validation else ((1, 3, 5, 7), (2, 4, 6, 8))
    for split, its in zip(("train", "test"), people, strict=True):
        rows = np.isin(clips["subject"], its)
        save(given.out / f"utd_mhad-{split}.npz", {n: x[rows] for n, x in arrays.items()})


if __name__ == "__main__":
    main()
