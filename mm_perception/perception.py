"""Readings in, latent out. The perception node and `Agent` both run this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mm_perception import batches
from mm_perception.bundle import Bundle, decoder
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.health import INCONSISTENT, INVALID, OK, Health
from mm_perception.health.agreement import latents_alone
from mm_perception.health.monitor import Monitor
from mm_perception.networks import BATCH, Networks
from mm_perception.runtime import Graph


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

    Without `checks`, or without thresholds in the bundle, a sensor can only be missing or invalid.
    """

    def __init__(self, bundle: Bundle, provider: str = "auto", checks: bool = True) -> None:
        self.rig = bundle.rig
        self._required = self.rig.required
        self._evidence, self._graphs = bundle.evidence, bundle.graphs
        self._thresholds = bundle.health if checks else None
        self._networks = Networks(bundle, provider)
        self.provider = self._networks.provider
        self._trusted: dict[tuple[str, ...], bool] = {}
        self.reset()

    @classmethod
    def load(cls, bundle: str | Path, provider: str = "auto") -> Self:
        """The perception of a bundle's folder, or of a shipped bundle."""
        return cls(Bundle.load(bundle), provider)

    def reset(self) -> None:
        """Start afresh: no readings, no memory, and every sensor presumed healthy."""
        self.health = {name: Health() for name in self.rig.sensors}
        self.health |= {name: Health(probation=0) for name in self.rig.teammates}
        self._monitor = Monitor(self.rig, self._thresholds) if self._thresholds else None
        self._features: dict[str, np.ndarray] = {}  # of the readings that passed their own checks
        self._now = 0.0
        self.forget()

    def forget(self) -> None:
        """Clear the memory, as at a new episode or on arming. A spoiled sensor stays out."""
        self._carry: np.ndarray | None = None
        if self._monitor:
            self._monitor.forget()

    def take(self, name: str, reading: Any, now: float) -> None:
        """Check and encode a sensor's new reading."""
        try:
            ready = self.rig.sensors[name].preprocess(reading)
        except InvalidReadingError as error:
            self.reject(name, str(error), now)
        else:
            self.take_preprocessed(name, ready, now)

    def take_preprocessed(self, name: str, ready: np.ndarray, now: float) -> None:
        """The same, for a reading as `Episodes` keeps it."""
        monitor, self._now = self._monitor, now
        if monitor and (verdict := monitor.judge(name, ready, now)):
            self.health[name].bad(now, *verdict)
            self._features.pop(name, None)
            return
        if monitor and name in monitor.blamed:
            self.health[name].bad(now, INCONSISTENT, monitor.blamed[name])
        else:
            self.health[name].good(now)
        self._features[name] = self._networks.encode(name, ready[None])

    def reject(self, name: str, reason: str, now: float) -> None:
        """Leave out a sensor whose new reading is unusable."""
        self.health[name].bad(now, INVALID, reason)
        self._drop(name)

    def lose(self, name: str, reason: str, now: float) -> None:
        """Leave out a sensor that has no fresh reading."""
        self.health[name].absent(now, reason)
        self._drop(name)

    def fuse(self, sent: np.ndarray) -> Percept:
        """One tick. `sent` is the command that the robot was really given after the last one."""
        disputed = False
        if self._monitor:
            self._monitor.motion.tick(sent)
            disputed = self._compare(self._monitor)
        features = {
            name: self._features[name]
            for name in self.rig.sensors
            if name in self._features and self.health[name].state == OK
        }
        used = tuple(features)
        if any(name not in used for name in self._required):
            self._carry = None
            return Percept(None, used, trusted=False)
        latents, self._carry = self._networks.fuse(features, self._carry, sent)
        if used not in self._trusted:
            self._trusted[used] = self._evidence.trusts(used, self.rig)
        return Percept(latents[0], used, self._trusted[used] and not disputed)

    def encode(self, readings: Mapping[str, Any]) -> np.ndarray:
        """The latents [samples, latent] of batches of raw readings, from any subset of sensors.

        Samples are independent: there is no memory and no health, so a bad one is an error. A
        boolean `NAME_present` marks gaps in NAME.
        """
        given, latents = batches.checked(readings, self.rig), []
        for start in range(0, max(len(mask) for _, mask in given.values()), BATCH):
            features, present = {}, {}
            for name, (batch, mask) in given.items():
                present[name] = mask[start : start + BATCH]
                try:
                    ready = batches.preprocessed(
                        self.rig.sensors[name], batch, present[name], start
                    )
                except InvalidReadingError as error:
                    raise InputError(
                        f"The batch of {name!r} is invalid: {error}. Its first axis is the sample."
                    ) from None
                features[name] = self._networks.encode(name, ready)
            latents.append(self._networks.fuse(features, present=present)[0])
        return np.concatenate(latents)

    def generate(self, readings: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Batches of readings for every sensor that is not among these, as the fusion imagines.

        Each is the most likely one and not a sample, so it is smoother than a real reading.
        It is as large as the encoder sees it: a series is rows x values, and sound is from -1 to 1.
        """
        if not any(decoder(name) in self._graphs for name in self.rig.sensors):
            raise InputError(
                "This bundle's fusion is not generative. Train with fusion.method=muse, and a "
                "fusion.weight above 0."
            )
        latents, made = self.encode(readings), {}
        for name, sensor in self.rig.sensors.items():
            if name not in readings and decoder(name) in self._graphs:
                ready = Graph(self._graphs[decoder(name)])({"latent": latents})[0]
                made[name] = np.stack([sensor.restore(its) for its in ready])
        return made

    def _drop(self, name: str) -> None:
        self._features.pop(name, None)
        if self._monitor:
            self._monitor.lose(name)

    def _compare(self, monitor: Monitor) -> bool:
        """Judge the cameras against each other. True if nothing tells which of them is wrong."""
        agreement, features = monitor.agreement, self._features
        if not agreement:
            return False
        cameras = {name: features[name] for name in agreement.names if name in features}
        if cameras and all(name in features for name in self._required):
            agreement(
                monitor.motion.place()[monitor.motion.posed],
                cameras,
                lambda names: latents_alone(self._networks, names, self._required, features)[0],
                self._now,
            )
        for name, reason in agreement.blamed.items():
            if self.health[name].state == OK:
                self.health[name].bad(self._now, INCONSISTENT, reason)
        return agreement.in_dispute
