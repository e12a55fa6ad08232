"""A rig's action groups as flat arrays: the bounds of a command, and its stop."""

import numpy as np

from mm_perception.rig import Rig

SHORTEST_TIMEOUT = 0.15  # seconds


class Limits:
    """What the guard enforces, and what a simulated robot falls back on without a guard."""

    def __init__(self, rig: Rig) -> None:
        groups = rig.actions.values()
        self.low = np.concatenate([group.low for group in groups])
        self.high = np.concatenate([group.high for group in groups])
        self._is_velocity = np.concatenate([[g.is_velocity] * len(g.names) for g in groups])
        self.rest = self.stop(np.zeros(rig.action_size))  # the stop before any command
        self.timeout = max(SHORTEST_TIMEOUT, 2 / rig.rate)  # how long a command stands

    def fits(self, values: np.ndarray) -> bool:
        """Whether there is one finite value for each name. Clipping would not remove a NaN."""
        return values.shape == self.low.shape and bool(np.isfinite(values).all())

    def stop(self, last: np.ndarray) -> np.ndarray:
        """The command that stops after `last`: velocities are zero, and the rest is kept."""
        return np.where(self._is_velocity, 0.0, last.clip(self.low, self.high))
