"""The rig: one description of a robot or simulated world, for recording, training and running."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, StrictInt, model_validator

from mm_perception import documents, shipped
from mm_perception.actions import SIMULATED, ActionGroup
from mm_perception.communication import Communication, check_fits
from mm_perception.documents import Section
from mm_perception.drivers.device import shown
from mm_perception.errors import InputError, check_known
from mm_perception.kinds import AnySensor
from mm_perception.kinds.joints import Joints

MAX_SENSORS, MAX_ROBOTS = 32, 16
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


class World(Section):
    """The simulated world that stands in for devices and topics."""

    name: str
    task: str | None = None
    # For Gymnasium: the environment's own arguments, and each sensor's part of its observation.
    options: dict[str, JsonValue] | None = None
    views: dict[str, tuple[StrictInt, ...] | str] | None = None


class Trust(Section):
    """Exceptions to the evidence. Each entry lists optional sensors; required ones are implied."""

    always: tuple[tuple[str, ...], ...] = ()
    never: tuple[tuple[str, ...], ...] = ()


class Rig(Section):
    """Rate, sensors, action and limits. A rig with no actions only perceives.

    A `team` has a sensor and an action of each robot's name. One robot's rig has all those sensors,
    and its own action alone.
    """

    rate: float = Field(ge=1, le=MAX_RATE)  # ticks a second
    world: World | None = None
    sensors: dict[Name, AnySensor] = Field(min_length=1, max_length=MAX_SENSORS)
    actions: dict[Name, ActionGroup] = {}  # noqa: RUF012 (pydantic copies it)
    trust: Trust = Trust()
    max_run: float | None = Field(default=None, gt=0)  # seconds from arming to disarming
    team: Literal[True] | None = None
    communication: Communication | None = None  # within a team; by default nothing is lost

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """Read a rig's file, or a shipped rig by name."""
        path = shipped.find("rig", name)
        return documents.validate(cls, documents.read(path), str(path))

    @model_validator(mode="before")
    @classmethod
    def _name_the_views(cls, given: Any) -> Any:
        """A vector that a world cuts from its observation has a value for each index."""
        with suppress(AttributeError, KeyError, TypeError):  # whatever else is wrong is told later
            sensors = dict(given["sensors"])
            for name, view in given["world"]["views"].items():
                if isinstance(view, list) and sensors.get(name, {}).get("kind") == "vector":
                    sensors[name] = {"names": list(map(str, view))} | sensors[name]
            return {**given, "sensors": sensors}
        return given

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        for name, group in self.actions.items():
            if group.kind in SIMULATED and not self.world:
                raise InputError(
                    f"actions.{name}: only a `world` takes {group.kind} actions. Choose the kind "
                    "of the robot's controller."
                )
            if group.choices and len(self.actions) > 1 and not self.team:
                raise InputError(
                    f"The discrete {name!r} must be the only action. Remove the rest, or, if each "
                    "is a robot's, add `team: true`."
                )
        for name, sensor in self.sensors.items():
            if sensor.history and (not self.actions or sensor.kind == "label"):
                raise InputError(f"sensors.{name} has no ticks to keep a `history` of. Remove it.")
        return self

    @model_validator(mode="after")
    def _check_team(self) -> Self:
        if not self.team:
            if self.communication is not None:
                raise InputError("`communication` is for a team. Leave it out.")
            return self
        names = list(self.sensors)
        if not 2 <= len(names) <= MAX_ROBOTS:
            raise InputError(f"A team has 2 to {MAX_ROBOTS} robots, not {len(names)}.")
        if (
            list(self.actions) not in (names, *([name] for name in names))
            or not all(group.choices for group in self.actions.values())
            or any(its.kind != "vector" or its.history for its in self.sensors.values())
        ):
            raise InputError(
                "Each robot of a team is a `vector` sensor with no `history`, and a `discrete` "
                "action of the same name. List them in the same order."
            )
        check_fits(self.communication, len(names))
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.world and not self.actions:
            raise InputError("A simulated rig needs its world's `actions`. Add them.")
        for name in RESERVED.intersection(self.sensors):
            raise InputError(f"{name!r} names a condition in evidence. Rename that sensor.")
        for subset in self.trust.always + self.trust.never:
            self.check_sensors(subset)
        for name, group in self.actions.items():
            if group.learn_from:
                check_known("`joints` sensor", group.learn_from, self._joints(), f"actions.{name}")
                for joint in group.names:
                    check_known("joint", joint, self._joints()[group.learn_from], group.learn_from)
        values = [(group, name) for group in self.actions.values() for name in group.names]
        for (group, name), source in zip(values, self.measured_by(), strict=True):
            if group.is_position and not source:
                raise InputError(
                    f"No `joints` sensor has {name!r}, so the guard could not start it from where "
                    "it is. Add it to one's `names`."
                )
        return self

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        sources = {f"actions.{n}": int(g.topic is not None) for n, g in self.actions.items()}
        sources |= {f"sensors.{n}": bool(s.topic) + s.has_driver for n, s in self.sensors.items()}
        for place, count in sources.items():
            if self.world and count:
                raise InputError(
                    f"{place} has a topic or device, but a `world` has none. Remove it."
                )
            if not self.world and (count > 1 or (self.actions and not count)):
                either = " or a `device`, not both" if place.startswith("sensors") else ""
                raise InputError(f"Give {place} a `topic`{either}.")
        owners: dict[str, str] = {}
        for name, sensor in self.sensors.items():
            if sensor.has_driver:
                device = str(getattr(sensor, "device"))  # noqa: B009 (not every kind has one)
                if sensor.kind == "camera" and "://" not in device:
                    device = os.path.realpath(
                        f"/dev/video{device}" if device.isdecimal() else device
                    )
                if (owner := owners.setdefault(f"{sensor.kind} {device}", name)) != name:
                    raise InputError(
                        f"{owner} and {name} are both on {shown(device)}. Give each its own."
                    )
        return self

    def check_sensors(self, names: Iterable[str]) -> None:
        """Refuse any name that is not a sensor of this rig."""
        for name in names:
            check_known("sensor", name, self.sensors, "this rig")

    @property
    def required(self) -> tuple[str, ...]:
        """The sensors without which nothing is trusted."""
        driven = {found[0] for found in self.measured_by() if found}
        return tuple(
            name
            for name, sensor in self.sensors.items()
            if sensor.required or (sensor.required is None and name in driven)
        )

    @property
    def optional(self) -> tuple[str, ...]:
        """The sensors that may be lost."""
        required = self.required
        return tuple(name for name in self.sensors if name not in required)

    @property
    def robots(self) -> tuple[str, ...]:
        """Those of a whole team's rig. Any other has none."""
        return tuple(self.actions) if self.team and len(self.actions) > 1 else ()

    @property
    def teammates(self) -> tuple[str, ...]:
        """The sensors that are other robots."""
        return tuple(name for name in self.sensors if self.team and name not in self.actions)

    @property
    def links(self) -> Communication:
        """The team's communication."""
        return 1.0 if self.communication is None else self.communication

    def of_robot(self, robot: str) -> Self:
        """One robot's rig, which requires only its own observation."""
        check_known("robot", robot, self.robots, "this rig")
        sensors = {
            n: s.model_copy(update={"required": n == robot}) for n, s in self.sensors.items()
        }
        return self.model_copy(update={"sensors": sensors, "actions": {robot: self.actions[robot]}})

    def communicating(self, text: str) -> Self:
        """This rig with the communication that someone has typed, if they have."""
        if not text:
            return self
        given = self.model_dump() | {"communication": documents.parse(text, "The communication")}
        return documents.validate(type(self), given, "The rig")

    @property
    def action_size(self) -> int:
        """The length of an action: every group's values, in order."""
        return sum(len(group.names) for group in self.actions.values())

    @property
    def choices(self) -> tuple[str, ...]:
        """Those of a discrete action. There are none for any other."""
        return next((group.choices for group in self.actions.values() if group.choices), ())

    def measured_by(self) -> list[tuple[str, int] | None]:
        """For each value of the action, the sensor that has its joint and the place in it."""
        joints = self._joints()
        return [
            next(
                (
                    (sensor, joints[sensor].index(name))
                    for sensor in ([group.learn_from] if group.learn_from else joints)
                    if name in joints[sensor] and not group.is_twist
                ),
                None,
            )
            for group in self.actions.values()
            for name in group.names
        ]

    def _joints(self) -> dict[str, tuple[str, ...]]:
        return {name: s.names for name, s in self.sensors.items() if isinstance(s, Joints)}

    def without_secrets(self) -> Self:
        """This rig with no password or token in a stream's URL, since a bundle gets handed on."""
        sensors = {
            name: sensor.model_copy(update={"device": shown(device)})
            for name, sensor in self.sensors.items()
            if re.search(
                "://.*([@?]|pass|pwd)", device := str(getattr(sensor, "device", "")), re.IGNORECASE
            )
        }
        return self.model_copy(update={"sensors": self.sensors | sensors})

    def topic(self, name: str) -> str:
        """Where this sensor is published. The stack's own are relative to its namespace."""
        return self.sensors[name].topic or f"sensors/{name}{self.sensors[name].TOPIC}"

    def max_age(self, name: str) -> float:
        """For how many seconds after its arrival a reading of this sensor serves."""
        sensor = self.sensors[name]
        return sensor.max_age or AGE_IN_PERIODS / min(sensor.rate or self.rate, self.rate)
