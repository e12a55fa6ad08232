"""The default recogniser's prototypes, kept so that a motion is compared with all of them at once."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mm_perception.motion.aspects import Aspects, distances
from mm_perception.motion.body import Body

BLOCK = 128  # prototypes that are compared in one go; more would leave the processor's cache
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
        self._blocks: dict[tuple[Trackers, Trackers], list[Aspects]] = defaultdict(list)

    def add(self, body: Body) -> None:
        """Its number is its place in `bodies`."""
        own = Trackers(tuple(body.positions), tuple(body.turns))
        self._members[own].append(len(self.bodies))
        self.bodies.append(body)
        self._heights.append(_height(body))
        for shared in {own, Trackers(own.placed, ())}:
            self._fill(own, shared)

    def costs(self, body: Body) -> np.ndarray:
        """[2, prototypes]: for the motion as it is, and mirrored. Infinite with no shared tracker."""
        costs = np.full((2, len(self.bodies)), np.inf)
        sides = body, body.mirrored()
        for own, members in self._members.items():
            views = [own.shared_with(side) for side in sides]
            for shared in {view for view in views if view.placed}:
                rows = [row for row, view in enumerate(views) if view == shared]
                parts = self._compare([sides[row] for row in rows], own, shared)
                costs[np.ix_(rows, members)] = np.hstack(list(parts))
        return costs

    def _compare(self, sides: list[Body], own: Trackers, shared: Trackers) -> Iterator[np.ndarray]:
        """[sides, prototypes] for each block."""
        offsets = np.arange(4 if len(shared.placed) == 1 else 1) * np.pi / 2
        faced = [side.facing(shared.placed, offset) for side in sides for offset in offsets]
        shown = Aspects.joined([Aspects.of(body, shared.turned) for body in faced])
        unexplained = UNEXPLAINED * np.array([[s.share_outside(shared.placed)] for s in sides]) ** 3
        rises = np.abs(np.take(self._heights, self._members[own]) - _height(sides[0]))
        # Floors and people differ, so height only settles what a still posture leaves open.
        heights = HEIGHT * np.nan_to_num(rises).clip(max=MAX_HEIGHT)
        for number, block in enumerate(self._fill(own, shared)):
            apart, say = distances(shown, block)
            weights = self._weights * say
            costs = (weights * apart).sum(axis=0) / np.maximum(weights.sum(axis=0), 1.0)
            costs += (1 - say[1]) * heights[number * BLOCK :][:BLOCK]
            yield costs.reshape(len(sides), len(offsets), -1).min(axis=1) + unexplained

    def _fill(self, own: Trackers, shared: Trackers) -> list[Aspects]:
        """The prototypes with `own` trackers as the `shared` ones see them, made when first asked."""
        blocks = self._blocks[own, shared]
        for member in self._members[own][sum(len(block.moves) for block in blocks) :]:
            aspects = Aspects.of(self.bodies[member].facing(shared.placed), shared.turned)
            if blocks and len(blocks[-1].moves) < BLOCK:
                aspects = Aspects.joined([blocks.pop(), aspects])
            blocks.append(aspects)
        return blocks


def _height(body: Body) -> float:
    return float(body.positions["head"][:, 2].mean()) if "head" in body.positions else np.nan
