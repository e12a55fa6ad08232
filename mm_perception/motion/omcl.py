"""Online Motion Concept Learning, as in chapter 4 of Miguel Vasco's thesis.

A prototype is a sequence of primitives for each tracker, with its context. A concept costs

    C = mean over its prototypes of [C_M + k_rho C_O + k_lambda C_L]              (equation 4.3)

where C_M is dynamic time warping with 0-1 loss. The cheapest concept R is accepted if

    |C_R - C_W| > delta C_R,    with C_W the mean cost of the others              (equation 4.4)

Two things are added: tracks are first turned to the person's heading, and for a lone concept C_W
is what standing still would cost as that concept.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mm_perception.motion.body import Body
from mm_perception.motion.context import Context, Contexts
from mm_perception.motion.demonstration import Demonstration
from mm_perception.motion.primitives import Primitives, segments
from mm_perception.motion.recogniser import Result
from mm_perception.motion.warping import warp


@dataclass(frozen=True)
class Settings:
    """Retuned, since the thesis's 0.05, 0.005 and 0.9 are for distances that it does not name."""

    bandwidth: float = 0.05  # metres
    reach: float = 2.0  # bandwidths
    objects: float = 1.5  # the first k_rho
    location: float = 0.1  # the first k_lambda
    delta: float = 1.5


class Omcl:
    """See the module's docstring."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or Settings()
        self._primitives: dict[str, Primitives] = defaultdict(
            lambda: Primitives(settings.bandwidth, settings.reach)
        )
        self._names: list[str] = []  # these two lists have one entry for each prototype
        self._sequences: list[dict[str, list[int]]] = []
        self._contexts = Contexts(settings.objects, settings.location)

    def learn(self, name: str, demonstration: Demonstration) -> None:
        """Update the primitives, and then describe the demonstration by them."""
        tracks, context = _segmented(demonstration), Context.of(demonstration)
        for tracker, parts in tracks.items():
            for segment in parts:
                self._primitives[tracker].update(segment)
        self._names.append(name)
        self._sequences.append(self._labelled(tracks))
        self._contexts.add(name, context)

    def recognize(self, demonstration: Demonstration) -> Result:
        """Rank the concepts, and name the best unless the motion is new."""
        tracks, context = _segmented(demonstration), Context.of(demonstration)
        total = self._motion_costs(self._labelled(tracks)) + self._contexts.costs(context)
        terms = defaultdict(list)
        for name, cost in zip(self._names, total.tolist(), strict=True):
            terms[name].append(cost)
        costs = {name: sum(each) / len(each) for name, each in terms.items()}
        best, *others = sorted(costs.values())
        if not others:
            still = self._labelled({tracker: 0 * parts for tracker, parts in tracks.items()})
            others = self._motion_costs(still).tolist()
        rest = sum(others) / len(others)
        return Result.of(costs, known=not best or abs(best - rest) > self._settings.delta * best)

    def _labelled(self, tracks: dict[str, np.ndarray]) -> dict[str, list[int]]:
        return {
            tracker: [self._primitives[tracker].label(segment) for segment in parts]
            for tracker, parts in tracks.items()
        }

    def _motion_costs(self, shown: dict[str, list[int]]) -> np.ndarray:
        """C_M for each prototype, from 0 to 1: the mean over the trackers that both have."""
        total, shared = np.zeros((2, len(self._sequences)))
        for tracker, ours in shown.items():
            theirs = [sequences.get(tracker, []) for sequences in self._sequences]
            lengths = np.array([len(labels) for labels in theirs])
            padded = np.array(
                [labels + [-2] * (lengths.max() + 1 - len(labels)) for labels in theirs]
            )
            last = warp(np.not_equal.outer(ours, padded.T).astype(np.float32, "C"))
            ends = last[lengths - 1, np.arange(len(theirs))]
            total += np.where(lengths, ends / np.maximum(lengths, len(ours)), 0)
            shared += lengths > 0
        return np.where(shared, total / np.maximum(shared, 1), 1.0)


def _segmented(demonstration: Demonstration) -> dict[str, np.ndarray]:
    body = Body.of(demonstration).facing(tuple(demonstration.positions))
    return {t: segments(xyz, body.turns.get(t)) for t, xyz in body.positions.items()}
