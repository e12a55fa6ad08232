"""What the nodes behind a web page share: its server, its notices, and calling services for it."""

import json
import time
from pathlib import Path
from typing import Any

from mm_control.access import Access
from mm_control.web import Heard, Server
from mm_perception.nodes.stack_node import StackNode

VIEW_EVERY = 0.1  # seconds
ANSWER_PATIENCE, NOTICE_LASTS = 8.0, 10.0  # seconds
MAX_ASKED = 4  # unanswered requests to one service


class ServedNode(StackNode):
    """A subclass calls `serve`, says what the page shows, and takes its visitors' messages."""

    def serve(self, access: Access, folder: Path) -> None:
        """Start the server."""
        self._asked: list[tuple[Any, Any, float]] = []  # service, answer, deadline
        self._notice, self._notice_at, self._view_due = "", 0.0, 0.0
        self.server = Server(
            access, folder, self.create_guard_condition(self.take_messages).trigger
        )

    def shown(self, now: float) -> dict[str, Any]:
        """What the page shows."""
        raise NotImplementedError

    def take(self, heard: Heard) -> None:
        """Act on a visitor's message."""
        raise NotImplementedError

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
            self.take(self.server.heard.popleft())

    def poll(self, now: float) -> float:
        """Bring the page up to date."""
        if now >= self._view_due:
            self._view_due = now + VIEW_EVERY
            self._take_answers(now)
            common = {
                "notice": self._notice if now - self._notice_at < NOTICE_LASTS else "",
                "second": int(now),  # so the page can tell a quiet stack from a dead one
            }
            self.server.show("view", json.dumps(common | self.shown(now)))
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

    def finish(self) -> None:
        """Close the server."""
        self.server.close()
