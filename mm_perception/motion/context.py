"""What was held and where (thesis, section 4.1.2), and how much each concept cares (4.2.2)."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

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

    def distances(self, other: Self) -> tuple[float, float]:
        """Of the objects and of the location, from 0 to 1. What either side does not say is 0."""
        objects, shared = 0.0, 0
        for channel, shares in self.objects.items():
            if channel in other.objects:
                objects, shared = objects + _distance(shares, other.objects[channel]), shared + 1
        located = self.location and other.location
        return objects / (shared or 1), _distance(self.location, other.location) if located else 0.0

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

    def cost(self, first: tuple[float, float], a: Context, b: Context) -> float:
        """The context's terms of equation 4.3, given the first k_rho and k_lambda."""
        objects, location = a.distances(b)
        return first[0] * self.factors[0] * objects + first[1] * self.factors[1] * location


def _shares(names: Sequence[str]) -> Shares:
    shares = Counter[str]()
    for name, count in Counter(names).items():
        shares[unicodedata.normalize("NFKC", name).casefold()] += count
    return {name: count / len(names) for name, count in shares.items() if name}


def _top(shares: Shares) -> str:
    return max(sorted(shares), key=shares.__getitem__)


def _distance(a: Shares, b: Shares) -> float:
    """Total variation, for shares that sum to 1 or less; for others, in proportion to the sum."""
    if a == b:
        return 0.0
    most, shared = max(sum(a.values()), sum(b.values())), 0.0
    for name, share in a.items():
        shared += min(share, b.get(name, 0))
    return (most - shared) / most if most > 1 else most - shared
