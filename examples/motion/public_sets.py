"""Three public data sets of real people's motions, as demonstrations.

docs/motion.md gives their sources and the layout that is expected under the data folder.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mm_perception.motion import TRACKERS, Demonstration
from mm_perception.motion.reading import read


class Clip(NamedTuple):
    """One person doing one action."""

    label: str
    person: str
    demonstration: Demonstration


def utd_mhad(data: Path) -> list[Clip]:
    """861 Kinect clips of 27 actions by 8 people."""
    return _skeletons(data / "utd_mhad", joints=(0, 7, 11), rate=30, metres=0.001)


def florence(data: Path) -> list[Clip]:
    """215 Kinect clips of 9 actions by 10 people."""
    return _skeletons(data / "florence3d", joints=(0, 5, 8), rate=20, metres=1.0)


def quest(data: Path) -> list[Clip]:
    """36 Meta Quest 2 clips of 6 activities by 3 people, with their orientations."""
    files = sorted((data / "vr_quest_activities" / "by_person").glob("*.csv"))
    return [Clip(*file.stem.split("_")[:2], read(file)) for file in files]


SETS = {"UTD-MHAD": utd_mhad, "Florence": florence, "Quest": quest}


def _skeletons(folder: Path, joints: tuple[int, ...], rate: float, metres: float) -> list[Clip]:
    with np.load(folder / "skeleton.npz", allow_pickle=False) as file:
        stored = dict(file)
    # A Kinect's x is the performer's right, y is up, and z is behind them.
    points = stored["joints"][:, joints][..., [2, 0, 1]] * np.array([-1.0, -1.0, 1.0]) * metres
    return [
        Clip(
            str(stored["action_names"][action - 1]),
            f"{subject:02}",
            Demonstration(
                np.arange(len(clip)) / rate, dict(zip(TRACKERS, clip.swapaxes(0, 1), strict=True))
            ),
        )
        for action, subject, clip in zip(
            stored["action"],
            stored["subject"],
            np.split(points, stored["offsets"][1:-1]),
            strict=True,
        )
    ]
