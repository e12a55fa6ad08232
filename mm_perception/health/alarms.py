"""What the checks say of recorded episodes."""

from collections import Counter
from dataclasses import dataclass

from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.health import BLANK, FROZEN, INCONSISTENT
from mm_perception.perception import Perception

ALARMS = (FROZEN, BLANK, INCONSISTENT)


@dataclass(frozen=True)
class Alarms:
    """A missing reading is no alarm."""

    ticks: int
    alarmed: int  # the ticks on which any sensor was flagged
    states: Counter[tuple[str, str]]  # the ticks of each (sensor, state)

    def __str__(self) -> str:
        causes = ", ".join(f"{name} {state} on {n}" for (name, state), n in self.states.items())
        share = f"{self.alarmed / max(self.ticks, 1):.2%} of {self.ticks} ticks"
        return f"{share} ({causes})" if causes else share


def count(bundle: Bundle, episodes: Episodes, most: int | None = None) -> Alarms:
    """Run the episodes, or their first `most` ticks, through the live checks."""
    perception, rows = Perception(bundle, "cpu"), range(len(episodes))[:most]
    alarmed, states = 0, Counter[tuple[str, str]]()
    for row in rows:
        if not episodes.ticks[row]:
            perception.reset()
        now = row / bundle.rig.rate
        for name in bundle.rig.sensors:
            if episodes.present[name][row]:
                perception.take_preprocessed(name, episodes.readings[name][row], now)
            else:
                perception.lose(name, "no reading", now)
        perception.fuse(episodes.sent[row])
        found = [(name, h.state) for name, h in perception.health.items() if h.state in ALARMS]
        states.update(found)
        alarmed += bool(found)
    return Alarms(len(rows), alarmed, states)
