"""The default recogniser: the nearest prototype, in motion and in context.

A concept costs as much as its cheapest prototype: the weighted mean of the distances in
`aspects`, plus the thesis's terms for objects and location. With c the best prototype's cost, and
n the cost between that prototype and its nearest other concept, the motion is known if

    c <= tolerance * n ** 0.4,    with n kept between CROWDED and 1.

So a concept among similar ones must be matched more closely. People repeat themselves more exactly
than they imitate others, so the tolerance is narrower for someone who stands as the teacher did.
"""

import statistics
from dataclasses import dataclass

import numpy as np

from mm_perception.motion.body import Body, lengths
from mm_perception.motion.context import Context, Contexts
from mm_perception.motion.demonstration import Demonstration
from mm_perception.motion.prototypes import Prototypes, Shown
from mm_perception.motion.recogniser import Result

MIRRORED = 1.03  # times the cost, for doing it with the other hand
TWIN = 0.5  # concepts this close in the mirror, and clearly closer there, are a left and a right
CROWDED = 0.3
INCOMPARABLE = 10.0  # the cost of a concept that shares no tracker with the motion
RIVALS = 8  # prototypes next in rank, among which the best one's neighbour is sought
SAME_STANCE, OTHER_STANCE = 0.02, 0.1  # metres
MAX_UNSEEN = 0.8  # of a concept's movement, in trackers that are missing now
MAX_LARGER, SWAY = 4.0, 0.02  # times that one movement may be the other, with these metres added


@dataclass(frozen=True)
class Settings:
    """From `python benchmarks/motion.py settings`, with the narrowest tolerances that it lists."""

    weights: tuple[float, ...] = (2, 1, 1, 0.5, 1)  # posture, path, direction, strokes, turning
    teacher: float = 0.38  # the tolerance for the person who taught
    stranger: float = 0.72  # and for anyone else
    objects: float = 0.2  # the first k_rho
    location: float = 0.05  # the first k_lambda


@dataclass(frozen=True)
class Match:
    """The costs, and what the test for a new motion goes by."""

    costs: dict[str, float]
    misfit: float  # c / n ** 0.4
    strangeness: float  # 0 for the teacher's stance, 1 for another's

    def is_known(self, settings: Settings) -> bool:
        """Whether the cheapest concept is this motion."""
        widening = self.strangeness * (settings.stranger - settings.teacher)
        return self.misfit <= settings.teacher + widening


class Matcher:
    """See the module's docstring."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._prototypes = Prototypes(self._settings.weights)
        self._names: list[str] = []  # of each prototype
        self._contexts = Contexts(self._settings.objects, self._settings.location)
        self._stances = np.zeros((0, 3))

    def learn(self, name: str, demonstration: Demonstration) -> None:
        """Start a concept, or add a prototype to it."""
        body, context = Body.of(demonstration), Context.of(demonstration, either_hand=True)
        self._prototypes.add(body)
        self._names.append(name)
        self._contexts.add(name, context)
        self._stances = np.vstack([self._stances, body.stance()])

    def recognize(self, demonstration: Demonstration) -> Result:
        """Rank the concepts, and name the best unless the motion is new."""
        match = self.match(demonstration)
        return Result.of(match.costs, known=match.is_known(self._settings))

    def match(self, demonstration: Demonstration) -> Match:
        """All but the verdict."""
        shown = Shown(body := Body.of(demonstration))
        plain, mirrored = self._costs(shown, Context.of(demonstration, either_hand=True))
        costs = np.minimum(plain, MIRRORED * mirrored)
        best = int(costs.argmin())
        apart, apart_mirrored = self._around(best, costs)
        if (twins := apart_mirrored < np.minimum(TWIN, 0.7 * apart)).any():
            names = np.array(self._names)
            costs = np.where(np.isin(names, [names[best], *names[twins]]), plain, costs)
            best = int(costs.argmin())
            apart, _ = self._around(best, costs)
        else:
            apart = np.minimum(apart, apart_mirrored)
        misfit = costs[best] / apart.min().clip(CROWDED, 1.0) ** 0.4
        side = shown.sides[int(costs[best] != plain[best])]
        if not _could_be(side, self._prototypes.taught[best].body):
            misfit = np.inf
        by_name: dict[str, float] = {}
        capped = np.minimum(costs, INCOMPARABLE).tolist()
        for index in np.argsort(costs, kind="stable").tolist():
            by_name.setdefault(self._names[index], capped[index])
        # In a posture the stance is the concept, and says nothing of who stands there.
        return Match(by_name, float(misfit), self._strangeness(body) * body.moves())

    def _costs(self, shown: Shown, context: Context, among: set[int] | None = None) -> np.ndarray:
        return self._prototypes.costs(shown, among) + self._contexts.costs(context)

    def _around(self, best: int, costs: np.ndarray) -> np.ndarray:
        """What the best prototype costs as each of its closest rivals."""
        rivals = [n for n in np.argsort(costs).tolist() if self._names[n] != self._names[best]]
        return self._costs(
            self._prototypes.taught[best], self._contexts.taught[best], set(rivals[:RIVALS])
        )

    def _strangeness(self, body: Body) -> float:
        gaps = lengths(self._stances - body.stance())
        if not (known := gaps[~np.isnan(gaps)].tolist()):
            return 0.5
        return float(np.interp(statistics.median(known), [SAME_STANCE, OTHER_STANCE], [0, 1]))


def _could_be(shown: Body, prototype: Body) -> bool:
    """The aspects are free of size, so by them alone keeping still is near to many a motion."""
    shared = tuple(tracker for tracker in prototype.positions if tracker in shown.positions)
    less, more = sorted(body.spread(shared) + SWAY for body in (shown, prototype))
    return prototype.share_outside(shared) <= MAX_UNSEEN and more <= MAX_LARGER * less
