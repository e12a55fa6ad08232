"""The default recogniser's prototypes, kept so that a motion is compared with all at once."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from mm_perception.motion.aspects import Aspects, distances
from mm_perception.motion.body import Body

BLOCK = 128  # prototypes that are compared in one go; more would leave the processor's cache
ONE_HAND = 1.25  # times a mirrored cost, if the other hand cannot confirm the exchange
UNEXPLAINED = 0.6  # the cost if all movement is in trackers that a prototype lacks
HEIGHT, MAX_HEIGHT = 0.15, 0.4  # the cost of a metre between still heads, and the metres that count


class Trackers(NamedTuple):
    """Those that have positions, and those that also have orientations."""

    placed: tuple[str, ...]
    turned: tuple[str, ...]

    def shared_with(self, body: Body) -> "Trackers":
        """Those of them that this body has too."""
        return Trackers(
            tuple(t for t in self.placed if t in body.positions),
            tuple(t for t in self.turned if t in body.turns),
        )


class Prototypes:
    """Two motions are compared on the trackers that both have, as if neither had any other."""

    def __init__(self, weights: tuple[float, ...]) -> None:
        self.bodies: list[Body] = []
        self._weights = np.array(weights)[:, None, None]
        self._heights: list[float] = []
        self._members: dict[Trackers, list[int]] = defaultdict(list)
        self._aspects: dict[tuple[int, Trackers], Aspects] = {}
        self._blocks: dict[tuple[int, Trackers], Aspects] = {}  # by their first member

    def add(self, body: Body) -> None:
        """Its number is its place in `bodies`."""
        number, own = len(self.bodies), Trackers(tuple(body.positions), tuple(body.turns))
        self.bodies.append(body)
        self._heights.append(_height(body))
        self._members[own].append(number)
        for shared in own, Trackers(own.placed, ()):  # the usual views, so that none is awaited
            self._seen_by(shared, number)

    def costs(self, body: Body, among: Collection[int] | None = None) -> np.ndarray:
        """[2, prototypes]: for the motion as it is, and mirrored.

        A prototype that shares no tracker with it, or is not `among` those wanted, is infinite.
        """
        costs = np.full((2, len(self.bodies)), np.inf)
        sides = body, body.mirrored()
        for own, members in self._members.items():
            wanted = members if among is None else [m for m in members if m in among]
            views = [own.shared_with(side) for side in sides]
            for shared in {view for view in views if view.placed and wanted}:
                rows = [row for row, view in enumerate(views) if view == shared]
                blocks = self._blocks_of(wanted, shared, keep=among is None)
                for block, values in self._compare([sides[row] for row in rows], shared, blocks):
                    costs[np.ix_(rows, block)] = values
            if ("left_hand" in views[1].placed) != ("right_hand" in views[1].placed):
                costs[1, wanted] *= ONE_HAND
        return costs

    def _compare(
        self, sides: list[Body], shared: Trackers, blocks: Iterator[tuple[list[int], Aspects]]
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Each block's members, and their costs [sides, members]."""
        offsets = np.arange(4 if len(shared.placed) == 1 else 1) * np.pi / 2
        faced = [side.facing(shared.placed, offset) for side in sides for offset in offsets]
        shown = Aspects.joined([Aspects.of(body, shared.turned) for body in faced])
        unexplained = UNEXPLAINED * np.array([[s.share_outside(shared.placed)] for s in sides]) ** 3
        # Floors and people differ, so height only settles what a still posture leaves open.
        rises = np.nan_to_num(np.abs(np.array(self._heights) - _height(sides[0])))
        for members, block in blocks:
            apart, say = distances(shown, block)
            weights = self._weights * say
            costs = (weights * apart).sum(axis=0) / np.maximum(weights.sum(axis=0), 1.0)
            costs += (1 - say[1]) * HEIGHT * rises[members].clip(max=MAX_HEIGHT)
            yield members, costs.reshape(len(sides), len(offsets), -1).min(axis=1) + unexplained

    def _blocks_of(
        self, wanted: list[int], shared: Trackers, *, keep: bool
    ) -> Iterator[tuple[list[int], Aspects]]:
        kept = self._blocks if keep else {}
        for start in range(0, len(wanted), BLOCK):
            members, key = wanted[start : start + BLOCK], (wanted[start], shared)
            if key not in kept or len(kept[key].moves) < len(members):
                kept[key] = Aspects.joined([self._seen_by(shared, member) for member in members])
            yield members, kept[key]

    def _seen_by(self, shared: Trackers, number: int) -> Aspects:
        if (number, shared) not in self._aspects:
            body = self.bodies[number].facing(shared.placed)
            self._aspects[number, shared] = Aspects.of(body, shared.turned)
        return self._aspects[number, shared]


def _height(body: Body) -> float:
    return float(body.positions["head"][:, 2].mean()) if "head" in body.positions else np.nan
