"""A limit on the rate of network input."""

import math


class Budget:
    """Allows so many things a second, and a second's worth at once."""

    def __init__(self, rate: float) -> None:
        self._rate, self._left, self._at = rate, rate, -math.inf

    def allows(self, now: float) -> bool:
        """Spend one, if one is left."""
        self._left = min(self._left + (now - self._at) * self._rate, self._rate)
        self._at = now
        if self._left < 1:
            return False
        self._left -= 1
        return True
