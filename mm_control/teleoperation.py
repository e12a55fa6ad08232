"""A controller's motion as a rig's action. It runs without ROS, and the guard has the last word.

While the grip is held, the hand's travel becomes the twist's `lead`, which the robot's own travel
uses up. So the robot goes as far as the hand, in the direction in which the person faced.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mm_control.guard_states import ARMED, DISARMED
from mm_perception.actions import TWIST_FIELDS
from mm_perception.drivers.tracking import leftward
from mm_perception.drivers.webxr import Buttons, Frame
from mm_perception.errors import InputError
from mm_perception.limits import Limits
from mm_perception.rig import Rig

AXES = list(dict.fromkeys(TWIST_FIELDS.values()))
CATCH_UP_TICKS, ROBOT_CATCH_UP = 2, 0.2  # the lead is used up in about so many ticks, or seconds
LONGEST_LEAD = 2  # catch-up times at full speed; the rest is forgotten, so nothing winds up
LEAP, FASTEST_HAND = 0.1, 4.0  # metres, and more each second: further is a tracking fault
TURN_LEAP, FASTEST_TURN = 0.5, 25.0  # the same in radians
TAKE_OVER = 0.05  # of the trigger's travel
GUARD_SILENCE = 0.5  # seconds
HOLD_TO_MOVE = "Hold the grip button to move."


class Handling(NamedTuple):
    """What a rig does not say of itself. The defaults are ROS's conventions."""

    unit: float = 1.0  # metres a second of a twist of 1
    turn: float = 0.0  # degrees from its x axis to straight ahead
    closed: str = "low"  # the limit at which its gripper is closed


WORLDS = {"metaworld": Handling(0.8, 90.0, "high")}


def handling(rig: Rig) -> Handling:
    """How this rig answers to a controller."""
    return WORLDS.get(rig.world.name if rig.world else "", Handling())


def check(rig: Rig) -> None:
    """Refuse a rig that a controller cannot move."""
    if not any(group.is_twist for group in rig.actions.values()):
        raise InputError(
            "A controller moves a twist, and this rig has none. Add an action of kind twist or "
            "twist_stamped."
        )


class Teleoperator:
    """Drives the rig's first twist and first gripper, and leaves its other actions at their stop.

    After any stop the grip must be pressed anew, and motion starts from where the hand is then.
    """

    def __init__(
        self, rig: Rig, hand: str, *, scale: float = 1.0, turn: float = 0.0, closed: str = "low"
    ) -> None:
        self._hand, self._scale, self._turn = hand, scale, math.radians(turn)
        limits = self._limits = Limits(rig)
        name = next(name for name, group in rig.actions.items() if group.is_twist)
        self._twist = limits.slices[name]
        self._axes = [AXES.index(field) for field in rig.actions[name].fields]
        self._unit = handling(rig).unit
        self._catch_up = max(CATCH_UP_TICKS / rig.rate, 0 if rig.world else ROBOT_CATCH_UP)
        grippers = (limits.slices[n] for n, group in rig.actions.items() if group.kind == "gripper")
        self._gripper = next(grippers, slice(0))
        ends = limits.low[self._gripper], limits.high[self._gripper]
        self._open, self._closed = ends if closed == "high" else ends[::-1]
        self._sent, self._guard, self._guard_at = limits.rest, DISARMED, -math.inf
        self._pose: np.ndarray | None = None
        self._time, self._trigger, self._follows_trigger = -math.inf, 0.0, False
        self._to_robot, self._lead = Rotation.identity(), np.zeros(len(self._axes))
        self.driving, self._may_drive, self.reason = False, False, "The controller is not tracked."

    @property
    def present(self) -> bool:
        """Whether a controller is tracked, so that somebody is there."""
        return self._pose is not None

    def hear_guard(self, state: str, sent: np.ndarray, now: float) -> None:
        """Note the guard's state and its last command."""
        self._guard, self._sent, self._guard_at = state, sent, now
        if state != ARMED:
            self._lead[:] = 0

    def moved(self, command: np.ndarray, seconds: float) -> None:
        """Note that the robot has obeyed this command for so long."""
        if self.driving:
            self._lead -= command[self._twist] * self._unit * seconds

    def release(self, reason: str) -> None:
        """Stop until the grip is pressed anew."""
        if self.driving:
            self.reason = f"{reason} Let go of the grip, and hold it again."
        self.driving = self._may_drive = False

    def lose(self) -> None:
        """Stop, since nobody is there."""
        self.release("")
        self._pose, self.reason = None, "The controller is not tracked."

    def steer(self, frame: Frame) -> None:
        """Take in a frame of the headset."""
        pose, head = frame.poses.get(self._hand), frame.poses.get("head")
        self.watch(frame.time)
        if pose is None or head is None:
            self.lose()
            return
        buttons = frame.buttons.get(self._hand, Buttons())
        if not buttons.grip:
            self.driving, self._may_drive, self.reason = False, True, HOLD_TO_MOVE
        elif self.driving and self._pose is not None:
            self._follow(self._pose, pose, frame.time - self._time)
        elif self._may_drive and self._guard != DISARMED:
            left = leftward(head)
            yaw = math.atan2(-left[0], left[1])
            self._to_robot = Rotation.from_rotvec([0, 0, self._turn - yaw])
            self._lead[:], self._trigger, self._follows_trigger = 0, buttons.trigger, False
            self.driving, self.reason = True, "Moving."
        else:
            self._may_drive = False
            if self._pose is None or self.reason == HOLD_TO_MOVE:
                self.reason = "Let go of the grip, and hold it again."
        self._pull(buttons.trigger)
        self._pose, self._time = pose, frame.time

    def watch(self, now: float) -> None:
        """Stop if the headset or the guard has fallen silent, or the guard is disarmed."""
        if now - self._time > self._limits.timeout:
            self.lose()
        if now - self._guard_at > GUARD_SILENCE:
            self._guard = DISARMED
        if self._guard == DISARMED and self.driving:
            self.release("The guard stopped it.")

    def action(self) -> np.ndarray:
        """What is wanted now. It only counts while `driving`."""
        limits = self._limits
        values = limits.stop(self._sent)  # if a value is not known, the guard holds
        if not self.driving:
            return np.nan_to_num(values)
        wanted = self._lead / (self._unit * self._catch_up)
        values[self._twist] = wanted.clip(limits.low[self._twist], limits.high[self._twist])
        if self._follows_trigger:
            values[self._gripper] = self._open + self._trigger * (self._closed - self._open)
        return values

    def _follow(self, last: np.ndarray, pose: np.ndarray, seconds: float) -> None:
        shift = pose[:3] - last[:3]
        turn = (Rotation.from_quat(pose[3:]) * Rotation.from_quat(last[3:]).inv()).as_rotvec()
        if (
            math.hypot(*shift) > LEAP + FASTEST_HAND * seconds
            or math.hypot(*turn) > TURN_LEAP + FASTEST_TURN * seconds
        ):
            self.release("The controller jumped.")
            return
        travel = self._to_robot.apply([self._scale * shift, turn]).ravel()
        reach = LONGEST_LEAD * self._catch_up * self._unit
        low, high = reach * self._limits.low[self._twist], reach * self._limits.high[self._twist]
        self._lead = (self._lead + travel[self._axes]).clip(low, high)

    def _pull(self, trigger: float) -> None:
        """The gripper keeps its grip until the trigger reaches it, so resuming drops nothing."""
        if self.driving and self._open.size:
            travel = self._closed[0] - self._open[0]
            held = (self._sent[self._gripper][0] - self._open[0]) / (travel or 1)
            least, most = sorted((self._trigger, trigger))
            self._follows_trigger |= not (held < least - TAKE_OVER or held > most + TAKE_OVER)
        self._trigger = trigger
