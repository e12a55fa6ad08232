"""Scales rewards so that a state's value is about 1, whether they come often or only at the end."""

import numpy as np


class RewardScale:
    """Divides by the root mean square of each episode's largest discounted sum of rewards.

    The usual spread over all ticks would make a reward that comes once in an episode far too large.
    """

    def __init__(self, worlds: int, discount: float) -> None:
        self._discount = discount
        self._sums, self._peaks = np.zeros((2, worlds))
        self.ended = (0.0, 0.0)  # the number of past episodes, and the sum of their squared peaks

    def __call__(self, rewards: np.ndarray, over: np.ndarray) -> np.ndarray:
        """One tick's rewards, scaled. `over` marks the worlds whose episodes end with them."""
        self._sums = self._discount * self._sums + rewards
        self._peaks = np.maximum(self._peaks, self._sums**2)
        count, total = self.ended
        power = (total + self._peaks.sum()) / max(count + np.count_nonzero(self._peaks), 1)
        self.ended = count + float(over.sum()), total + float(self._peaks[over].sum())
        self._sums[over] = self._peaks[over] = 0
        return (rewards / (np.sqrt(power) or 1)).astype(np.float32)
