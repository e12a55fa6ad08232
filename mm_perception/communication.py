"""Whose observation reaches whom in a team, as in chapter 8 of Vasco's thesis.

At each step robot i hears robot j with the probability p_ij, drawn anew for each direction. A robot
always has its own observation, and at an episode's first step everything arrives.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from mm_perception.errors import InputError

EPISODE, ASYMMETRIC, CHANGING, CUT = "episode", "asymmetric", "changing", "cut"
SCHEMES = {
    EPISODE: "one probability is drawn for each episode",
    ASYMMETRIC: "each direction draws its own",
    CHANGING: "each direction draws its own, every 5 steps",
    CUT: "nothing arrives, not even at the first step",
}
CHANGES_EVERY = 5  # steps
LONGEST = 1000  # steps of a team's episode

Matrix = tuple[tuple[float, ...], ...]


def _checked(given: Any) -> float | str | Matrix:
    if isinstance(given, str) and given.lower() in SCHEMES:
        return given.lower()
    try:
        chances = np.array(given, float)
    except (TypeError, ValueError):
        chances = np.zeros(0)
    if isinstance(given, bool) or chances.ndim not in (0, 2):
        raise InputError(
            f"Communication is a probability, a matrix of them with rows of one length, or one of "
            f"{', '.join(SCHEMES)}; not {given!r:.60}."
        )
    if not (inside := (chances >= 0) & (chances <= 1)).all():
        raise InputError(f"{chances[~inside][0]:g} is no probability. Give one from 0 to 1.")
    return tuple(map(tuple, chances.tolist())) if chances.ndim else float(chances)


Communication = Annotated[float | str | Matrix, BeforeValidator(_checked)]


def check_fits(communication: Communication | None, robots: int) -> None:
    """Refuse a matrix that is not for so many robots."""
    if isinstance(communication, tuple) and (shape := np.shape(communication)) != (robots, robots):
        raise InputError(
            f"The communication matrix is {shape[0]}x{shape[1]}, but there are {robots} robots. "
            "Give a row for each listener, and a column for each sender."
        )


def heard(communication: Communication, robots: int, seed: int, steps: int) -> np.ndarray:
    """bool [step, listener, sender] of an episode. More `steps` only add to its end."""
    chances, dice = (
        np.random.default_rng([seed, 1]).random((steps, 2, robots, robots)).swapaxes(0, 1)
    )
    if communication == EPISODE:
        chances = chances[0, 0, 0]
    elif communication == ASYMMETRIC:
        chances = chances[0]
    elif communication == CHANGING:
        chances = chances[np.arange(steps) // CHANGES_EVERY]
    else:
        chances = np.array(0 if communication == CUT else communication)
    arrives: np.ndarray = (dice < chances) | np.eye(robots, dtype=bool)
    arrives[0] |= communication != CUT
    return arrives
