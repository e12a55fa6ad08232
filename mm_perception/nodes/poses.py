"""The poses node: VMC, someone else's topics or a file in, the standard pose topics out."""

import math
import socket
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mm_msgs.msg import MotionState
from std_msgs.msg import String

from mm_perception.drivers.budget import Budget
from mm_perception.drivers.tracking import Sieve, Sighting, pose_of
from mm_perception.errors import InputError
from mm_perception.motion import TRACKERS
from mm_perception.nodes import pose_topics
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import LATCHED, OK, WARN, Report, StackNode, run

VMC_PERIOD = 1 / 90  # seconds between looks at the socket
PATIENCE = 5.0  # seconds of silence that are worth a word


class _Poses(StackNode):
    """Says what it drops, and why nothing comes."""

    def __init__(self) -> None:
        super().__init__("poses")
        self.given = {
            name: given
            for name in TRACKERS
            if (given := self.setting(name, "", "Its topic, or its VMC serial number"))
        }
        self._sieve, self._publisher = Sieve(), pose_topics.PosePublisher(self)
        self.heard_at = dict.fromkeys(self.given, time.monotonic())
        self.dropped, self._said = 0, ""

    def publish(self, sighting: Sighting, stamp: float) -> None:
        poses = self._sieve.sift(sighting, stamp)
        self.heard_at |= dict.fromkeys(poses, time.monotonic())
        self._publisher.publish(poses, stamp)

    def why_silent(self, name: str) -> str:
        raise NotImplementedError

    def reports(self) -> list[Report]:
        silent = [name for name, at in self.heard_at.items() if time.monotonic() - at > PATIENCE]
        trouble = "; ".join(dict.fromkeys(map(self.why_silent, silent)))
        if trouble and trouble != self._said:
            self.get_logger().warning(trouble, throttle_duration_sec=PATIENCE)
        self._said = trouble
        values: dict[str, object] = {"dropped": self.dropped + self._sieve.malformed}
        return [Report("poses", WARN if trouble else OK, trouble or "running", values)]


class VmcPoses(_Poses):
    """Listens for VMC datagrams."""

    def __init__(self) -> None:
        from mm_perception.drivers.vmc import Vmc

        super().__init__()
        self._vmc = Vmc(self.given)
        self.heard_at.setdefault("head", time.monotonic())
        host = self.setting("vmc_host", "127.0.0.1", "The address to listen on")
        port = self.setting("vmc_port", 39539, "The UDP port")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            self._socket.bind((host, port))
        except (OSError, TypeError) as error:
            raise InputError(
                f"Cannot listen for VMC on port {port} of {host}: {error}. Choose "
                "another vmc_port or vmc_host."
            ) from None
        print(f"Listening for VMC on UDP port {port} of {host}.", flush=True)

    def poll(self, now: float) -> float:
        """Publish what has come. Under a flood the kernel drops what there is no time for."""
        with suppress(BlockingIOError):
            while time.monotonic() < now + VMC_PERIOD:
                self._vmc.hear(self._socket.recv(2**16), now)
        self.publish(self._vmc.take(now), time.time())
        self.dropped = self._vmc.dropped
        return now + VMC_PERIOD

    def why_silent(self, name: str) -> str:
        """With the serial numbers to choose from."""
        devices = ", ".join(f"{serial!r:.40}" for serial in self._vmc.devices) or "none"
        return f"No VMC pose for {name}. Devices heard: {devices}"


class TopicPoses(_Poses):
    """Passes on poses of any type and reliability."""

    def __init__(self) -> None:
        super().__init__()
        self._followers, self._refresh_due = {}, 0.0
        for name, topic in self.given.items():
            if topic == self.resolve_topic_name(pose_topics.POSES[name]):
                del self.heard_at[name]  # it is where it belongs already
                continue
            hear = partial(self._hear, name, Budget(pose_topics.MAX_RATE))
            self._followers[name] = Follower(self, topic, hear, reads=pose_topics.reads, depth=50)

    def _hear(self, name: str, budget: Budget, message: Any) -> None:
        if budget.allows(time.monotonic()):
            self.publish({name: pose_of(message)}, pose_topics.stamp_of(message))
        else:
            self.dropped += 1

    def poll(self, now: float) -> float:
        """Look for the publishers."""
        if now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            for follower in self._followers.values():
                follower.refresh()
        return self._refresh_due

    def why_silent(self, name: str) -> str:
        """No publisher, the wrong type, or nothing sound from it."""
        return f"{name}: {self._followers[name].trouble or f'no pose on {self.given[name]}'}"


class FilePoses(_Poses):
    """Plays a file once. It stays at the first pose until the motion node hears that."""

    def __init__(self) -> None:
        from mm_perception.drivers.playback import play
        from mm_perception.motion.reading import read

        super().__init__()
        self._path = self.setting("file", "", "A CSV or a bag")
        self._frames = play(read(Path(self._path).expanduser()))
        self._next = None if self.session.recall("poses") else next(self._frames)
        self._began, self._context_due, self._context_names = math.inf, 0.0, dict[str, str]()
        topics = pose_topics.CONTEXT
        self._labels = {name: self.create_publisher(String, topics[name], 10) for name in topics}
        self.create_subscription(MotionState, "motion/state", self._hear_state, LATCHED)

    def _hear_state(self, state: MotionState) -> None:
        if self._next and set(state.tracked) >= set(self._sieve.sift(self._next.poses, 0)):
            self._began = min(self._began, time.monotonic())

    def poll(self, now: float) -> float:
        """Publish the next frame when it is due."""
        if not (frame := self._next):
            return math.inf
        waits = self._began == math.inf
        due = self._context_due if waits else self._began + frame.time
        if now < due:
            return due
        if now >= self._context_due or frame.context != self._context_names:
            self._context_due, self._context_names = now + 0.1, frame.context
            for name, label in frame.context.items():
                self._labels[name].publish(String(data=label))
        if waits:
            self.publish(frame.poses, time.time())
            return self._context_due
        self.publish(frame.poses, pose_topics.wall_time(due))
        self._next = next(self._frames, None)
        if not self._next:
            self.heard_at.clear()
            self.session.remember("poses", played=True)
            print(f"{self._path} has ended. Its motions can still be named.", flush=True)
        return now

    def why_silent(self, name: str) -> str:
        """It is not in the file."""
        return f"{self._path} has no pose for {name} here"


if __name__ == "__main__":
    node = {"vmc": VmcPoses, "topics": TopicPoses, "file": FilePoses}[sys.argv[-1]]
    run(lambda: [node()])
