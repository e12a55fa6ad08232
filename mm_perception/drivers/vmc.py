"""The Virtual Motion Capture protocol: OSC datagrams in, the head and the hands out.

A sender gives an avatar's bones, its devices, or both. Bones say which hand is which, so they are
used unless devices are asked for by serial number.
"""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from pythonosc.osc_message import OscMessage, ParseError
from scipy.spatial.transform import Rotation

from mm_perception.drivers.budget import Budget
from mm_perception.drivers.tracking import ORIGIN, from_unity, is_pose, leftward
from mm_perception.motion import TRACKERS

MESSAGES_A_SECOND = 30_000  # every bone and blend shape at 120 Hz is about 15,000
MAX_DEVICES, MAX_NESTING = 64, 4
REMEMBERED = 1.0  # seconds for which a sender's last word on a subject stands

_TRUNK = ("root", "Hips", "Spine", "Chest", "UpperChest")
_ARM = ("Shoulder", "UpperArm", "LowerArm", "Hand")
CHAINS = {  # Unity's humanoid bones, each local to the one before. An avatar may lack some.
    "head": (*_TRUNK, "Neck", "Head"),
    "left_hand": (*_TRUNK, *(f"Left{bone}" for bone in _ARM)),
    "right_hand": (*_TRUNK, *(f"Right{bone}" for bone in _ARM)),
}
_BONES = {bone for chain in CHAINS.values() for bone in chain}
_WANTED = re.compile(rb"/VMC/Ext/(OK|(?:Root|Bone|Hmd|Con|Tra)/Pos(?:/Local)?)\0")
# python-osc logs each type that it does not know, so it only gets to see these.
_TYPES = re.compile(rb"/VMC/Ext/(?:OK\0+,i{1,8}|[\w/]+Pos(?:/Local)?\0+,sf{7,16})\0")


class Vmc:
    """`serials` gives trackers their devices. Without any, the roles are found."""

    def __init__(self, serials: Mapping[str, str]) -> None:
        self.dropped = 0  # messages that were malformed or too many
        self.devices: dict[str, float] = {}  # serial: when its /Local pose last came
        self._roles = {serial: name for name, serial in serials.items()}
        self._by_serial = bool(serials)
        self._budget = Budget(MESSAGES_A_SECOND)
        self._bones: dict[str, np.ndarray] = {}
        self._bones_at = self._flagged_at = -math.inf
        self._controllers: dict[str, np.ndarray] = {}
        self._head: np.ndarray | None = None
        self._seen: dict[str, np.ndarray | None] = {}
        self._posed: set[str] = set()  # the trackers whose bones have come since `take`

    def hear(self, datagram: bytes, now: float) -> None:
        """Take in one datagram."""
        try:
            for message in self._messages(datagram, now, 0):
                if wanted := _WANTED.match(message):
                    self._message(wanted[1].decode(), message, now)
        except ValueError:
            self.dropped += 1

    def take(self, now: float) -> dict[str, np.ndarray | None]:
        """The trackers that were heard of since the last call, with None for the lost."""
        seen = self._seen | {name: self._end_of(CHAINS[name]) for name in self._posed}
        self._seen, self._posed = {}, set()
        return dict.fromkeys(seen) if now - self._flagged_at < REMEMBERED else seen

    def _messages(self, packet: bytes, now: float, depth: int) -> Iterator[bytes]:
        """python-osc's own reader of bundles has no limit on nesting, and trusts their sizes."""
        if depth > MAX_NESTING or not self._budget.allows(now):
            raise ValueError
        if packet.startswith(b"/"):
            yield packet
            return
        if not packet.startswith(b"#bundle\0"):
            raise ValueError
        start = 16  # past its time tag
        while start < len(packet):
            end = start + 4 + int.from_bytes(packet[start : start + 4])
            if end > len(packet):
                raise ValueError
            yield from self._messages(packet[start + 4 : end], now, depth + 1)
            start = end

    def _message(self, subject: str, message: bytes, now: float) -> None:
        try:
            values = OscMessage(message).params if _TYPES.match(message) else []
        except (ParseError, ValueError):
            values = []
        if not values:
            self.dropped += 1
        elif subject == "OK":
            self._flagged_at = now if values[3:4] == [0] else -math.inf
            if values[3:4] == [0]:
                self._seen |= dict.fromkeys(TRACKERS)
                self._posed.clear()
        elif not is_pose(pose := from_unity(values[1:8])):
            self.dropped += 1
        elif subject.startswith(("Root", "Bone")):
            self._bone("root" if subject.startswith("Root") else values[0], pose, now)
        elif now - self._bones_at > REMEMBERED:
            self._device(subject, values[0], pose, now)

    def _bone(self, bone: str, pose: np.ndarray, now: float) -> None:
        if bone in _BONES and not self._by_serial:
            self._bones[bone] = pose
            for name in (name for name, chain in CHAINS.items() if chain[-1] == bone):
                if "Hips" in self._bones:  # a face tracker's head alone is nowhere
                    self._bones_at = now
                    self._posed.add(name)

    def _end_of(self, chain: tuple[str, ...]) -> np.ndarray:
        position, rotation = np.zeros(3), Rotation.identity()
        for pose in (self._bones[bone] for bone in chain if bone in self._bones):
            position = position + rotation.apply(pose[:3])
            rotation = rotation * Rotation.from_quat(pose[3:])
        return np.concatenate([position, rotation.as_quat()])

    def _device(self, subject: str, serial: str, pose: np.ndarray, now: float) -> None:
        if serial not in self.devices and len(self.devices) >= MAX_DEVICES:
            self.dropped += 1
            return
        if subject.endswith("Local"):  # in metres, where the plain one is in the avatar's scale
            self.devices[serial] = now
        elif now - self.devices.setdefault(serial, -math.inf) < REMEMBERED:
            return
        name = self._roles.get(serial)
        if subject.startswith("Hmd") and "head" not in self._roles.values():
            name, self._head = "head", pose
        elif subject.startswith("Con") and not name and not self._by_serial:
            self._tell_hands(serial, pose)
        if name:
            self._seen[name] = pose

    def _tell_hands(self, serial: str, pose: np.ndarray) -> None:
        """Of the first two controllers, the one further to the head's left is the left hand."""
        if np.abs(pose[:3]).max() > ORIGIN and not self._roles:
            self._controllers[serial] = pose[:3]
            if len(self._controllers) == 2 and self._head is not None:
                left = leftward(self._head)
                serials = sorted(self._controllers, key=lambda s: self._controllers[s] @ left)
                self._roles = dict(zip(serials, ("right_hand", "left_hand"), strict=True))
