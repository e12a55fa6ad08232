"""Each sensor's state, inferred from its readings alone.

`calibration` measures healthy readings, `thresholds` is what it stores in the bundle, and `monitor`
applies that to live ones. The other files each hold one kind of check, and how it is calibrated.
"""

from mm_perception.health.state import BLANK, FROZEN, INCONSISTENT, INVALID, MISSING, OK, Health

__all__ = ["BLANK", "FROZEN", "INCONSISTENT", "INVALID", "MISSING", "OK", "Health"]
