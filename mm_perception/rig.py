"""The rig: one description of a robot or simulated world, for training and deployment alike."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mm_perception import documents, shipped
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known
from mm_perception.kinds import AnySensor

MAX_SENSORS = 32
MAX_RATE = 1000.0
RESERVED = frozenset({"all", "none", "dropout", "perturbed"})
AGE_IN_PERIODS = 2.5  # a reading outlives one lost successor, and not two


def _check_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name[0].isalpha() and len(name) <= 64):
        raise InputError(
            f"{name!r} cannot be part of a topic's name. Use up to 64 letters, digits and "
            "underscores, starting with a letter."
        )
    if "__" in name:
        raise InputError(f"{name!r} cannot be part of a topic's name. Use single underscores.")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


class ActionGroup(Section):
    """Values that are commanded together and share one kind of stop."""

    kind: Literal["twist", "gripper"]
    names: tuple[str, ...] = Field(min_length=1)
    low: tuple[float, ...]
    high: tuple[float, ...]

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if not len(self.names) == len(self.low) == len(self.high):
            raise InputError(f"Give `low` and `high` one value for each of {list(self.names)}.")
        for name, low, high in zip(self.names, self.low, self.high, strict=True):
            if low > high:
                raise InputError(f"The limits of {name!r} are reversed: {low} is above {high}.")
            if self.is_velocity and not low <= 0 <= high:
                raise InputError(f"The limits of {name!r} must include 0, which is its stop.")
        return self

    @property
    def is_velocity(self) -> bool:
        """Whether its stop is zero. Any other group stops by keeping its value."""
        return self.kind == "twist"


class World(Section):
    """The simulated world that stands in for devices and topics."""

    name: str
    task: str | None = None


class Trust(Section):
    """Exceptions to the evidence. Each entry lists optional sensors; required ones are implied."""

    always: tuple[tuple[str, ...], ...] = ()
    never: tuple[tuple[str, ...], ...] = ()


class Rig(Section):
    """Rate, sensors, action and limits."""

    rate: float = Field(gt=0, le=MAX_RATE)  # ticks a second
    world: World
    sensors: dict[Name, AnySensor] = Field(min_length=1, max_length=MAX_SENSORS)
    actions: dict[Name, ActionGroup] = Field(min_length=1)
    trust: Trust = Trust()

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """Read a rig's file, or a shipped rig by name."""
        path = shipped.find("rig", name)
        return documents.validate(cls, documents.read(path), str(path))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in RESERVED.intersection(self.sensors):
            raise InputError(f"{name!r} names a condition in evidence. Rename that sensor.")
        for subset in self.trust.always + self.trust.never:
            self.check_sensors(subset)
        return self

    def check_sensors(self, names: Iterable[str]) -> None:
        """Refuse any name that is not a sensor of this rig."""
        for name in names:
            check_known("sensor", name, self.sensors, "this rig")

    @property
    def required(self) -> tuple[str, ...]:
        """The sensors without which nothing is trusted."""
        return tuple(name for name, sensor in self.sensors.items() if sensor.required)

    @property
    def optional(self) -> tuple[str, ...]:
        """The sensors that may be lost."""
        return tuple(name for name, sensor in self.sensors.items() if not sensor.required)

    @property
    def action_size(self) -> int:
        """The length of an action: every group's values, in order."""
        return sum(len(group.names) for group in self.actions.values())

    def topic(self, name: str) -> str:
        """Where this sensor's readings are published, relative to the stack's namespace."""
        return f"sensors/{name}{self.sensors[name].TOPIC}"

    def max_age(self, name: str) -> float:
        """For how many seconds after its arrival a reading of this sensor serves."""
        sensor = self.sensors[name]
        return sensor.max_age or AGE_IN_PERIODS / (sensor.rate or self.rate)

    def binding(self, trained: "Rig", source: str) -> Self:
        """This rig in the order of `trained`, once it is seen to fit what was trained there.

        Limits, ages and trust may differ. Whatever the networks or the evidence rest on may not.
        """

        def same(what: str, ours: object, theirs: object) -> None:
            if ours != theirs:
                raise InputError(
                    f"{source} does not fit the bundle: {what} is {ours}, but the bundle was "
                    f"trained with {theirs}. Change the rig, or train a bundle for it."
                )

        same("the rate", self.rate, trained.rate)
        same("the world", self.world, trained.world)
        same("the list of sensors", sorted(self.sensors), sorted(trained.sensors))
        same("the list of actions", sorted(self.actions), sorted(trained.actions))
        for name, sensor in trained.sensors.items():
            for key in ("kind", "required", *sensor.LEARNT):
                same(
                    f"sensors.{name}.{key}", getattr(self.sensors[name], key), getattr(sensor, key)
                )
        for name, group in trained.actions.items():
            for key in ("kind", "names"):
                same(f"actions.{name}.{key}", getattr(self.actions[name], key), getattr(group, key))
        return self.model_copy(
            update={
                "sensors": {name: self.sensors[name] for name in trained.sensors},
                "actions": {name: self.actions[name] for name in trained.actions},
            }
        )
