"""A bundle's thresholds, applied to readings as they come."""

import numpy as np

from mm_perception.health import agreement, motion, pictures, signals, stillness
from mm_perception.health.state import Verdict
from mm_perception.health.thresholds import Stillness, Thresholds
from mm_perception.rig import Rig


class Monitor:
    """Every check of every sensor, and the motion that they share."""

    def __init__(self, rig: Rig, thresholds: Thresholds) -> None:
        self.motion = motion.Motion(rig, thresholds.range)

        def frozen(name: str, limits: Stillness, *, by_sight: bool = False) -> stillness.Check:
            own = motion.senses_itself(rig, name) or not self.motion.witnesses(name)
            cause = "the robot was told to move" if own else "the robot moved"
            return stillness.Check(limits, stillness.Run(self.motion), cause, by_sight=by_sight)

        self._repeats = {
            name: frozen(name, its, by_sight=bool(rig.world) and name in thresholds.pictures)
            for name, its in thresholds.repeats.items()
        }
        self._stills = {n: frozen(n, its) for n, its in thresholds.stills.items()}
        self._pictures = {
            name: pictures.Check(its, rig.sensors[name].shape)
            for name, its in thresholds.pictures.items()
        }
        self._signals = {
            name: signals.Check(rig.sensors[name].kind, its)
            for name, its in thresholds.signals.items()
        }
        self.agreement = agreement.Check(thresholds.agreement) if thresholds.agreement else None

    @property
    def blamed(self) -> dict[str, str]:
        """The sensors that the others speak against, and why."""
        return self.agreement.blamed if self.agreement else {}

    def judge(self, name: str, ready: np.ndarray, now: float) -> Verdict:
        """What a sensor's own checks find in its new, preprocessed reading."""
        if name not in self._repeats:
            return None
        repeated = self._repeats[name](ready, 0, now)
        if name in self._pictures:
            picture = pictures.Glance.of(ready)
            spoiled = self._pictures[name](picture)
            if spoiled:  # its noise or its cover must not pass for motion
                return spoiled
            still = self._stills[name](*picture.still(), now)
            return repeated or still
        verdict = self._signals[name](ready) or repeated
        if verdict:
            self.motion.read(name, None)
        elif self._signals[name].steady:
            self.motion.read(name, ready)
        return verdict

    def lose(self, name: str) -> None:
        """Note a gap in a sensor's readings."""
        self.motion.read(name, None)
        if name in self._signals:
            self._signals[name].forget()

    def forget(self) -> None:
        """The scene and the commands may jump now. What was found so far stands."""
        for check in (*self._repeats.values(), *self._stills.values()):
            check.run.forget()
        for signal in self._signals.values():
            signal.forget()
