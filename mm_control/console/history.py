"""The console's timeline: how each sensor's state and the guard's have changed, and episodes."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

SPAN = 60.0  # seconds
MOST_CHANGES = 300  # of one lane


class History:
    """Is told the stack's status now and then."""

    def __init__(self) -> None:
        self._lanes = defaultdict[str, deque[tuple[float, str]]](lambda: deque(maxlen=MOST_CHANGES))
        self._ends = deque[tuple[float, bool]](maxlen=MOST_CHANGES)
        self._tally: tuple[int, int] | None = None

    def note(self, status: Mapping[str, Any], now: float) -> None:
        """Keep what has changed. What is not reported any more is `silent`."""
        states = dict.fromkeys(self._lanes, "silent") | status["sensors"]
        for name, state in (states | {"": status["guard"] or "silent"}).items():
            lane = self._lanes[name]
            if not lane or lane[-1][1] != state:
                lane.append((now, state))
            while len(lane) > 1 and lane[1][0] < now - SPAN:
                lane.popleft()
        if status["episodes"] is not None:
            episodes, successes = self._tally or (status["episodes"], status["successes"])
            ended = range(min(status["episodes"] - episodes, MOST_CHANGES))
            self._ends.extend((now, at < status["successes"] - successes) for at in ended)
            self._tally = status["episodes"], status["successes"]

    def view(self, now: float) -> dict[str, Any]:
        """Each lane's changes (the guard's has no name), and the episodes' ends, by their age."""
        return {
            "span": SPAN,
            "lanes": {
                name: [(round(now - at, 2), state) for at, state in lane]
                for name, lane in self._lanes.items()
            },
            "ends": [(round(now - at, 2), won) for at, won in self._ends if now - at < SPAN],
        }
