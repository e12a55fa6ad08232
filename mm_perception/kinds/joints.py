"""Joint positions, by name. A reading has one for each of `names`, in that order."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Decoder
from mm_perception.kinds.vector import MAX_VALUES, Vector

PARTS_WITHIN = 0.25  # seconds for which one publisher's joints wait for another's
NAMED_WITHIN = 1.0  # seconds after which a joint that no message has is an error


class Joints(Vector):
    """Velocities and efforts are not read, so they may be empty or NaN."""

    TYPES = ("sensor_msgs/msg/JointState",)
    LEARNT = ("names",)
    SENSES_ITSELF = True

    fields: None = None
    names: tuple[str, ...] = Field(min_length=1, max_length=MAX_VALUES)

    def decoder(self) -> Decoder:
        """An arm and its gripper often publish on one topic, each with its own joints."""
        index = {name: place for place, name in enumerate(self.names)}
        positions, heard = np.zeros(len(index)), np.full(len(index), -math.inf)
        lacking_since: float | None = None

        def decode(message: Any, now: float) -> np.ndarray | None:
            nonlocal lacking_since
            ours = [(index[name], at) for at, name in enumerate(message.name) if name in index]
            if ours and len(message.position) != len(message.name):
                raise InvalidReadingError(
                    f"it has {len(message.position)} positions for {len(message.name)} joints"
                )
            for place, at in ours:
                positions[place], heard[place] = message.position[at], now
            lacking = [name for name in index if now - heard[index[name]] > PARTS_WITHIN]
            if not lacking:
                lacking_since = None
                return positions.copy() if ours else None
            lacking_since = now if lacking_since is None else lacking_since
            if now - lacking_since > NAMED_WITHIN:
                raise InvalidReadingError(
                    f"no joint {lacking[0]!r}; the message has {', '.join(message.name):.300}"
                )
            return None

        return decode
