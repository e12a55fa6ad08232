"""Stands in for the person who teleoperates. It knows where the block is, as a person sees it."""

import math

import numpy as np
from world import OPEN, Truth, joints_for

RATE = 25  # commands a second
GRASP_HEIGHT, TOP = 0.008, 0.13
GRIPPED = 0.033  # the fingers are on the block
PATIENCE = 7.0  # seconds


class Person:
    """One try. Each move follows from what is in sight, never from a timer, so it never waits."""

    def __init__(self, seed: int, truth: Truth) -> None:
        self._rng = rng = np.random.default_rng([seed, 1])
        self._pace = rng.uniform(0.75, 1.05)
        self._curve = rng.uniform(-0.5, 0.5)  # radians off the straight line
        self._aim_error = rng.normal(0, 0.015, 2)
        self._target, self._finger = truth.hand, OPEN
        self._velocity, self._tremor = np.zeros(3), np.zeros(2)

    def command(self, truth: Truth) -> tuple[list[float], float]:
        """The arm's joints and the finger's position to reach in the next 1 / RATE seconds."""
        off = float(np.linalg.norm((truth.block - truth.hand)[:2]))
        if self._finger < OPEN or (truth.hand[2] < GRASP_HEIGHT + 0.014 and off < 0.012):
            self._finger = max(self._finger - OPEN / (0.2 * RATE), 0.0)
        if truth.finger < GRIPPED:
            wanted = np.array([0, 0, min(0.14, 5 * (TOP - self._target[2]))])
        else:
            wanted = self._approach(truth, off)
        self._velocity += 0.5 * (self._pace * wanted - self._velocity)
        self._target = self._target + self._velocity / RATE
        return joints_for(self._target), self._finger

    def _approach(self, truth: Truth, off: float) -> np.ndarray:
        # The aim gets better as the hand comes down beside the block.
        doubt = np.clip((truth.hand[2] - 0.06) / 0.06, 0, 1)
        x, y = truth.block[:2] + doubt * self._aim_error - self._target[:2]
        cos, sin = math.cos(self._curve), math.sin(self._curve)
        across = 3.5 * np.array([cos * x - sin * y, sin * x + cos * y])
        across /= max(1.0, float(np.linalg.norm(across)) / 0.13)
        self._tremor = 0.85 * self._tremor + self._rng.normal(0, 0.007, 2)
        # A funnel: the fingertips stay above the block until they are around it.
        height = np.interp(off, [0.008, 0.022, 0.15], [GRASP_HEIGHT, 0.06, TOP])
        return np.array(
            [*across + self._tremor, np.clip(5 * (height - self._target[2]), -0.1, 0.1)]
        )


def is_done(truth: Truth) -> bool:
    """Whether the block is up, and well beyond the height that counts."""
    return truth.success and truth.hand[2] > TOP - 0.025
