"""What the nodes behind the VR page share: its server, its headset, and the pose topics."""

import json
import math
import time
from pathlib import Path
from typing import Any

from mm_control.access import Access
from mm_control.web import Server
from mm_perception.drivers.webxr import HANDED_OVER, Frame, Headset, Order
from mm_perception.nodes.pose_topics import PosePublisher, wall_time
from mm_perception.nodes.stack_node import OK, WARN, Report, StackNode

FILES = Path(__file__).parents[1] / "page"
VIEW_EVERY = 0.1  # seconds
ANSWER_PATIENCE, NOTICE_LASTS = 8.0, 10.0  # seconds
MAX_ASKED = 4  # unanswered requests to one service


class PageNode(StackNode):
    """A subclass says what the page shows, and what comes of its frames and orders."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tracks = self.setting("tracks", True, "Whether the headset's poses are published")
        self._poses = PosePublisher(self) if self._tracks else None
        self._headset, self._frame_at, self._view_due = Headset(), -math.inf, 0.0
        self._asked: list[tuple[Any, Any, float]] = []  # service, answer, deadline
        self._notice, self._notice_at = "", 0.0
        access = Access(**self.session.recall("page"))
        self.server = Server(access, FILES, self.create_guard_condition(self.take_messages).trigger)
        print(f"Open {access.url} in the headset's browser.", flush=True)

    def view(self) -> dict[str, Any]:
        """What the page shows, with its `mode`."""
        raise NotImplementedError

    def obey(self, order: Order) -> None:
        """Do what a visitor asks."""
        raise NotImplementedError

    def hear_frame(self, frame: Frame | None) -> None:
        """Take a frame of the tracked headset, or None when its page has gone."""

    def notify(self, text: str) -> None:
        """Show a line on the page for a while."""
        self._notice, self._notice_at = text, time.monotonic()

    def ask(self, service: Any, **fields: Any) -> None:
        """Call a service, and show its answer's `message`."""
        if sum(asked[0] is service for asked in self._asked) >= MAX_ASKED:
            self.server.dropped += 1
        elif not service.service_is_ready():
            self.notify(f"Nothing serves {service.srv_name} at present. Try again.")
        else:
            answer = service.call_async(service.srv_type.Request(**fields))
            self._asked.append((service, answer, time.monotonic() + ANSWER_PATIENCE))

    def take_messages(self) -> None:
        """Act on all that the server has heard."""
        for _ in range(len(self.server.heard)):
            visitor, text, arrival = self.server.heard.popleft()
            if text is None:
                if visitor == self._headset.visitor:
                    self.hear_frame(None)
            elif isinstance(said := self._headset.hear(visitor, text, arrival), Order):
                self.obey(said)
            elif said and self._poses:
                self._frame_at = arrival
                self.hear_frame(said)
                self._poses.publish(said.poses, wall_time(said.time))

    def poll(self, now: float) -> float:
        """Bring the page up to date."""
        if now >= self._view_due:
            self._view_due = now + VIEW_EVERY
            self._take_answers(now)
            common = {
                "notice": self._notice if now - self._notice_at < NOTICE_LASTS else "",
                "tracks": self._tracks,
                "headset": self._headset.visitor if now - self._frame_at < HANDED_OVER else None,
                "second": int(now),  # so the page can tell a quiet stack from a dead one
            }
            self.server.show("view", json.dumps(common | self.view()))
        return self._view_due

    def _take_answers(self, now: float) -> None:
        for asked in list(self._asked):
            service, answer, deadline = asked
            if answer.done():
                self.notify(answer.result().message)
            elif now > deadline:
                service.remove_pending_request(answer)
                self.notify(f"{service.srv_name} did not answer. Try again.")
            else:
                continue
            self._asked.remove(asked)

    def reports(self) -> list[Report]:
        """Who is there, and what was dropped."""
        visitors, dropped = self.server.visitors, self.server.dropped + self._headset.dropped
        level = OK if visitors or not self._tracks else WARN
        values: dict[str, object] = {"visitors": visitors, "dropped": dropped}
        return [Report(self.get_name(), level, f"open pages: {visitors}", values)]

    def finish(self) -> None:
        """Close the server."""
        self.server.close()
