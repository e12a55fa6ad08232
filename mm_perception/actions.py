"""Action groups: values that are commanded together, on one topic, with one kind of stop.

Messages are handled by field name, so the guard and the recordings share this code.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from mm_perception.documents import Section
from mm_perception.errors import InputError, InvalidReadingError, check_known
from mm_perception.kinds.sensor import Topic
from mm_perception.kinds.vector import gather

MESSAGES = {
    "joint_trajectory": "trajectory_msgs/msg/JointTrajectory",
    "joint_positions": "std_msgs/msg/Float64MultiArray",
    "joint_velocities": "std_msgs/msg/Float64MultiArray",
    "gripper": "std_msgs/msg/Float64MultiArray",
    "twist": "geometry_msgs/msg/Twist",
    "twist_stamped": "geometry_msgs/msg/TwistStamped",
}
MAX_CHOICES = 256
SIMULATED = ("continuous", "discrete")  # kinds that only a world takes
_AXES = [f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"]
TWIST_FIELDS = {field: field for field in _AXES} | dict(
    zip(("x", "y", "z", "roll", "pitch", "yaw"), _AXES, strict=True)
)


class ActionGroup(Section):
    """One entry under a rig's `actions`."""

    kind: Literal[
        "joint_trajectory",
        "joint_positions",
        "joint_velocities",
        "gripper",
        "twist",
        "twist_stamped",
        "continuous",
        "discrete",
    ]
    topic: Topic | None = None
    names: tuple[str, ...] = Field(min_length=1, max_length=256)
    low: tuple[float, ...]
    high: tuple[float, ...]
    max_rate: tuple[PositiveFloat, ...] | None = None  # change per second
    learn_from: str | None = None  # a `joints` sensor; by default what was sent on `topic`
    frame: str = "base_link"  # of a twist_stamped
    # Of a discrete action, whose one value is a choice's place in this list.
    choices: tuple[str, ...] | None = Field(default=None, min_length=2, max_length=MAX_CHOICES)
    stop: str | None = None  # one of the choices; by default the first

    @model_validator(mode="before")
    @classmethod
    def _from_choices(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        if given.get("kind") != "discrete":
            if given.get("choices") or given.get("stop"):
                raise InputError("`choices` and `stop` are for `kind: discrete`. Remove them.")
            return given
        if not isinstance(choices := given.get("choices"), list | tuple):
            raise InputError("A discrete action lists its `choices`, such as [stop, left, right].")
        implied: dict[str, Any] = {
            "names": ["choice"],
            "low": [0],
            "high": [len(choices) - 1],
            "max_rate": None,
        }
        for key, value in implied.items():
            if key in given and not np.array_equal(given[key], value):
                raise InputError(f"A discrete action has `choices`, and no `{key}`. Remove it.")
        if given.get("stop") is not None:
            check_known("choice", given["stop"], list(map(str, choices)), "`stop`")
        return dict(given) | implied

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in "low", "high", "max_rate":
            if (values := getattr(self, key)) is not None and len(values) != len(self.names):
                raise InputError(f"Give `{key}` one value for each of {list(self.names)}.")
        if self.is_twist:
            for name in self.names:
                check_known("part of a twist", name, TWIST_FIELDS)
        if len(set(self.fields)) < len(self.names):
            raise InputError(f"A name is repeated in {list(self.names)}. Keep one.")
        for name, low, high in zip(self.names, self.low, self.high, strict=True):
            if low > high:
                raise InputError(f"The limits of {name!r} are reversed: {low} is above {high}.")
            if self.is_velocity and not low <= 0 <= high:
                raise InputError(f"The limits of {name!r} must include 0, which is its stop.")
        if self.learn_from and (self.is_velocity or self.choices):
            raise InputError("`learn_from` gives positions, not velocities. Remove it.")
        return self

    @property
    def is_twist(self) -> bool:
        """Whether its names are axes and not joints."""
        return self.kind in ("twist", "twist_stamped")

    @property
    def is_velocity(self) -> bool:
        """Whether its stop is zero."""
        return self.is_twist or self.kind in ("joint_velocities", "continuous")

    @property
    def fixed_stop(self) -> float:
        """The stop of each of its values, or NaN if that depends on the last command."""
        if self.choices:
            return self.choices.index(self.stop or self.choices[0])
        return 0.0 if self.is_velocity else np.nan

    @property
    def is_position(self) -> bool:
        """Whether it stops at one latched position. A gripper keeps its last command."""
        return self.kind in ("joint_trajectory", "joint_positions")

    @property
    def fields(self) -> tuple[str, ...]:
        """The names, with each axis of a twist in its one full spelling."""
        return tuple(TWIST_FIELDS[name] for name in self.names) if self.is_twist else self.names

    def fill(self, message: Any, values: np.ndarray, seconds: float, point: Any) -> None:
        """Put a command into an empty message of its type.

        A trajectory is the empty `point`, reached in so many seconds from now. It ends at rest.
        """
        if self.is_twist:
            for field, value in zip(self.fields, values, strict=True):
                part, axis = field.split(".")
                setattr(getattr(getattr(message, "twist", message), part), axis, float(value))
        elif self.kind == "joint_trajectory":
            point.positions, duration = values.tolist(), point.time_from_start
            duration.sec, duration.nanosec = divmod(round(seconds * 1e9), 10**9)
            message.joint_names, message.points = list(self.names), [point]
        else:
            message.data = values.tolist()

    def decode(self, message: Any) -> list[tuple[float, np.ndarray]]:
        """A recorded command, as (seconds from now, values). Only a trajectory has several."""
        if self.is_twist:
            return [(0.0, self._checked(gather(getattr(message, "twist", message), self.fields)))]
        if hasattr(message, "points"):
            return [
                (
                    point.time_from_start.sec + point.time_from_start.nanosec / 1e9,
                    self._by_name(message.joint_names, point.positions),
                )
                for point in message.points
            ]
        if hasattr(message, "name"):
            return [(0.0, self._by_name(message.name, message.position))]
        return [(0.0, self._checked(gather(message, ("data",))))]

    def _by_name(self, names: list[str], values: Any) -> np.ndarray:
        given = dict(zip(names, values, strict=False))
        if lacking := [name for name in self.names if name not in given]:
            raise InvalidReadingError(f"no joint {lacking[0]!r}; it has {', '.join(given):.300}")
        return self._checked(np.array([given[name] for name in self.names], np.float64))

    def _checked(self, values: np.ndarray) -> np.ndarray:
        if len(values) != len(self.names) or not np.isfinite(values).all():
            raise InvalidReadingError(f"it is not one finite value for each of {list(self.names)}")
        return values
