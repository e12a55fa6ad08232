"""What a way of recognising motions has to offer."""

from dataclasses import dataclass, field
from typing import Protocol

from mm_perception.motion.demonstration import Demonstration


@dataclass(frozen=True)
class Result:
    """What a demonstration was taken for."""

    name: str | None  # None if it is a new motion
    ranking: list[str]  # every concept, the best first
    costs: dict[str, float] = field(default_factory=dict)  # lower is closer

    @classmethod
    def of(cls, costs: dict[str, float], *, known: bool) -> "Result":
        """Rank by cost, and name the cheapest concept if the motion is `known`."""
        ranking = sorted(costs, key=costs.__getitem__)
        return cls(ranking[0] if known else None, ranking, {name: costs[name] for name in ranking})


class Recogniser(Protocol):
    """Learns from demonstrations in the order in which they were taught."""

    def learn(self, name: str, demonstration: Demonstration) -> None:
        """Start a concept, or add a prototype to it."""

    def recognize(self, demonstration: Demonstration) -> Result:
        """Rank the concepts, of which there is at least one. Nothing is learnt."""
