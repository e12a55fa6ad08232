"""Counting messages and measuring their rate, in memory that does not grow with their number."""

import math

BINS_PER_E = 100  # so intervals within 1% of each other share a bin
BURST = 500_000  # nanoseconds


class Tally:
    """The times of a stream's messages, in nanoseconds and in their stored order."""

    def __init__(self) -> None:
        self.count = 0
        self.first = self.last = 0
        self.lateness = 0  # the most by which a message is older than one before it
        self._bins: dict[int, list[int]] = {}  # how many intervals, and their sum

    def add(self, time: int) -> None:
        """Count one message."""
        self.count += 1
        interval = time - self.last
        if self.count == 1:
            self.first = self.last = time
        elif interval > 0:
            held = self._bins.setdefault(int(BINS_PER_E * math.log(interval)), [0, 0])
            held[0] += 1
            held[1] += interval
            self.last = time
        else:
            self.first, self.lateness = min(self.first, time), max(self.lateness, -interval)

    def include(self, other: "Tally") -> None:
        """Add another episode's count and intervals."""
        self.count += other.count
        for key, (count, total) in other._bins.items():
            held = self._bins.setdefault(key, [0, 0])
            held[0] += count
            held[1] += total

    @property
    def rate(self) -> float | None:
        """Messages a second, from the median interval. A burst, as on /tf, counts as one."""
        bins = [held for _, held in sorted(self._bins.items())]
        mean = sum(total for _, total in bins) / max(self.count, 1)
        bins = [[count, total] for count, total in bins if total / count > min(BURST, mean / 20)]
        left = sum(count for count, _ in bins) / 2
        for count, total in bins:
            left -= count
            if left <= 0:
                return 1e9 * count / total
        return None
