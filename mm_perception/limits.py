"""A rig's action groups as flat arrays: the bounds of a command, and its stop."""

import numpy as np

from mm_perception.actions import ActionGroup
from mm_perception.rig import Rig

SHORTEST_TIMEOUT = 0.15  # seconds
# On a robot with no `max_rate`: the seconds that a value takes from `low` to `high`.
POSITION_SWEEP, OTHER_SWEEP = 2.0, 0.5


class Limits:
    """What the guard enforces, and what a simulated robot falls back on without a guard."""

    def __init__(self, rig: Rig) -> None:
        groups = rig.actions.values()
        self.names = [name for group in groups for name in group.names]
        self.low = np.concatenate([group.low for group in groups])
        self.high = np.concatenate([group.high for group in groups])
        self.centre, self.reach = (self.high + self.low) / 2, (self.high - self.low) / 2
        self.max_rate = np.concatenate([_max_rate(group, bool(rig.world)) for group in groups])
        self.is_velocity = np.concatenate([[g.is_velocity] * len(g.names) for g in groups])
        self.is_position = np.concatenate([[g.is_position] * len(g.names) for g in groups])
        self.choices = len(rig.choices)  # 0 unless the action is discrete
        self._stops = np.concatenate([[g.fixed_stop] * len(g.names) for g in groups])
        ends = np.cumsum([len(group.names) for group in groups]).tolist()
        self.slices = dict(zip(rig.actions, map(slice, [0, *ends], ends), strict=False))
        # The stop before any command. On a robot, only that of a velocity is known.
        self.rest = self.stop(np.full(rig.action_size, 0.0 if rig.world else np.nan))
        self.timeout = max(SHORTEST_TIMEOUT, 2 / rig.rate)  # how long a command stands

    def fits(self, values: np.ndarray) -> bool:
        """Whether there is one finite value for each name. Clipping would not remove a NaN."""
        if values.shape != self.low.shape or not np.isfinite(values).all():
            return False
        return not self.choices or (values.round().clip(0, self.high) == values).all()  # a choice

    def toward(self, action: np.ndarray, last: np.ndarray, seconds: float) -> np.ndarray:
        """As much of an action as the limits allow, so long after the `last` command."""
        step = self.max_rate * seconds
        return action.clip(last - step, last + step).clip(self.low, self.high)

    def random(self, rng: np.random.Generator, *count: int) -> np.ndarray:
        """Actions [*count, action], drawn evenly."""
        drawn = rng.uniform(self.low, self.high + bool(self.choices), (*count, len(self.low)))
        return np.floor(drawn) if self.choices else drawn

    def stop(self, last: np.ndarray) -> np.ndarray:
        """The command that stops after `last`: velocities are zero, and positions are kept."""
        return np.where(np.isnan(self._stops), last.clip(self.low, self.high), self._stops)


def _max_rate(group: ActionGroup, simulated: bool) -> np.ndarray:
    if group.max_rate:
        return np.array(group.max_rate)
    if simulated:
        return np.full(len(group.names), np.inf)
    return np.subtract(group.high, group.low) / (
        POSITION_SWEEP if group.is_position else OTHER_SWEEP
    )
