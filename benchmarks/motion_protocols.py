"""The protocols and the baseline of `motion.py`. A protocol is a list of lessons."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mm_perception.motion import Demonstration, Result
from mm_perception.motion.demonstration import interpolate
from mm_perception.motion.warping import warp
from mm_sim import household

sys.path.append(str(Path(__file__).parents[1] / "examples" / "motion"))
from public_sets import SETS, Clip

__all__ = ["SETS", "Clip"]

TUNING = (
    1000  # settings are chosen on seeds and performers from here on, and reported on lower ones
)


class Step(NamedTuple):
    """Show a clip: to be named, to be learnt, or first one and then the other."""

    clip: Clip
    asked: bool
    taught: bool


class Answer(NamedTuple):
    """What a recogniser said of one clip."""

    label: str
    known: bool  # whether its label had been taught
    said: Any


Lesson = list[Step]  # starts with an empty library


def one_shot(clips: list[Clip], seeds: Iterable[int], share: float = 1.0) -> list[Lesson]:
    """One person teaches each label once, or a `share` of the labels. All others are asked."""
    lessons = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        person, own = _pick_person(clips, rng)
        taught = [takes[rng.integers(len(takes))] for takes in own]
        kept = sorted(rng.permutation(len(taught))[: max(1, int(share * len(taught)))])
        lessons.append(
            [Step(taught[index], asked=False, taught=True) for index in kept]
            + [Step(clip, asked=True, taught=False) for clip in clips if clip.person != person]
        )
    return lessons


def from_empty(clips: list[Clip], seeds: Iterable[int]) -> list[Lesson]:
    """One person shows up to 10 labels, half of them twice, and names each afterwards."""
    lessons = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        _, own = _pick_person(clips, rng)
        chosen = [own[index] for index in rng.permutation(len(own))[:10]]
        shown = [
            takes[take]
            for place, takes in enumerate(chosen)
            for take in rng.permutation(len(takes))[: 2 if place < len(chosen) // 2 else 1]
        ]
        order = enumerate(rng.permutation(len(shown)))
        lessons.append([Step(shown[index], asked=place > 0, taught=True) for place, index in order])
    return lessons


def changed(
    lessons: list[Lesson], change: Callable[[Demonstration], Demonstration] | None, every: int = 1
) -> list[Lesson]:
    """With only `every` so many of the clips that are just asked, and those changed."""
    changing = cache(change) if change else lambda demonstration: demonstration
    return [
        [
            step
            if step.taught
            else step._replace(clip=step.clip._replace(demonstration=changing(step.clip[2])))
            for place, step in enumerate(lesson)
            if step.taught or (place + number) % every == 0
        ]
        for number, lesson in enumerate(lessons)
    ]


def answers(
    lessons: list[Lesson], make: Callable[[], Any], ask: str = "recognize"
) -> Iterator[Answer]:
    """Give each lesson to a new library or recogniser."""
    for lesson in lessons:
        pupil, labels = make(), set()
        teach = getattr(pupil, "teach", None) or pupil.learn
        for (label, _, demonstration), asked, taught in lesson:
            if asked:
                yield Answer(label, label in labels, getattr(pupil, ask)(demonstration))
            if taught:
                teach(label, demonstration)
                labels.add(label)


def ranked_first(lessons: list[Lesson], make: Callable[[], Any]) -> tuple[float, float]:
    """The percentages ranked first and named rightly, each as the mean over the lessons."""
    scores = [
        np.mean(
            [(a.said.ranking[0] == a.label, a.said.name == a.label) for a in answers([one], make)],
            0,
        )
        for one in lessons
    ]
    first, named = 100 * np.mean(scores, axis=0)
    return first, named


def right(given: Iterable[Answer]) -> tuple[float, float, float]:
    """The percentages of right names among all, known and new motions. A new one's is None."""
    known, hits = np.array(
        [(a.known, a.said.name == (a.label if a.known else None)) for a in given]
    ).T
    return 100 * hits.mean(), 100 * hits[known].mean(), 100 * hits[~known].mean()


def household_clips(performers: Iterable[int], *, context: bool) -> list[Clip]:
    """Two takes of each action by each performer, as in the thesis."""
    clips = []
    for performer in performers:
        for action in household.ACTIONS:
            for take in range(2):
                shown = household.perform(action, performer, take)
                if not context:
                    shown = Demonstration(shown.times, shown.positions, shown.orientations)
                clips.append(Clip(action, f"{performer:04}", shown))
    return clips


class NearestDtw:
    """The baseline: 32 frames, centred and scaled, under unconstrained time warping."""

    def __init__(self, *, from_head: bool = False) -> None:
        self._from_head = from_head
        self._names: list[str] = []
        self.taught: list[np.ndarray] = []

    def frames(self, shown: Demonstration) -> np.ndarray:
        """[32, 9]."""
        origin = shown.positions["head"] * self._from_head
        points = np.hstack([xyz - origin for xyz in shown.positions.values()])
        points = interpolate(np.linspace(*shown.times[[0, -1]], 32), shown.times, points)
        points -= points.mean(axis=0)
        return points / np.sqrt((points**2).mean())

    def learn(self, name: str, demonstration: Demonstration) -> None:
        """Keep it."""
        self._names.append(name)
        self.taught.append(self.frames(demonstration))

    def recognize(self, demonstration: Demonstration) -> Result:
        """It has no test for a new motion."""
        shown, taught = self.frames(demonstration), np.stack(self.taught, axis=1)
        squares = (shown**2).sum(1)[:, None, None] + (taught**2).sum(2)
        costs = warp(np.sqrt(np.abs(squares - 2 * np.tensordot(shown, taught, (1, 2)))))[-1]
        return Result.of(dict(zip(self._names, costs.tolist(), strict=True)), known=True)


def print_table(title: str, header: Iterable[str], rows: dict[str, Iterable[float]]) -> None:
    """As Markdown."""
    header = list(header)
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n|{'---|' * (len(header) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |", flush=True)


def _pick_person(clips: list[Clip], rng: np.random.Generator) -> tuple[str, list[list[Clip]]]:
    """Someone who did every label, and their clips of each label, in the labels' order."""
    labels = sorted({clip.label for clip in clips})
    done = {(clip.person, clip.label) for clip in clips}
    people = sorted({p for p, _ in done if all((p, label) in done for label in labels)})
    person = people[rng.integers(len(people))]
    return person, [[c for c in clips if c[:2] == (label, person)] for label in labels]
