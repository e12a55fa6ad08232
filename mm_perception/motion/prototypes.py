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


class Shown:
    """A motion and its mirror image, which keep their aspects once those have been asked for."""

    def __init__(self, body: Body) -> None:
        self.body, self.sides, self.height = body, (body, body.mirrored()), _height(body)
        self._aspects: dict[tuple[int, Trackers], list[Aspects]] = {}

    def aspects(self, side: int, shared: Trackers) -> list[Aspects]:
        """For each way that it may face: one, or four with a single tracker."""
        if (side, shared) not in self._aspects:
            offsets = np.arange(4 if len(shared.placed) == 1 else 1) * np.pi / 2
            faced = (self.sides[side].facing(shared.placed, offset) for offset in offsets)
            self._aspects[side, shared] = [Aspects.of(body, shared.turned) for body in faced]
        return self._aspects[side, shared]


class Prototypes:
    """Two motions are compared on the trackers that both have, as if neither had any other."""

    def __init__(self, weights: tuple[float, ...]) -> None:
        self.taught: list[Shown] = []
        self._weights = np.array(weights)[:, None, None]
        self._heights = np.zeros(0)
        self._members: dict[Trackers, list[int]] = defaultdict(list)
        self._blocks: dict[tuple[int, Trackers], Aspects] = {}  # by their first member

    def add(self, body: Body) -> None:
        """Its number is its place in `taught`."""
        own = Trackers(tuple(body.positions), tuple(body.turns))
        self._members[own].append(len(self.taught))
        self.taught.append(shown := Shown(body))
        self._heights = np.append(self._heights, shown.height)
        for shared in own, Trackers(own.placed, ()):  # the usual views, so that none is awaited
            shown.aspects(0, shared)

    def costs(self, shown: Shown, among: Collection[int] | None = None) -> np.ndarray:
        """[2, prototypes]: for the motion as it is, and mirrored.

        A prototype that shares no tracker with it, or is not `among` those wanted, is infinite.
        """
        costs = np.full((2, len(self.taught)), np.inf)
        for own, members in self._members.items():
            wanted = members if among is None else [m for m in members if m in among]
            views = [own.shared_with(side) for side in shown.sides]
            for shared in {view for view in views if view.placed and wanted}:
                rows = [row for row, view in enumerate(views) if view == shared]
                blocks = self._blocks_of(wanted, shared, keep=among is None)
                for block, values in self._compare(shown, rows, shared, blocks):
                    costs[np.ix_(rows, block)] = values
            if ("left_hand" in views[1].placed) != ("right_hand" in views[1].placed):
                costs[1, wanted] *= ONE_HAND
        return costs

    def _compare(
        self,
        shown: Shown,
        sides: list[int],
        shared: Trackers,
        blocks: Iterator[tuple[list[int], Aspects]],
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Each block's members, and their costs [sides, members]."""
        faced = Aspects.joined([its for side in sides for its in shown.aspects(side, shared)])
        outside = np.array([[shown.sides[side].share_outside(shared.placed)] for side in sides])
        # Floors and people differ, so height only settles what a still posture leaves open.
        rises = np.fmax(np.abs(self._heights - shown.height), 0)
        for members, block in blocks:
            apart, say = distances(faced, block)
            weights = self._weights * say
            costs = (weights * apart).sum(axis=0) / np.maximum(weights.sum(axis=0), 1.0)
            costs += (1 - say[1]) * HEIGHT * rises[members].clip(max=MAX_HEIGHT)
            costs = costs.reshape(len(sides), -1, len(members)).min(axis=1)
            yield members, costs + UNEXPLAINED * outside**3

    def _blocks_of(
        self, wanted: list[int], shared: Trackers, *, keep: bool
    ) -> Iterator[tuple[list[int], Aspects]]:
        kept = self._blocks if keep else {}
        for start in range(0, len(wanted), BLOCK):
            members, key = wanted[start : start + BLOCK], (wanted[start], shared)
            if key not in kept or len(kept[key].moves) < len(members):
                kept[key] = Aspects.joined([self.taught[n].aspects(0, shared)[0] for n in members])
            yield members, kept[key]


def _height(body: Body) -> float:
    return float(body.positions["head"][:, 2].mean()) if "head" in body.positions else np.nan
