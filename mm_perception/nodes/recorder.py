"""The recorder: a rig's topics go to one bag for each episode, serialised as they came."""

import math
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.validate_full_topic_name import validate_full_topic_name
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mm_perception.actions import MESSAGES
from mm_perception.data.take import Take
from mm_perception.errors import InputError
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import LATCHED
from mm_perception.rig import Rig
from mm_perception.session import Session

DEPTH = 300  # messages of a topic that DDS holds while this process is not scheduled
SILENCE = 0.5  # seconds, or a sensor's `max_age` if that is longer
UNKNOWN_RATE_SILENCE = 2.0  # seconds, for a sensor whose rate the rig does not give
PATIENCE = 3.0  # seconds for which a start waits for a silent sensor
TURN = 0.05  # seconds between looks at the keys and signals
COMMAND = "mm_msgs/msg/Command"


class Recorder(Node):
    """`start`, `keep` and `discard` return whether they worked, and what to tell the user."""

    def __init__(self, rig: Rig, out: Path, namespace: str, *, allow_silent: bool) -> None:
        super().__init__("recorder", namespace=namespace, start_parameter_services=False)
        self.take: Take | None = None
        self.requests = deque[tuple[str, Future]]()
        self._out, self._allow_silent = out, allow_silent
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._epoch = time.time_ns() - time.monotonic_ns()  # so a step of the clock tears no bag
        self._heard: dict[str, int] = {}  # when each topic's last message arrived
        self._refresh_due = 0.0
        self._followers: dict[str, Follower] = {}
        self._patience: dict[str, float | None] = {}
        self._sensors: dict[str, float] = {}
        for name, sensor in rig.sensors.items():
            topic = self._follow(rig.topic(name), sensor.reads)
            least = SILENCE if sensor.rate else UNKNOWN_RATE_SILENCE
            self._sensors[topic] = self._patience[topic] = max(least, rig.max_age(name))
        if rig.world:  # training goes by its steps
            topic = self._follow("world_step", lambda _: True)
            self._sensors[topic] = self._patience[topic] = UNKNOWN_RATE_SILENCE
        for group in rig.actions.values():
            topic = self._follow(group.topic or "command", lambda _: True)
            if topic not in self._sensors:
                needed = not group.learn_from or self._patience.get(topic)
                self._patience[topic] = math.inf if needed else None
                # A teleoperator may appear only once the episode has begun.
                self._followers[topic].follow(COMMAND if rig.world else MESSAGES[group.kind])
        self._episodes = self.create_publisher(String, "record/episode", LATCHED)
        self.announce()
        for verb in "start", "keep", "discard":
            self.create_service(Trigger, f"record/{verb}", self._service(verb))

    def _follow(self, given: str, reads: Callable[[str], bool]) -> str:
        try:
            topic = expand_topic_name(given, self.get_name(), self.get_namespace())
            validate_full_topic_name(topic)
        except (InvalidTopicNameException, ValueError):
            raise InputError(f"{given!r} is no ROS topic. Give the rig the robot's own.") from None
        if topic not in self._followers:
            hear: Any = partial(self._hear, topic)
            self._followers[topic] = Follower(self, topic, hear, reads=reads, depth=DEPTH, raw=True)
        return topic

    def _service(self, verb: str) -> Callable[[Any, Any], Any]:
        async def serve(_: Any, response: Any) -> Any:
            # Answered from the main loop, which can first take the messages that are waiting.
            self.requests.append((verb, answer := Future(executor=self._spinner)))
            response.success, response.message = await answer
            return response

        return serve

    def announce(self) -> None:
        """Publish the folder of the episode under way, or nothing."""
        folder = str(self.take.folder) if self.take else ""
        self._episodes.publish(String(data=folder.encode(errors="replace").decode()))

    def _now(self) -> int:
        return self._epoch + time.monotonic_ns()

    def _hear(self, topic: str, payload: bytes, info: dict[str, Any]) -> None:
        # DDS knows how long it has waited for us. Some middlewares do not say.
        waited = time.time_ns() - (info.get("received_timestamp") or 0)
        arrival = self._now() - (waited if 0 < waited < 10**10 else 0)
        self._heard[topic] = arrival = max(arrival, self._heard.get(topic, 0))
        if self.take:
            self.take.add(arrival, topic, self._followers[topic].type_name, payload)

    def spin(self, seconds: float) -> None:
        """Run one callback, waiting at most so long for it."""
        if time.monotonic() >= self._refresh_due:
            self._refresh_due = time.monotonic() + REFRESH_EVERY
            for follower in self._followers.values():
                follower.refresh()
        self._spinner.spin_once(seconds)

    def catch_up(self) -> None:
        """Take every message that has arrived by now."""
        now, idle = self._now(), 0
        while idle < 2 * len(self._followers) + 4:  # the executor serves each in turn
            before = dict(self._heard)
            self.spin(0)
            is_behind = any(before.get(topic) != at <= now for topic, at in self._heard.items())
            idle = 0 if is_behind else idle + 1

    def silences(self) -> dict[str, str]:
        """Each sensor's topic that is not being heard, with the reason."""
        return {
            topic: self._followers[topic].trouble or f"the publisher of {topic} is silent"
            for topic, allowed in self._sensors.items()
            if self._now() - self._heard.get(topic, 0) > allowed * 1e9
        }

    def start(self) -> tuple[bool, str]:
        """Begin an episode, once every sensor is heard."""
        if self.take:
            return False, f"{self.take.folder} is under way. Keep or discard it first."
        deadline = time.monotonic() + PATIENCE
        while (silent := self.silences()) and time.monotonic() < deadline:
            self.spin(TURN)
        reasons = "; ".join(silent.values())
        if silent and not self._allow_silent:
            return False, f"Not started: {reasons}. Start that sensor, or pass --allow-silent."
        try:
            self.take = Take(self._out)
        except InputError as error:
            return False, f"Not started: {error}"
        return True, f"Recording {self.take.folder}." + (reasons and f"\nWarning: {reasons}.")

    def keep(self) -> tuple[bool, str]:
        """End the episode, and say what each topic gave."""
        take, self.take = self.take, None
        return take.keep(self._patience) if take else (False, "No episode is under way.")

    def discard(self) -> tuple[bool, str]:
        """End the episode, and remove it."""
        take, self.take = self.take, None
        if not take:
            return False, "No episode is under way."
        take.discard()
        return True, f"Discarded {take.folder}."


def record(
    rig: Rig, out: Path, namespace: str, typed: Callable[[], Iterable[str]], *, allow_silent: bool
) -> bool:
    """Serve until a signal or `quit`, and keep what is under way. False if writing ever failed.

    `typed` gives the new orders from the keys: start, keep, toggle, discard or quit.
    """
    endings: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: endings.append(number))
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"],
        signal_handler_options=SignalHandlerOptions.NO,
    )
    try:
        recorder = Recorder(rig, out, namespace, allow_silent=allow_silent)
        try:
            return _serve(recorder, typed, endings)
        finally:
            recorder.keep()  # only an error leaves an episode open
            recorder.destroy_node()
    finally:
        rclpy.shutdown()


def _serve(recorder: Recorder, typed: Callable[[], Iterable[str]], endings: list[int]) -> bool:
    failures = []

    def obey(verb: str) -> tuple[bool, str]:
        recorder.catch_up()
        take = recorder.take
        answer = getattr(recorder, ("keep" if take else "start") if verb == "toggle" else verb)()
        if take and take.failure:
            failures.append(take.failure)
        recorder.announce()
        print(answer[1], flush=True)
        return answer

    warned: dict[str, str] | None = None
    quiet_until, due = time.monotonic() + PATIENCE, 0.0
    while not endings:
        recorder.spin(TURN)
        while recorder.requests:
            verb, future = recorder.requests.popleft()
            future.set_result(obey(verb))
        if time.monotonic() < due:
            continue
        due = time.monotonic() + TURN
        for verb in typed():
            if verb == "quit":
                endings.append(0)
                break
            obey(verb)
        if recorder.take and recorder.take.failure:
            obey("keep")
        if recorder.silences() != warned:
            recorder.catch_up()  # it may be this process that stood still
            silent = recorder.silences()
            if silent != warned and (not silent or due > quiet_until):
                news = f"Warning: {'; '.join(silent.values())}." if silent else "All sensors heard."
                print(news, flush=True)
                warned = silent
    if recorder.take:
        obey("keep")
    return not failures


if __name__ == "__main__":  # as a process of a teleoperated stack
    session = Session(Path(sys.argv[sys.argv.index("--params-file") + 1]).parent)
    record(session.rig(), Path(sys.argv[-2]), sys.argv[-1], list, allow_silent=True)
