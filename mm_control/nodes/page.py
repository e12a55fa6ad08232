"""What the nodes behind the VR page share: its headset, and the pose topics."""

import math
from pathlib import Path
from typing import Any

from mm_control.access import Access
from mm_control.nodes.served import ServedNode
from mm_control.web import Heard
from mm_perception.drivers.webxr import HANDED_OVER, Frame, Headset, Order
from mm_perception.nodes.pose_topics import PosePublisher, wall_time
from mm_perception.nodes.stack_node import OK, WARN, Report

FILES = Path(__file__).parents[1] / "page"


class PageNode(ServedNode):
    """A subclass says what the page shows, and what comes of its frames and orders."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tracks = self.setting("tracks", True, "Whether the headset's poses are published")
        self._poses = PosePublisher(self) if self._tracks else None
        self._headset, self._frame_at = Headset(), -math.inf
        self.serve(access := Access(**self.session.recall("page")), FILES)
        print(f"Open {access.url} in the headset's browser.", flush=True)

    def view(self) -> dict[str, Any]:
        """What the page shows, with its `mode`."""
        raise NotImplementedError

    def obey(self, order: Order) -> None:
        """Do what a visitor asks."""
        raise NotImplementedError

    def hear_frame(self, frame: Frame | None) -> None:
        """Take a frame of the tracked headset, or None when its page has gone."""

    def take(self, heard: Heard) -> None:
        """A frame, an order, or the end of a visit."""
        visitor, text, arrival = heard
        if text is None:
            if visitor == self._headset.visitor:
                self.hear_frame(None)
        elif isinstance(said := self._headset.hear(visitor, text, arrival), Order):
            self.obey(said)
        elif said and self._poses:
            self._frame_at = arrival
            self.hear_frame(said)
            self._poses.publish(said.poses, wall_time(said.time))

    def shown(self, now: float) -> dict[str, Any]:
        """The view, and whose headset is tracked."""
        headset = self._headset.visitor if now - self._frame_at < HANDED_OVER else None
        return {"tracks": self._tracks, "headset": headset} | self.view()

    def reports(self) -> list[Report]:
        """Who is there, and what was dropped."""
        visitors, dropped = self.server.visitors, self.server.dropped + self._headset.dropped
        level = OK if visitors or not self._tracks else WARN
        values: dict[str, object] = {"visitors": visitors, "dropped": dropped}
        return [Report(self.get_name(), level, f"open pages: {visitors}", values)]
