"""`blank` and `inconsistent` for vectors, scans and sounds.

A value that was never seen is no fault, since the robot may be somewhere new. These checks look for
what no working sensor does.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from mm_perception.health import motion
from mm_perception.health.state import BLANK, INCONSISTENT, Verdict
from mm_perception.health.thresholds import Packed, Signal
from mm_perception.kinds.spectra import SILENCE
from mm_perception.rig import Rig

WINDOW = 5  # readings, most of which must be wild; a jump of the scene makes only two so
JITTER_MARGIN, JITTER_SPAN = 3.0, 0.1
BLOCKED = 0.85  # the closeness of an echo from 0.18 m
BLOCKED_MARGIN = 0.3  # of the sweep
LOUDER = np.log(100)  # 20 dB over the loudest that was heard
LOUD_READINGS = 20
ABSURD = 100  # times the largest value that was seen

_EMPTY = {
    "microphone": "it gives exact silence; check that it is not muted",
    "scan": "every beam has the same range, or none; check that it spins and is not covered",
}


def _is_empty(kind: str, readings: np.ndarray) -> np.ndarray:
    if kind == "microphone":
        return (readings.max(-1) < np.log(SILENCE) + 1e-3) | ~readings.any(-1)  # bands; tones
    return (np.ptp(readings, axis=-1) if kind == "scan" else np.abs(readings).max(-1)) == 0


def _level(kind: str, readings: np.ndarray) -> np.ndarray:
    return (readings > BLOCKED).mean(-1) if kind == "scan" else np.median(readings, axis=-1)


class Check:
    """Judges one sensor's readings."""

    def __init__(self, kind: str, limits: Signal) -> None:
        self._kind, self._limits = kind, limits
        self._jitter = limits.most_jitter.unpack() if limits.most_jitter else None
        self._last: deque[np.ndarray] = deque(maxlen=2)
        self._wild: deque[bool] = deque(maxlen=WINDOW)
        self._high = 0

    @property
    def steady(self) -> bool:
        """Whether the last reading followed from those before it."""
        return not (self._wild and self._wild[-1])

    def forget(self) -> None:
        """The next reading need not follow from the last."""
        self._last.clear()

    def __call__(self, reading: np.ndarray) -> Verdict:
        """Judge a preprocessed reading."""
        kind, limits = self._kind, self._limits
        if limits.never_empty and _is_empty(kind, reading):
            return BLANK, _EMPTY.get(kind, "every value is exactly zero; check its driver")
        if limits.most_size and np.abs(reading).max() > limits.most_size:
            return INCONSISTENT, "a value is absurdly large; check its units and its driver"
        if self._last and reading.tobytes() == self._last[-1].tobytes():
            self._wild.append(False)
        elif self._jitter is not None:
            if len(self._last) == 2:
                bend = np.abs(reading - 2 * self._last[1] + self._last[0])
                judged = max(int(np.count_nonzero(np.isfinite(self._jitter))), 1)
                self._wild.append(2 * int(np.count_nonzero(bend > self._jitter)) >= judged)
            self._last.append(reading)
        if sum(self._wild) > WINDOW // 2:
            return INCONSISTENT, "its values leap about; check its cable and its driver"
        if limits.most_level is not None:
            self._high = self._high + 1 if _level(kind, reading) > limits.most_level else 0
            if kind == "scan" and self._high:
                return INCONSISTENT, "much of its sweep is blocked at close range; is it covered?"
            if self._high >= LOUD_READINGS:
                return INCONSISTENT, "it is far louder than ever before; check its cable and gain"
        return None


def calibrate(rig: Rig, name: str, pieces: Sequence[np.ndarray]) -> Signal:
    """Limits from stretches of consecutive readings, each [ticks, values]."""
    kind, readings = rig.sensors[name].kind, np.concatenate(pieces)
    never_empty = bool(_is_empty(kind, readings).mean() < 0.01)
    level = float(_level(kind, readings).max())
    if kind == "microphone":
        return Signal(never_empty=never_empty or not rig.world, most_level=level + LOUDER)
    low, high = readings.min(0), readings.max(0)
    spans = high - low
    if kind == "scan":
        never_empty &= len(spans) > 1
    elif kind != "imu":  # which always feels gravity
        # All zeros may be a pose like any other, or a standstill.
        far = (np.maximum(low, -high) > spans / 2).any()
        never_empty &= bool(far) and len(spans) > 1 and not motion.gives_speeds(rig, name)
    bends = [np.zeros((1, len(spans)))]
    for piece in pieces:
        new = piece[np.r_[True, np.diff(piece, axis=0).any(1)]]  # without a slow sensor's repeats
        bends.append(np.abs(np.diff(new, 2, axis=0)))
    jitter = JITTER_MARGIN * np.quantile(
        np.concatenate(bends), 0.95 if kind == "scan" else 0.995, 0
    )
    jitter = np.where(spans > 0, np.maximum(jitter, JITTER_SPAN * spans), np.inf)
    return Signal(
        never_empty=never_empty,
        most_size=float(ABSURD * max(np.abs(readings).max(), 1)),
        most_jitter=Packed.of(jitter),
        most_level=level + BLOCKED_MARGIN if kind == "scan" else None,
    )
