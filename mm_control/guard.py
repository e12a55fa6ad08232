"""The guard's rules: the only way from an action to a command. It runs without ROS."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from mm_control.guard_states import ARMED, DISARMED, HOLDING
from mm_perception.errors import InputError
from mm_perception.limits import Limits
from mm_perception.poses import Poses
from mm_perception.rig import Rig

UNTRACKED = "no controller is tracked"
STALE = "the action is stale"
LONGEST_HOLD = 1.0  # seconds, on a robot
JOINTS_AGE = 0.25  # seconds for which the guard's own reading of the joints serves, at least
STRAY = 1.5  # times as far from the demonstrations as it may be armed
TOLERANCE = 0.02  # of a joint's range


class Guard:
    """Passes an action that is fresh, finite and trusted, within the limits. Otherwise it holds.

    `sent` is always the command to send; a group with NaN in it is unknown, and gets none. To stop,
    a velocity goes to zero, a position stays at one latched value, and a gripper keeps its grip.
    An `attended` guard starts disarmed, and disarms itself, so that nothing moves by surprise.
    Times are seconds on one steady clock.
    """

    def __init__(
        self,
        rig: Rig,
        poses: Poses | None = None,
        *,
        attended: bool = False,
        lockstep: bool = False,
    ) -> None:
        self._lockstep = lockstep  # the world waits: no action ages, and each lasts one period
        self._rig, self._poses, self._attended = rig, poses, attended
        self.limits = Limits(rig)
        self._sources = rig.measured_by()
        self._measured = np.full(rig.action_size, np.nan)
        self._measured_until = np.full(rig.action_size, -np.inf)
        self._left_at = self._measured.copy()  # where the joints were when it was disarmed
        self.sent = self.limits.rest
        self.state = DISARMED if attended else HOLDING
        self.reason = "not armed yet; run `mm arm`" if attended else "no action yet"
        self.armed_at = 0.0
        self._passed_at = self._trusted_at = self._made = -np.inf
        self._before = self.sent  # what it was until the last action passed

    def observe(self, sensor: str, reading: np.ndarray, now: float) -> None:
        """Note a reading of a `joints` sensor."""
        for index, source in enumerate(self._sources):
            if source and source[0] == sensor:
                self._measured[index] = reading[source[1]]
                self._measured_until[index] = now + max(JOINTS_AGE, self._rig.max_age(sensor))
        if not self._attended:
            sent = np.where(np.isnan(self.sent), self._joints(now), self.sent)
            self.sent = sent.clip(self.limits.low, self.limits.high)

    def latch(self, values: np.ndarray) -> None:
        """Take a simulated robot's present command as the one to keep."""
        if self.limits.fits(values):
            self.sent = self.limits.stop(values)

    def recover(self, grips: Mapping[str, float], now: float) -> None:
        """After a crash: keep these grips, and stop at the joints, if their reading is sound."""
        limits, joints = self.limits, self._joints(now)
        kept = [grips.get(str(index), sent) for index, sent in enumerate(self.sent)]
        self.sent = np.array(kept)
        with suppress(InputError):
            self._check_pose(joints)
            self.sent, self._left_at = (
                limits.stop(np.where(limits.is_position, joints, kept)),
                joints,
            )

    def grips(self) -> dict[str, float]:
        """The grippers' commands by their place in the action, for `recover`."""
        is_grip = ~(self.limits.is_position | self.limits.is_velocity) & np.isfinite(self.sent)
        return {str(index): float(self.sent[index]) for index in np.flatnonzero(is_grip)}

    def arm(self, now: float) -> None:
        """Let actions pass that are made from now on. Raises InputError if that is not safe."""
        if self.state != DISARMED:
            return
        if self._attended:
            joints = self._joints(now)
            self._check_pose(joints)
            if now - self._trusted_at > LONGEST_HOLD / 2:
                raise InputError(
                    "Not armed: no action comes from a trusted set of sensors, or from a tracked "
                    "controller. See `mm status`."
                )
            # A gripper that has not moved keeps its command, which may be squeezing a load.
            moved = np.abs(joints - self._left_at) > TOLERANCE * (
                self.limits.high - self.limits.low
            )
            anew = self.limits.is_position | moved | np.isnan(self.sent)
            self.sent = self.limits.stop(np.where(anew, joints, self.sent))
        self.state, self.reason, self.armed_at = HOLDING, "no action yet", now

    def disarm(self, reason: str) -> None:
        """Stop, and pass nothing until armed."""
        if self.state != DISARMED:
            self._hold(reason)
            self.state, self._left_at = DISARMED, self._measured.copy()

    def refuse(self, reason: str) -> None:
        """Hold for an action that cannot be judged. Disarmed, it only gives this as its reason."""
        if self.state == DISARMED:
            self.reason = reason
        else:
            self._hold(reason)

    def submit(
        self, action: np.ndarray, *, trusted: bool, made: float, now: float, stop: bool = False
    ) -> None:
        """Judge an action that was begun no earlier than `made`.

        A teleoperator is trusted while its controller is tracked, and may ask for the `stop`. That
        hold disarms nothing: somebody is there, and only their grip button can end it.
        """
        limits, period = self.limits, 1 / self._rig.rate
        if trusted and limits.fits(action):
            self._trusted_at = now
        self.watch(now)
        if self.state == DISARMED:
            return
        if not trusted:
            self._hold(UNTRACKED if stop else "the healthy sensors are not a trusted set")
        elif not limits.fits(action):
            self._hold(f"the action is not {self.sent.size} finite numbers")
        elif not (self._lockstep or max(now - limits.timeout, self.armed_at) <= made <= now):
            self._hold(STALE)
        elif stop:
            self._hold("the grip button is not held")
            self._passed_at = now
        elif not np.isfinite(self._joints(now)[limits.is_position]).all():
            self._hold("the joints' positions are not heard")
        elif self._poses and self._poses.far_joint(self._joints(now)[limits.is_position], STRAY):
            self._hold("the robot has strayed far from every demonstrated pose")
        else:
            elapsed = period if self._lockstep else min(max(now - self._passed_at, 1e-9), period)
            last = np.where(np.isnan(self.sent), action, self.sent)
            self._before, self.sent = self.sent, limits.toward(action, last, elapsed)
            self.state, self.reason, self._passed_at, self._made = ARMED, "", now, made

    @property
    def fresh_until(self) -> float:
        """After this, `sent` may no longer go out. A stop always may."""
        ages = self.state == ARMED and not self._lockstep
        return self._made + self.limits.timeout if ages else np.inf

    def withdraw(self) -> None:
        """Take back the action that has just passed, since it grew stale before it went out."""
        self.sent = self._before
        self._hold(STALE)

    @property
    def deadline(self) -> float:
        """When `watch` next has something to do, unless another action passes first."""
        return min(self._deadlines().values(), default=np.inf)

    def watch(self, now: float) -> None:
        """Hold if actions have stopped coming, and disarm when it is time."""
        due = {what for what, at in self._deadlines().items() if now >= at}
        if "action" in due:
            self._hold(f"no action for {self.limits.timeout:g} s")
        if "hold" in due:
            self.disarm(f"held for over {LONGEST_HOLD:g} s: {self.reason}")
        if "run" in due:
            self.disarm(f"the run reached its limit of {self._rig.max_run:g} s")

    def _deadlines(self) -> dict[str, float]:
        deadlines = {}
        if self.state == ARMED:
            deadlines["action"] = self._passed_at + self.limits.timeout
        if self.state != DISARMED and self._attended:
            last = max(self._passed_at, self.armed_at)
            deadlines["hold"] = last + 1 / self._rig.rate + LONGEST_HOLD
        if self.state != DISARMED and self._rig.max_run:
            deadlines["run"] = self.armed_at + self._rig.max_run
        return deadlines

    def _hold(self, reason: str) -> None:
        # Not where the joints are: their reading may be the very thing that has failed.
        self.sent = self.limits.stop(self.sent)
        self.state, self.reason = HOLDING, reason

    def _check_pose(self, joints: np.ndarray) -> None:
        limits = self.limits
        slack = TOLERANCE * (limits.high - limits.low)
        driven = np.flatnonzero(limits.is_position)
        for index in driven:
            name, low, high = limits.names[index], limits.low[index], limits.high[index]
            if not np.isfinite(joints[index]):
                raise InputError(
                    f"Not armed: the position of {name} is not heard. See `mm status`."
                )
            if not low - slack[index] <= joints[index] <= high + slack[index]:
                raise InputError(
                    f"Not armed: {name} is at {joints[index]:.3g}, outside its limits of {low:g} "
                    f"to {high:g}. Move it inside them."
                )
        if self._poses and driven.size and (far := self._poses.far_joint(joints[driven])):
            index = driven[far[0]]
            raise InputError(
                f"Not armed: the robot is far from every demonstrated pose. Move "
                f"{limits.names[index]} from {joints[index]:.3g} towards {far[1]:.3g}."
            )

    def _joints(self, now: float) -> np.ndarray:
        return np.where(
            (now <= self._measured_until) & np.isfinite(self._measured), self._measured, np.nan
        )
