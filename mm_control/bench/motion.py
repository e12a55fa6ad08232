"""Recognising a motion among 100 concepts, against dtaidistance's time warping in C."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from mm_control.bench.timing import Case, Compared, in_turns
from mm_perception.motion import Demonstration, Library
from mm_perception.motion.aspects import FRAMES, Aspects
from mm_perception.motion.body import Body
from mm_perception.motion.demonstration import interpolate
from mm_sim import household

CONCEPTS, ASKED = 100, 40

Sequences = Callable[[Demonstration], list[list[np.ndarray]]]  # [side][aspect], [frames, values]


def _clips() -> tuple[list[Demonstration], Iterator[Demonstration]]:
    """About 5 s each, at 60 Hz, with orientations and context: those taught, and those asked."""
    actions = list(household.ACTIONS)
    places = (divmod(number, len(actions)) for number in range(CONCEPTS + ASKED))
    clips = [household.perform(actions[action], person) for person, action in places]
    return clips[:CONCEPTS], cycle(clips[CONCEPTS:])


def _ours() -> Callable[[], object]:
    library, (taught, asked) = Library(), _clips()
    for number, clip in enumerate(taught):
        library.teach(str(number), clip)
    return lambda: library.recognize(next(asked))


def _warping(sequences: Sequences) -> Callable[[], object]:
    from dtaidistance import dtw_ndim

    taught, asked = _clips()
    known = list(zip(*(sequences(clip)[0] for clip in taught), strict=True))
    distances = partial(
        dtw_ndim.distance_matrix_fast,
        block=((0, 1), (1, CONCEPTS + 1)),
        compact=True,
        parallel=False,
    )

    def cost(side: list[np.ndarray]) -> np.ndarray:
        pairs = zip(side, known, strict=True)
        return np.sum([distances([ours, *theirs]) for ours, theirs in pairs], 0)

    return lambda: np.min([cost(side) for side in sequences(next(asked))], 0).argsort()


def _our_aspects(clip: Demonstration) -> list[list[np.ndarray]]:
    """Those that our recogniser warps, plain and mirrored. It does more besides."""
    body = Body.of(clip)
    sides = (side.facing(tuple(side.positions)) for side in (body, body.mirrored()))
    aspects = (Aspects.of(side, tuple(side.turns)) for side in sides)
    warped = ((its.path, its.direction, its.turning) for its in aspects)
    return [[x.reshape(FRAMES, -1).astype(float) for x in side] for side in warped]


def _positions(clip: Demonstration, frames: int = 0) -> list[list[np.ndarray]]:
    points = np.hstack(list(clip.positions.values()))
    if frames:
        points = interpolate(np.linspace(clip.times[0], clip.times[-1], frames), clip.times, points)
    points = points - points.mean(0)
    return [[points / points.std()]]


CASES: dict[str, Sequences] = {
    "motion-same-model": _our_aspects,
    "motion-positions": _positions,
    "motion-positions-32-frames": partial(_positions, frames=FRAMES),
}


def run(names: list[str], _: Path, seconds: float) -> Iterator[tuple[str, Compared]]:
    """Our side is the same in each."""
    return in_turns({n: Case(_ours, partial(_warping, CASES[n])) for n in names}, seconds / 2)
