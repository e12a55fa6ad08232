"""Measured scores of sensor subsets, and which subsets they let move the robot."""

import itertools
import math
import random
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, Self

import numpy as np

from mm_perception.documents import Section
from mm_perception.rig import Rig

Subset = tuple[str, ...]  # optional sensors, in the rig's order; the required ones are implied
WorldMetric = Literal["success", "reward", "return"]  # a reward is the mean of an episode's steps

KEPT_GAIN = 0.7
EVERY_SUBSET_UP_TO = 3  # optional sensors
CHEAP_SUBSETS_UP_TO = 6  # the same, where a subset costs only one fusion
Z_95 = 1.96


class Score(Section):
    """A mean over episodes, and its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of_successes(cls, successes: Sequence[bool]) -> Self:
        """The share of successes, with Wilson's interval."""
        n, share = len(successes), sum(successes) / len(successes)
        pull = Z_95**2 / n
        centre = (share + pull / 2) / (1 + pull)
        reach = Z_95 * math.sqrt(share * (1 - share) / n + pull / (4 * n)) / (1 + pull)
        return cls(mean=share, low=round(max(centre - reach, 0), 4), high=round(centre + reach, 4))

    @classmethod
    def of_values(cls, values: np.ndarray) -> Self:
        """The mean, with Student's interval, by a series that is within 3% from 4 values on."""
        mean, freedom = float(values.mean()), max(len(values) - 1, 1)
        factor = Z_95 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
        reach = factor * float(values.std()) / math.sqrt(freedom)
        return cls(mean=round(mean, 4), low=round(mean - reach, 4), high=round(mean + reach, 4))


class Evidence(Section):
    """What the bare policy or the classifier scored, on what it was not trained on."""

    # In a world; on recordings; on arrays with labels; on arrays without.
    metric: WorldMetric | Literal["error", "accuracy", "alignment"] = "success"
    classes: tuple[str, ...] = ()  # that the graph `classifier` tells apart
    scale: tuple[float, ...] = ()  # of the error, for each value of the action
    first_seed: int = 0
    episodes: int = 0
    scores: dict[str, Score] = {}  # noqa: RUF012 (pydantic copies it)
    baselines: dict[str, dict[str, Score]] = {}  # noqa: RUF012
    alignment: dict[str, float] = {}  # noqa: RUF012
    trusted: tuple[Subset, ...] = ()
    untrusted: tuple[Subset, ...] = ()

    def trusts(self, sensors: Collection[str], rig: Rig) -> bool:
        """Whether these sensors may move the robot."""
        present = set(sensors)
        if not present.issuperset(rig.required):
            return False

        def whole(subsets: Sequence[Subset]) -> list[set[str]]:
            return [{*subset, *rig.required} for subset in subsets]

        never = whole(rig.trust.never)
        if present in whole(rig.trust.always) and present not in never:
            return True
        if present in never + whole(self.untrusted):
            return False
        return any(present >= subset and subset not in never for subset in whole(self.trusted))


def subsets(
    names: Sequence[str], seed: int = 0, every_up_to: int = EVERY_SUBSET_UP_TO
) -> list[Subset]:
    """The subsets to train on or measure, largest first.

    For a few sensors that is all of them. For more it is all, none, each alone, all but each, and
    as many again at random, so that the count grows with the sensors and not as 2^N.
    """
    count = len(names)
    sizes = range(count + 1) if count <= every_up_to else (0, 1, count - 1, count)
    chosen = {picked for size in sizes for picked in itertools.combinations(range(count), size)}
    if count > every_up_to:
        rng = random.Random(seed)
        for _ in range(count):
            chosen.add(tuple(sorted(rng.sample(range(count), rng.randint(2, count - 2)))))
    ordered = sorted(chosen, key=lambda picked: (-len(picked), picked))
    return [tuple(names[index] for index in picked) for picked in ordered]


def name_of(subset: Subset, every: Subset) -> str:
    """A subset's name in scores."""
    return "all" if subset == every else "+".join(subset) or "none"


def deserving_trust(scores: Mapping[Subset, Score], floors: Sequence[Score]) -> list[Subset]:
    """The subsets that keep 70% of the full set's gain over a floor, and gain beyond noise.

    The floor is the first of `floors` that the full set clearly beats: the blind baseline, or, on
    a task that can be done blind, holding still.
    """
    full = scores[max(scores, key=len)]
    for floor in floors:
        if full.low > floor.high:
            needed = floor.mean + KEPT_GAIN * (full.mean - floor.mean)
            return [
                s for s, score in scores.items() if score.mean >= needed and score.low > floor.high
            ]
    return []
