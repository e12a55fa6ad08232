"""Motion concepts: teach a motion by showing it once, and have it recognised from then on."""

from mm_perception.motion.demonstration import TRACKERS, Demonstration
from mm_perception.motion.library import Library
from mm_perception.motion.recogniser import Result

__all__ = ["TRACKERS", "Demonstration", "Library", "Result"]
