"""A timeline's file: what is done to the sensors in each phase, and what should come of it."""

from datetime import date
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from mm_control.recipe_sections import Names
from mm_perception import documents, faults, shipped
from mm_perception.bundle import Bundle
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known
from mm_perception.session import UNPLUG

KINDS = (UNPLUG, *faults.KINDS)
MAX_PHASES = 10_000
SETTLE = 0.5  # seconds after a change, before a phase is judged
SPOILED = 0.4  # the chance that a random phase has a fault in a sensor


class Phase(Section):
    """A stretch of the run. Every sensor that `faults` does not name is healthy."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    title: str = Field(default="", max_length=80)
    seconds: float = Field(gt=0, le=3600)
    faults: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    expect: Literal["moves", "holds", "either"] | None = None  # by default, as the evidence says
    at_least: float | None = None  # the share of successes, or else the mean return

    @field_validator("faults")
    @classmethod
    def _check_kinds(cls, given: dict[str, str]) -> dict[str, str]:
        for kind in given.values():
            check_known("fault", kind.lower(), KINDS)
        return {name: kind.lower() for name, kind in given.items()}

    @field_validator("faults", mode="before")
    @classmethod
    def _none_if_empty(cls, given: Any) -> Any:
        return {} if given is None else given

    @field_validator("title", mode="before")
    @classmethod
    def _check_title(cls, given: Any) -> Any:
        if isinstance(given, bool | date):
            raise InputError(f"YAML reads this as {given}, and not as text. Put it in quotes.")
        return given

    @field_validator("expect", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @property
    def name(self) -> str:
        """Its title, or else its faults."""
        told = ", ".join(f"{name} {kind}" for name, kind in self.faults.items())
        return self.title or told or "healthy"


class Chance(Section):
    """Phases that are drawn from a seed."""

    phases: int = Field(default=20, ge=1, le=MAX_PHASES)
    seconds: float = Field(default=2, gt=0, le=3600)
    faults: Names = Field(default=KINDS, min_length=1)


class Timeline(Section):
    """Its listed phases come first."""

    phases: tuple[Phase, ...] = Field(default=(), max_length=MAX_PHASES)
    random: Chance | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.phases or self.random):
            raise InputError("A timeline has `phases`, or `random`. Add one.")
        for kind in self.random.faults if self.random else ():
            check_known("fault", kind.lower(), KINDS, "`random`")
        return self

    @classmethod
    def load(cls, name: str) -> Self:
        """Read a timeline's file, or a shipped one."""
        path = shipped.find("timeline", name)
        return documents.validate(cls, documents.read(path), str(path))

    def drawn(self, bundle: Bundle, seed: int) -> list[Phase]:
        """All its phases, once they are seen to fit the bundle."""
        rig = bundle.rig
        if not rig.actions:
            raise InputError("A timeline judges what the guard does, and this rig has no actions.")
        phases, rng = list(self.phases), np.random.default_rng(seed)
        for number, phase in enumerate(phases, 1):
            for name in phase.faults:
                check_known("sensor", name, rig.sensors, f"the rig, for phase {number}")
            if bundle.evidence.metric == "success" and (phase.at_least or 0) > 1:
                raise InputError(f"Phase {number}: `at_least` is a share. Give one from 0 to 1.")
            if phase.at_least is not None and not rig.world:
                raise InputError("`at_least` scores a world's episodes. Leave it out for a robot.")
        if chance := self.random:
            for _ in range(chance.phases):
                hit = [name for name in rig.optional if rng.random() < SPOILED]
                kinds = rng.choice(chance.faults, len(hit)).tolist()
                phases.append(
                    Phase(seconds=chance.seconds, faults=dict(zip(hit, kinds, strict=True)))
                )
        return phases
