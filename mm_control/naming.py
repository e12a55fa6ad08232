"""The conversation about recent motions: what each was taken for, and what a person says it was."""

import re
from dataclasses import dataclass, replace

from mm_perception.errors import InputError
from mm_perception.motion import Demonstration, Library
from mm_perception.motion.demonstration import checked_name
from mm_perception.motion.spotting import Spotted

KEPT = 20  # motions that can still be named; walking to the keyboard makes a few


@dataclass(frozen=True)
class Seen:
    """A numbered motion."""

    number: int
    demonstration: Demonstration
    name: str  # empty if it is new
    ranking: list[str]
    taught: bool = False

    def __str__(self) -> str:
        if self.taught:
            return f"Learnt motion {self.number} as {self.name!r}."
        which = f"Motion {self.number} ({self.demonstration.duration:.1f} s)"
        if self.name:
            return f"{which} is {self.name!r}."
        nearest = f", nearest to {self.ranking[0]!r}" if self.ranking else ""
        return f"{which} is new{nearest}. What is its name?"


class Naming:
    """Numbers motions on from `last`. Only what a person names is learnt."""

    def __init__(self, library: Library, last: int = 0) -> None:
        self.last, self._library = last, library
        self._recent: dict[int, Seen] = {}

    def add(self, spotted: Spotted) -> Seen:
        """Note a motion that has ended."""
        self.last += 1
        self._recent.pop(self.last - KEPT, None)
        result = spotted.result
        seen = Seen(self.last, spotted.demonstration, result.name or "", list(result.ranking))
        self._recent[self.last] = seen
        return seen

    def name(self, name: str, number: int = 0) -> Seen:
        """Teach a motion, by default the latest, and withdraw it from any name it had before."""
        number, name = number or self.last, checked_name(name)
        if number not in self._recent:
            remedy = f"Choose from {min(self._recent)} to {self.last}." if self._recent else ""
            what = f"Motion {number} is not kept." if number else "There has been no motion yet."
            raise InputError(f"{what} {remedy or 'Make the motion first.'}")
        seen = self._recent[number]
        self._library.correct(name, seen.demonstration)
        return replace(seen, name=name, taught=True)


def typed(line: str) -> tuple[str, int]:
    """The name and the number in `NAME` or `NUMBER: NAME`."""
    numbered = re.fullmatch(r"\s*([0-9]{1,9}):(?![0-9])(.*)", line)
    return (numbered[2], int(numbered[1])) if numbered else (line, 0)
