"""What may happen to a rig's optional sensors during an episode."""

from dataclasses import dataclass

import numpy as np

from mm_perception import evidence
from mm_perception.evidence import Subset
from mm_perception.kinds.camera import Camera
from mm_perception.rig import Rig

DROPOUT = 0.5
MOST_MISSING = 4


@dataclass(frozen=True)
class Condition:
    """Which sensors are there, and how they are disturbed."""

    name: str
    sensors: Subset
    dropout: float = 0.0  # the chance that each is missing, drawn anew at every tick
    perturbed: bool = False  # see faults.perturbation
    missing: int = 0  # just so many are missing, drawn anew at every tick
    fault: str = ""  # that one of them has, each in its turn from episode to episode

    @property
    def is_subset(self) -> bool:
        """Whether the sensors that are there are undisturbed, as trust presumes."""
        return not (self.dropout or self.perturbed or self.missing or self.fault)

    def draw(self, rng: np.random.Generator) -> list[str]:
        """The optional sensors of one tick."""
        draws = rng.random(len(self.sensors)).tolist()
        least = sorted(draws)[self.missing] if self.missing else self.dropout
        return [name for name, drawn in zip(self.sensors, draws, strict=True) if drawn >= least]


def conditions(rig: Rig) -> list[Condition]:
    """The sensor subsets, then all sensors under dropout, then all in a changed room."""
    every = rig.optional
    found = [Condition(evidence.name_of(its, every), its) for its in evidence.subsets(every)]
    if every:
        found.append(Condition("dropout", every, dropout=DROPOUT))
    if rig.world and len(every) > evidence.EVERY_SUBSET_UP_TO:
        counts = range(1, min(len(every) - 1, MOST_MISSING) + 1)
        found += [Condition(f"missing-{count}", every, missing=count) for count in counts]
    if cameras(rig):
        found.append(Condition("perturbed", every, perturbed=True))
    return found


def cameras(rig: Rig) -> list[str]:
    """Those that are trained to stand a changed room. A pooled picture is not."""
    return [n for n, its in rig.sensors.items() if isinstance(its, Camera) and not its.pool]
