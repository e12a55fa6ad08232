"""The guard's rules: the only way from an action to a command. It runs without ROS."""

import numpy as np

from mm_perception.limits import Limits
from mm_perception.rig import Rig

ARMED, HOLDING, DISARMED = "armed", "holding", "disarmed"


class Guard:
    """Passes an action that is fresh, finite and trusted, within the limits. Otherwise it holds.

    `sent` is always the command to send. To stop, a velocity goes to zero and a gripper keeps its
    grip. Times are seconds on one steady clock.
    """

    def __init__(self, rig: Rig, *, armed: bool = True) -> None:
        self.limits = Limits(rig)
        self.timeout = self.limits.timeout
        self.sent = self.limits.rest
        self.state = HOLDING if armed else DISARMED
        self.reason = "no action yet" if armed else "not armed yet"
        self.armed_at = 0.0
        self._passed_at = -np.inf

    def latch(self, values: np.ndarray) -> None:
        """Take the robot's present command as the one to keep, as at a start or a new episode."""
        if self.limits.fits(values):
            self.sent = self.limits.stop(values)

    def arm(self, now: float) -> None:
        """Let actions pass that are made from now on."""
        if self.state == DISARMED:
            self.state, self.reason, self.armed_at = HOLDING, "no action yet", now

    def disarm(self, reason: str) -> None:
        """Stop, and pass nothing until armed."""
        self._hold(reason)
        self.state, self.reason = DISARMED, reason

    def submit(self, action: np.ndarray, *, trusted: bool, made: float, now: float) -> None:
        """Judge an action that was begun no earlier than `made`."""
        if self.state == DISARMED:
            return
        if not trusted:
            self._hold("the healthy sensors are not a trusted set")
        elif not self.limits.fits(action):
            self._hold(f"the action is not {self.sent.size} finite numbers")
        elif not max(now - self.timeout, self.armed_at) <= made <= now:
            self._hold("the action is stale")
        else:
            self.sent = action.clip(self.limits.low, self.limits.high)
            self.state, self.reason, self._passed_at = ARMED, "", now

    @property
    def deadline(self) -> float:
        """When `watch` will hold, unless another action passes first."""
        return self._passed_at + self.timeout if self.state == ARMED else np.inf

    def watch(self, now: float) -> None:
        """Hold if actions have stopped coming."""
        if now >= self.deadline:
            self._hold(f"no action for {self.timeout:g} s")

    def _hold(self, reason: str) -> None:
        self.latch(self.sent)
        self.state, self.reason = HOLDING, reason
