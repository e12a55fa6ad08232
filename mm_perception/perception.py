"""Readings in, latent out. The perception node and `Agent` both run this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mm_perception.bundle import Bundle, encoder
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.health import INVALID, OK, Health
from mm_perception.runtime import Graph

ENCODE_BATCH = 256


@dataclass(frozen=True)
class Percept:
    """What one tick perceived."""

    latent: np.ndarray | None  # None when a required sensor is lost
    used: tuple[str, ...]
    trusted: bool


class Perception:
    """Preprocesses, checks and encodes readings as they come, and fuses the healthy ones.

    Before each `fuse`, tell it of every sensor that has a new reading (`take`, or `reject` if that
    could not be decoded) or has none that still serves (`lose`). The others keep their last one.
    """

    def __init__(self, bundle: Bundle, provider: str = "auto") -> None:
        self.rig = bundle.rig
        self._evidence = bundle.evidence
        self._fusion = Graph(bundle.graphs["fusion"], provider)
        self.provider = self._fusion.provider
        self._encoders = {
            name: Graph(bundle.graphs[encoder(name)], provider) for name in self.rig.sensors
        }
        self._blanks = {
            name: np.zeros((1, *shape), np.float32) for name, shape in self._fusion.shapes.items()
        }
        self._trusted: dict[tuple[str, ...], bool] = {}
        self.reset()
        self._warm_up()

    @classmethod
    def load(cls, bundle: str | Path, provider: str = "auto") -> Self:
        """The perception of a bundle's folder, or of a shipped bundle."""
        return cls(Bundle.load(bundle), provider)

    def reset(self) -> None:
        """Start afresh: no readings, no memory, and every sensor presumed healthy."""
        self.health = {name: Health() for name in self.rig.sensors}
        self._features: dict[str, np.ndarray] = {}
        self.forget()

    def forget(self) -> None:
        """Clear the memory, as at a new episode or on arming."""
        self._carry = self._blanks.get("carry")

    def take(self, name: str, reading: Any, now: float) -> None:
        """Check and encode a sensor's new reading."""
        try:
            ready = self.rig.sensors[name].preprocess(reading)
        except InvalidReadingError as error:
            self.reject(name, str(error), now)
            return
        self.health[name].good(now)
        if self.health[name].state == OK:
            self._features[name] = self._encoders[name]({"reading": ready[None]})[0]

    def reject(self, name: str, reason: str, now: float) -> None:
        """Leave out a sensor whose new reading is unusable."""
        self.health[name].bad(now, INVALID, reason)
        self._features.pop(name, None)

    def lose(self, name: str, reason: str, now: float) -> None:
        """Leave out a sensor that has no fresh reading."""
        self.health[name].absent(now, reason)
        self._features.pop(name, None)

    def fuse(self, sent: np.ndarray) -> Percept:
        """One tick. `sent` is the command that the robot was really given after the last one."""
        used = tuple(name for name in self.rig.sensors if name in self._features)
        if any(name not in used for name in self.rig.required):
            self.forget()
            return Percept(None, used, trusted=False)
        inputs = self._inputs(self._features, 1)
        if self._carry is not None:
            inputs |= {"carry": self._carry, "sent": sent[None].astype(np.float32)}
        latent, *carry = self._fusion(inputs)
        if carry and np.isfinite(carry[0]).all():
            self._carry = carry[0]
        else:
            self.forget()
        if used not in self._trusted:
            self._trusted[used] = self._evidence.trusts(used, self.rig)
        return Percept(latent[0], used, self._trusted[used])

    def encode(self, readings: Mapping[str, Any]) -> np.ndarray:
        """The latents [samples, latent] of batches of raw readings, from any subset of sensors.

        Samples are independent: there is no memory and no health, so a bad one is an error.
        """
        self.rig.check_sensors(readings)
        if lacking := [name for name in self.rig.required if name not in readings]:
            raise InputError(f"This rig requires {', '.join(lacking)}. Add those readings.")
        counts = {name: len(batch) for name, batch in readings.items()}
        if len(set(counts.values())) != 1 or 0 in counts.values():
            raise InputError(f"Give each sensor the same number of samples, 1 or more: {counts}.")
        latents = []
        for start in range(0, max(counts.values()), ENCODE_BATCH):
            features = {}
            for name, batch in readings.items():
                samples = batch[start : start + ENCODE_BATCH]
                try:
                    ready = np.stack([self.rig.sensors[name].preprocess(x) for x in samples])
                except InvalidReadingError as error:
                    raise InputError(f"A sample of {name!r} is invalid: {error}.") from None
                features[name] = self._encoders[name]({"reading": ready})[0]
            latents.append(self._fusion(self._inputs(features, len(samples)))[0])
        return np.concatenate(latents)

    def _inputs(self, features: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        # A graph must be fed every input. The mask keeps the blanks out of the result.
        inputs = {name: blank.repeat(count, 0) for name, blank in self._blanks.items()}
        inputs |= {f"feature-{name}": feature for name, feature in features.items()}
        inputs["mask"][:] = [name in features for name in self.rig.sensors]
        return inputs

    def _warm_up(self) -> None:
        # A graph's first run is slow. Every subset uses these same graphs and shapes.
        for name, sensor in self.rig.sensors.items():
            self._encoders[name]({"reading": np.zeros((1, *sensor.shape), sensor.DTYPE)})
        self._fusion(self._blanks)
