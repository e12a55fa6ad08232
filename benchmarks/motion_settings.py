"""Choosing the recognisers' settings, and what the choice is worth on a set that had no say in it.

`motion.py settings` and `motion.py omcl` run this.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from motion_protocols import (
    TUNING,
    Answer,
    Clip,
    answers,
    changed,
    from_empty,
    household_clips,
    one_shot,
    print_table,
    ranked_first,
    right,
)

from mm_perception.motion import Result, omcl
from mm_perception.motion.matching import Matcher, Settings

WEIGHTS = [  # posture, path, direction, strokes, turning
    (1, 1, 1, 0.5, 1),
    (2, 1, 1, 0.5, 1),
    (1, 2, 1, 0.5, 1),
    (1, 1, 2, 0.5, 1),
    (1, 1, 1, 0, 1),
    (1, 1, 1, 1.5, 1),
]
TOLERANCES = list(product(np.arange(36, 58, 2) / 100, np.arange(56, 82, 2) / 100))
CONTEXTS = list(product((0.1, 0.2, 0.4), (0.05, 0.1)))
SEEDS = range(TUNING, TUNING + 8)
ASKED = 100  # clips of each split, at the least, while choosing


def choose(sets: dict[str, list[Clip]]) -> None:
    """Choose on all sets but one and score that one, and then choose on all."""
    scores = {
        name: [ranked_first(_tuning(clips), partial(Matcher, Settings(w)))[0] for w in WEIGHTS]
        for name, clips in sets.items()
    }
    trials: dict[tuple[str, tuple[float, ...]], np.ndarray] = {}

    def chosen_on(names: list[str]) -> Settings:
        weights = WEIGHTS[int(np.mean([scores[name] for name in names], axis=0).argmax())]
        for name in names:
            if (name, weights) not in trials:
                trials[name, weights] = _tolerance_scores(sets[name], Settings(weights))
        best = np.mean([trials[name, weights] for name in names], axis=0).argmax()
        return Settings(weights, *map(float, TOLERANCES[best]))

    rows = {}
    for name, clips in sets.items():
        settings = chosen_on([other for other in sets if other != name])
        print(f"Without {name}: {settings}")
        make = partial(Matcher, settings)
        rows[name] = (
            *ranked_first(one_shot(clips, range(10)), make),
            right(answers(from_empty(clips, range(100)), make))[0],
        )
    rows["Mean"] = tuple(np.mean(list(rows.values()), axis=0))
    header = "Ranked first", "Named", "From empty"
    print_table("Each set with the settings chosen on the other two, % right", header, rows)
    print(f"\nOn all three: {_with_context(Matcher, chosen_on(list(sets)), CONTEXTS)}")


def choose_for_omcl(sets: dict[str, list[Clip]]) -> None:
    """On all sets, which favours this baseline."""

    def accuracy(settings: omcl.Settings) -> float:
        make = partial(omcl.Omcl, settings)
        return sum(ranked_first(_tuning(clips)[:4], make)[0] for clips in sets.values())

    def learning(settings: omcl.Settings) -> float:
        make = partial(omcl.Omcl, settings)
        return sum(right(answers(from_empty(c, SEEDS), make))[0] for c in sets.values())

    best = max((omcl.Settings(*pair) for pair in product((0.03, 0.05), (1.5, 2, 3))), key=accuracy)
    best = max((replace(best, delta=delta) for delta in (0.5, 0.9, 1.5, 2.5, 4)), key=learning)
    print(_with_context(omcl.Omcl, best, [(0.05, 0.005), *product((0.5, 1.5), (0.1, 0.3))]))


def _tuning(clips: list[Clip], share: float = 1.0) -> list:
    return changed(one_shot(clips, SEEDS, share), None, every=max(1, len(clips) // ASKED))


def _tolerance_scores(clips: list[Clip], settings: Settings) -> np.ndarray:
    """Three uses count alike: one's own motions, and another's with half or all taught."""
    make = partial(Matcher, settings)
    uses = from_empty(clips, range(TUNING, TUNING + 60)), _tuning(clips, 0.5), _tuning(clips)
    matches = [list(answers(lessons, make, "match")) for lessons in uses]

    def score(use: list[Answer], tried: Settings) -> float:
        names = [Result.of(a.said.costs, known=a.said.is_known(tried)).name for a in use]
        return np.mean(
            [n == (a.label if a.known else None) for n, a in zip(names, use, strict=True)]
        )

    candidates = [Settings(settings.weights, *pair) for pair in TOLERANCES]
    return np.array([sum(score(use, tried) for use in matches) for tried in candidates])


def _with_context(recogniser: type, settings: object, pairs: list[tuple[float, float]]) -> object:
    """No public set has context, so its weights are chosen in the household."""
    lessons = _tuning(household_clips(range(TUNING, TUNING + 6), context=True))[:4]
    candidates = [replace(settings, objects=objects, location=place) for objects, place in pairs]
    return max(candidates, key=lambda c: sum(ranked_first(lessons, partial(recogniser, c))))
