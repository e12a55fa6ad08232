"""The motion node: poses in, `motion` out. It asks and listens on the terminal too."""

import os
import select
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

from mm_msgs.msg import Motion, MotionState
from mm_msgs.srv import NameMotion
from std_msgs.msg import String

from mm_control.naming import Naming, Seen, typed
from mm_perception.drivers.budget import Budget
from mm_perception.drivers.merging import Merger
from mm_perception.drivers.tracking import Sieve, pose_of
from mm_perception.errors import InputError
from mm_perception.motion import Library
from mm_perception.motion.demonstration import checked_name
from mm_perception.motion.spotting import Spotter
from mm_perception.nodes import pose_topics
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import LATCHED, OK, RECENT, WARN, Report, StackNode, run

HOW_TO_NAME = "Type NAME for the latest motion or NUMBER: NAME, or run `mm motion name NAME`."


class MotionNode(StackNode):
    """After a kill it carries on counting. What was taught is in the library's file."""

    def __init__(self) -> None:
        super().__init__("motion")
        self._library = Library.open(self.setting("library", "", "The library's file"))
        self._naming = Naming(self._library, self.session.recall("motion").get("last", 0))
        self._spotter, self._merger, self._sieve = Spotter(self._library), Merger(), Sieve()
        self._context_names: dict[str, str] = {}
        self._dropped, self._refresh_due, self._line, self._explained = 0, 0.0, b"", False
        self._concepts, self._state = self._library.names, dict[str, Any]()
        self._motions = self.create_publisher(Motion, "motion", RECENT)
        self._states = self.create_publisher(MotionState, "motion/state", LATCHED)
        self.create_service(NameMotion, "motion/name", self._serve)
        self._followers = []
        for name, topic in pose_topics.POSES.items():
            hear = partial(self._hear_pose, name, Budget(pose_topics.MAX_RATE))
            self._followers.append(Follower(self, topic, hear, reads=pose_topics.reads, depth=200))
        for name, topic in pose_topics.CONTEXT.items():
            self.create_subscription(String, topic, partial(self._hear_context, name), 10)

    def _hear_pose(self, name: str, budget: Budget, message: Any) -> None:
        now, stamp = time.monotonic(), pose_topics.stamp_of(message)
        if not budget.allows(now):
            self._dropped += 1
        elif poses := self._sieve.sift({name: pose_of(message)}, stamp):
            self._merger.add(name, stamp, poses[name], now)

    def _hear_context(self, name: str, message: String) -> None:
        try:
            self._context_names[name] = message.data.strip() and checked_name(message.data)
        except InputError:
            self._dropped += 1

    def poll(self, now: float) -> float:
        """Feed the spotter, and take what has been typed."""
        for at, poses in self._merger.frames(now):
            self._feed(at, poses)
        if now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            for follower in self._followers:
                follower.refresh()
            self._read_terminal()
            with suppress(InputError):  # other programs may teach and forget meanwhile
                self._concepts = self._library.names
        # Silence aborts nothing yet. The poses' own times will tell a gap from a stall.
        tracked = self._merger.heard(now)
        moving = self._spotter.moving and bool(tracked)
        state = {"moving": moving, "tracked": tracked, "concepts": self._concepts}
        if state != self._state:
            self._states.publish(MotionState(**state))
            self._state = state
        return self._refresh_due

    def _feed(self, at: float, poses: dict[str, Any]) -> None:
        positions = {name: pose[:3] for name, pose in poses.items()}
        orientations = {name: pose[3:] for name, pose in poses.items()}
        objects = dict(self._context_names)
        location = objects.pop("location", None)
        try:
            spotted = self._spotter.feed(at, positions, orientations, objects, location)
        except InputError as error:  # the library's file, which may be mended
            _say(str(error))
            return
        if spotted:
            seen = self._naming.add(spotted)
            self.session.remember("motion", last=seen.number)
            self._publish(seen)
            if not self._explained:
                _say(HOW_TO_NAME)
                self._explained = True

    def _publish(self, seen: Seen) -> None:
        motion = Motion(number=seen.number, name=seen.name, ranking=seen.ranking)
        motion.duration, motion.taught = seen.demonstration.duration, seen.taught
        motion.header.stamp = pose_topics.as_stamp(seen.demonstration.times[-1])
        self._motions.publish(motion)
        _say(str(seen))

    def _name(self, name: str, number: int) -> tuple[bool, str]:
        try:
            seen = self._naming.name(name, number)
        except InputError as error:
            return False, str(error)
        self._publish(seen)
        return True, str(seen)

    def _serve(self, request: NameMotion.Request, response: NameMotion.Response) -> Any:
        response.success, response.message = self._name(request.name, request.number)
        return response

    def _read_terminal(self) -> None:
        if select.select([sys.stdin], [], [], 0)[0]:
            *lines, rest = (self._line + os.read(sys.stdin.fileno(), 4096)).split(b"\n")
            self._line = rest[:4096]
            # A byte that is no UTF-8 becomes a surrogate, which no name may hold.
            for line in filter(None, (x.decode(errors="surrogateescape").strip() for x in lines)):
                worked, message = self._name(*typed(line))
                if not worked:
                    _say(message)

    def reports(self) -> list[Report]:
        """Who is tracked, and what came of it."""
        tracked = self._merger.heard(time.monotonic())
        values: dict[str, object] = {"motions": self._naming.last, "aborted": self._spotter.aborted}
        values["dropped"] = self._dropped + self._sieve.malformed
        values["tracked"] = ", ".join(tracked)
        message = f"tracking {values['tracked'] or 'nothing'}"
        return [Report("motion", OK if tracked else WARN, message, values)]


def _say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not end the recognition
        os.write(sys.stdout.fileno(), f"{text}\n".encode())


if __name__ == "__main__":
    run(lambda: [MotionNode()])
