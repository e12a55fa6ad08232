"""What was held and where (thesis, section 4.1.2), and how much each concept cares (4.2.2)."""

import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mm_perception.motion.demonstration import Demonstration

ADAPTATION = 0.1  # the thesis's alpha_k
MAX_GROWTH = 3.0  # without a bound, a much-confirmed concept's context would drown its motion

Shares = Mapping[str, float]  # name: share of the frames


@dataclass(frozen=True)
class Context:
    """The thesis's rho and lambda. Each is empty if the demonstration did not say."""

    objects: Mapping[str, Shares]  # by channel
    location: Shares

    @classmethod
    def of(cls, demonstration: Demonstration, *, either_hand: bool = False) -> Self:
        """With `either_hand` there is one channel, so it does not matter what holds an object."""
        objects = {tracker: _shares(names) for tracker, names in demonstration.objects.items()}
        if either_hand and objects:
            held = sorted(item for shares in objects.values() for item in shares.items())
            objects = {"any": dict(held)}  # the larger share comes later, and wins
        return cls(objects, _shares(demonstration.location))

    def likeliest(self) -> tuple[object, object]:
        """The likeliest object of every channel, and the likeliest location; None if not told."""
        objects = {channel: _top(shares) for channel, shares in self.objects.items() if shares}
        return objects if self.objects else None, _top(self.location) if self.location else None


@dataclass
class Weights:
    """One concept's k_rho and k_lambda, as multiples of their first values."""

    factors: list[float] = field(default_factory=lambda: [1.0, 1.0])
    _earlier: list[tuple[object, object]] = field(default_factory=list)

    def adapt(self, context: Context) -> None:
        """Trust each part of the context more if it repeats most earlier ones, and else less."""
        likeliest = context.likeliest()
        for part, now in enumerate(likeliest):
            agree = [past[part] == now for past in self._earlier if past[part] is not None]
            if now is not None and agree:
                change = ADAPTATION if 2 * sum(agree) > len(agree) else -ADAPTATION
                self.factors[part] = min(self.factors[part] * (1 + change), MAX_GROWTH)
        self._earlier.append(likeliest)


class _Channel:
    """The shares that the prototypes have of one thing, such as the location."""

    def __init__(self) -> None:
        self._sums: tuple[array, array] = array("q"), array("d")  # prototypes, and their values
        self._shares: dict[str, tuple[array, array]] = defaultdict(lambda: (array("q"), array("d")))

    def add(self, number: int, shares: Shares) -> None:
        kept = [self._sums, *(self._shares[name] for name in shares)]
        for (numbers, values), value in zip(
            kept, [sum(shares.values()), *shares.values()], strict=True
        ):
            numbers.append(number)
            values.append(value)

    def distances(self, shares: Shares, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The prototypes that have it, and the total variation to each, from 0 to 1.

        Shares that sum to more than 1 count in proportion to that sum.
        """
        shared = np.zeros(count)
        for name in filter(self._shares.__contains__, shares):
            numbers, values = map(np.array, self._shares[name])
            shared[numbers] += np.minimum(values, shares[name])
        numbers, sums = map(np.array, self._sums)
        most = np.maximum(sums, sum(shares.values()))
        return numbers, (most - shared[numbers]) / np.maximum(most, 1)


class Contexts:
    """Those of all prototypes, which are numbered as they are added."""

    def __init__(self, objects: float, location: float) -> None:
        self.taught: list[Context] = []
        self._first, self._factors = np.array([objects, location]), np.zeros((0, 2))  # of k
        self._objects, self._location = defaultdict[str, _Channel](_Channel), _Channel()
        self._concepts: dict[str, tuple[Weights, list[int]]] = defaultdict(lambda: (Weights(), []))

    def add(self, name: str, context: Context) -> None:
        """A prototype of this concept, whose weights adapt to it."""
        (weights, members), number = self._concepts[name], len(self.taught)
        self.taught.append(context)
        members.append(number)
        weights.adapt(context)
        self._factors = np.vstack([self._factors, self._first])
        self._factors[members] = self._first * weights.factors
        for channel, shares in context.objects.items():
            self._objects[channel].add(number, shares)
        if context.location:
            self._location.add(number, context.location)

    def costs(self, context: Context) -> np.ndarray:
        """The context's terms of equation 4.3, for each. What either side does not say costs 0."""
        objects, channels, location = np.zeros((3, count := len(self.taught)))
        for channel in filter(self._objects.__contains__, context.objects):
            numbers, distances = self._objects[channel].distances(context.objects[channel], count)
            objects[numbers] += distances
            channels[numbers] += 1
        if context.location:
            numbers, distances = self._location.distances(context.location, count)
            location[numbers] = distances
        return self._factors[:, 0] * objects / channels.clip(1) + self._factors[:, 1] * location


def _shares(names: Sequence[str]) -> Shares:
    shares = Counter[str]()
    for name, count in Counter(names).items():
        shares[unicodedata.normalize("NFKC", name).casefold()] += count
    return {name: count / len(names) for name, count in shares.items() if name}


def _top(shares: Shares) -> str:
    return max(sorted(shares), key=shares.__getitem__)
