"""A few seconds of the live graph, looking like a recording, for `mm init`."""

import time
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from mm_control.nodes.client import Client
from mm_perception.actions import MESSAGES
from mm_perception.data.recording import Message, Recording, Stream
from mm_perception.errors import InputError
from mm_perception.kinds import KINDS
from mm_perception.nodes.following import REFRESH_EVERY, Follower

SECONDS = 5.0
PICTURES_KEPT = 3  # of a topic; the rest are only counted


class Glimpse(Recording):
    """The topics of sensors and commands. One that is only subscribed to has no messages."""

    def __init__(self) -> None:
        self.episodes, self.problems = 1, []
        self._heard: dict[str, list[Message]] = {}
        self._types: dict[str, str] = {}
        known = {*MESSAGES.values(), *(name for kind in KINDS.values() for name in kind.TYPES)}
        self._began, followers = time.monotonic(), []
        with Client(simulated=False) as client:
            while time.monotonic() < self._began + SECONDS:
                for topic, (kind, *_) in client.node.get_topic_names_and_types():
                    if kind in known and topic not in self._types:
                        self._types[topic], self._heard[topic] = kind, []
                        followers.append(
                            Follower(client.node, topic, partial(self._hear, topic), depth=5)
                        )
                for follower in followers:
                    follower.refresh()
                client.wait(REFRESH_EVERY)
        if not self._types:
            raise InputError(
                "No sensor or command topic is to be seen. Start the robot's drivers and check "
                "ROS_DOMAIN_ID, or give the path of a recording."
            )

    def _hear(self, topic: str, message: Any) -> None:
        heard = self._heard[topic]
        dropped = "Image" in self._types[topic] and len(heard) >= PICTURES_KEPT
        heard.append(Message(time.monotonic() - self._began, topic, None if dropped else message))

    def streams(self) -> dict[str, Stream]:
        """What was heard of each topic."""
        streams = {}
        for topic, heard in sorted(self._heard.items()):
            gaps = np.diff([message.time for message in heard])
            rate = 1 / max(float(np.median(gaps)), 1e-6) if gaps.size else None
            streams[topic] = Stream(self._types[topic], len(heard), rate, readable=True)
        return streams

    def messages(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        """The messages that were kept."""
        kept = (message for topic in topics for message in self._heard[topic] if message.content)
        return iter(sorted(kept, key=lambda message: message.time))
