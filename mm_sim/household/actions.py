"""The thesis's 22 household actions (table 4.1).

Their names, rooms and objects are the thesis's. Their movements are invented: it published none.
Points are metres forward, left and up from the head of a right-handed person who stands upright.
"""

from dataclasses import dataclass

Point = tuple[float, float, float]
NOWHERE = (0.0, 0.0, 0.0)

KITCHEN, LIVING, DINING, BATH = ROOMS = ("kitchen", "living room", "dining room", "bathroom")


@dataclass(frozen=True)
class Move:
    """One tracker goes to a point, swings about it, and comes back."""

    to: Point
    swing: Point = NOWHERE
    circle: Point = NOWHERE  # a second swing, a quarter of a cycle later
    holds: tuple[str, ...] = ()  # one of these


@dataclass(frozen=True)
class Action:
    """A tracker without a move stays at rest."""

    rooms: tuple[str, ...]
    cycles: float
    hertz: float
    right: Move | None = None
    left: Move | None = None
    head: Move | None = None


_FRUIT, _CUPS = ("apple", "banana", "pear"), ("mug", "glass", "bottle")
_THROWN = (*_FRUIT, *_CUPS, "sponge", "soap", "dish", "spoon", "hairbrush")
_STOOP = Move((0.08, 0, -0.04))

# fmt: off
ACTIONS = {
    "bow": Action(ROOMS, 1, 1.5,
        Move((0.12, -0.2, -0.85)), Move((0.12, 0.2, -0.85)), Move((0.42, 0, -0.3))),
    "comb hair": Action((BATH,), 4, 1.2,
        Move((0.02, -0.14, 0.08), (0.1, 0.02, 0.05), holds=("hairbrush",))),
    "cut": Action((KITCHEN,), 6, 2.0,
        Move((0.42, -0.08, -0.55), (0.03, 0, 0.06), holds=("knife",)),
        Move((0.42, 0.1, -0.6), holds=_FRUIT), _STOOP),
    "drink": Action(ROOMS, 1, 0.9,
        Move((0.14, -0.04, -0.1), (0.01, 0, 0.03), holds=_CUPS), head=Move((-0.04, 0, 0.01))),
    "eat at table": Action((DINING,), 3, 0.8,
        Move((0.3, -0.08, -0.36), (-0.12, 0.04, 0.2), holds=("fork", "chopsticks")),
        Move((0.4, 0.16, -0.58), holds=("knife", "")), _STOOP),
    "fry": Action((KITCHEN,), 5, 1.6,
        Move((0.45, -0.12, -0.55), (0.09, 0, 0), (0, 0, 0.04), ("frying pan",)), head=_STOOP),
    "high-five": Action(ROOMS, 1, 1.8,
        Move((0.32, -0.2, 0.12), (-0.14, 0, 0), holds=("hand",))),
    "hug": Action(ROOMS, 1, 0.7,
        Move((0.46, -0.22, -0.28), (0, -0.16, 0), holds=("body",)),
        Move((0.46, 0.22, -0.34), (0, 0.16, 0), holds=("body",)), Move((0.1, 0.04, -0.02))),
    "knock on door": Action((LIVING,), 4, 3.0,
        Move((0.42, -0.15, -0.14), (0.05, 0, 0), holds=("door",))),
    "pet": Action((DINING, LIVING), 4, 1.0,
        Move((0.6, -0.1, -1.1), (0.12, 0, 0), (0, 0, 0.03), ("cat", "dog")),
        Move((0.2, 0.22, -1.0)), Move((0.3, 0, -0.45))),
    "play guitar": Action((LIVING,), 8, 2.4,
        Move((0.22, -0.05, -0.56), (0, 0, 0.08), holds=("guitar",)),
        Move((0.3, 0.4, -0.36), (0, 0.02, 0), holds=("guitar",))),
    "play piano": Action((DINING,), 3, 0.9,
        Move((0.42, -0.18, -0.56), (0, 0.1, 0), (0, 0, 0.02), ("piano",)),
        Move((0.42, 0.18, -0.56), (0, 0, 0.02), (0, 0.08, 0), ("piano",)), _STOOP),
    "shake hands": Action(ROOMS, 3, 2.2,
        Move((0.48, -0.06, -0.52), (0, 0, 0.06), holds=("hand",))),
    "stir pot": Action((KITCHEN,), 5, 1.4,
        Move((0.42, -0.06, -0.48), (0.07, 0, 0), (0, 0.07, 0), ("spoon",)),
        Move((0.4, 0.18, -0.58), holds=("pot", "")), _STOOP),
    "sweep": Action((KITCHEN, LIVING), 4, 1.0,
        Move((0.38, -0.08, -0.76), (0.04, 0.2, 0), holds=("broom",)),
        Move((0.26, 0.08, -0.42), (0.02, 0.08, 0), holds=("broom",)),
        Move((0.14, 0, -0.08), (0, 0.03, 0))),
    "throw": Action(ROOMS, 1, 1.5,
        Move((0.22, -0.22, 0.04), (-0.28, 0, 0.06), holds=_THROWN), head=Move((0.05, 0, 0))),
    "vacuum clean": Action((KITCHEN, LIVING), 3, 0.7,
        Move((0.38, -0.18, -0.72), (0.22, 0.03, 0), holds=("vacuum cleaner",)),
        head=Move((0.12, 0, -0.06), (0.06, 0, 0))),
    "wash hands": Action((BATH,), 6, 2.0,
        Move((0.38, -0.05, -0.58), (0.04, 0, 0), (0, 0.03, 0), ("soap",)),
        Move((0.38, 0.05, -0.58), (-0.04, 0, 0), holds=("soap", "")), _STOOP),
    "wash plates": Action((KITCHEN,), 6, 1.9,
        Move((0.38, -0.05, -0.56), (0.05, 0, 0), (0, 0.05, 0), ("sponge",)),
        Move((0.38, 0.09, -0.58), (-0.015, 0, 0), holds=("dish",)), _STOOP),
    "wash window": Action((KITCHEN,), 4, 1.4,
        Move((0.38, -0.22, 0.0), (0, 0.15, 0), (0, 0, 0.05), ("sponge",))),
    "wave": Action(ROOMS, 4, 1.7,
        Move((0.3, -0.28, 0.02), (0, 0.14, 0), (0, 0, 0.02))),
    "wring sponge": Action((KITCHEN,), 3, 1.2,
        Move((0.34, -0.06, -0.5), (0, 0, 0.04), holds=("sponge",)),
        Move((0.34, 0.06, -0.5), (0, 0, -0.04), holds=("sponge",)), _STOOP),
}
# fmt: on
