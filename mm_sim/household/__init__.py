"""A simulated household, to try motion concepts without a headset. All of it is synthetic.

    demonstration = household.perform("wave", performer=3, take=0)
    demonstration, spans = household.stream(["wave", "bow"], performer=3)

`ACTIONS` lists the actions. A performer's number fixes their height, hand, tempo and way of doing
each action; the take fixes where they stand and face, what they hold, and the noise.
"""

from mm_sim.household.actions import ACTIONS, ROOMS
from mm_sim.household.performance import Span, perform, stream

__all__ = ["ACTIONS", "ROOMS", "Span", "perform", "stream"]
