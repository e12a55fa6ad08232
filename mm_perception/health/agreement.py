"""`inconsistent` for a camera whose pictures look healthy but tell another story: late, or replayed.

Two things are measured. A camera is *strange* if its encoder's features are unlike those that it
gave at this pose of the robot (a Mahalanobis distance). Two cameras are *apart* if the latents that
each gives alone differ. Something new in the scene makes every camera strange, so one is blamed
only beside another that is at ease, and none is judged at a pose that is new.
"""

import math
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from mm_perception.health.thresholds import Agreement, Features, Packed
from mm_perception.networks import Networks

POSE_COMPONENTS, FEATURE_COMPONENTS = 5, 32
MAX_FEATURES = 1024  # more would not fit the manifest
POSES = 128
STRANGE_MARGIN, APART_MARGIN = 1.4, 1.4
AT_EASE = 0.5  # of the limit on strangeness
PERSISTS = 3  # ticks on which cameras must be apart
CLEARED_AFTER = 0.25  # seconds without cause


def latents_alone(
    networks: Networks,
    cameras: Iterable[str],
    required: tuple[str, ...],
    features: Mapping[str, np.ndarray],
) -> np.ndarray:
    """[batch, cameras, latent]: what each camera gives with only the required sensors beside it."""
    alone = ({name: features[name] for name in (camera, *required)} for camera in cameras)
    return np.stack([networks.fuse(its)[0] for its in alone], axis=1)


class Check:
    """Judges the cameras against each other. `blamed` has a reason for each that must stay out."""

    def __init__(self, limits: Agreement) -> None:
        self.names = list(limits.features)
        self._limits = limits
        self._projection, self._poses = limits.projection.unpack(), limits.poses.unpack()
        self._gaussians = {
            name: (its.whitening.unpack(), its.mean.unpack(), its.most_strange)
            for name, its in limits.features.items()
        }
        self._scale, self._most_apart = limits.latent_scale.unpack(), limits.most_apart.unpack()
        self.blamed: dict[str, str] = {}
        self._disputed: set[str] = set()
        self._last_cause: dict[str, float] = {}
        self._apart_for = 0

    @property
    def in_dispute(self) -> bool:
        """Whether cameras disagree and nothing tells which is wrong."""
        return not self._disputed.isdisjoint(self.blamed)

    def __call__(
        self,
        positions: np.ndarray,
        features: Mapping[str, np.ndarray],
        latents: np.ndarray,
        now: float,
    ) -> None:
        """One tick, on the cameras that passed their own checks and the latent of each alone."""
        pose = np.r_[1, positions] @ self._projection
        causes: dict[str, str] = {}
        if np.linalg.norm(self._poses - pose, axis=1).min() <= self._limits.pose_reach:
            causes = self._causes(self.strangeness(pose, features), latents)
        self.blamed |= causes
        self._last_cause |= dict.fromkeys(causes, now)
        for name in [n for n in self.blamed if now - self._last_cause[n] > CLEARED_AFTER]:
            del self.blamed[name]
            self._disputed.discard(name)

    def strangeness(self, pose: np.ndarray, features: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Each camera's, as a share of its limit."""
        terms, found = _terms(pose[None]), {}
        for name, feature in features.items():
            whitening, mean, most = self._gaussians[name]
            found[name] = float(np.linalg.norm(feature @ whitening - terms @ mean)) / most
        return found

    def _causes(self, strange: Mapping[str, float], latents: np.ndarray) -> dict[str, str]:
        names = list(strange)
        at_ease = [name for name in names if strange[name] < AT_EASE and name not in self.blamed]
        causes = {
            name: "what it shows does not fit the robot's pose; is it late, or partly covered?"
            for name in names
            if strange[name] > (AT_EASE if name in self.blamed else 1)
            and (at_ease or name in self.blamed)
            and name not in self._disputed
        }
        kept = [place for place, name in enumerate(names) if name not in causes]
        rows = [self.names.index(names[place]) for place in kept]
        apart = _distances(latents[kept] / self._scale) > self._most_apart[np.ix_(rows, rows)]
        self._apart_for = self._apart_for + 1 if apart.any() else 0
        if self._apart_for < PERSISTS:
            return causes
        names, quarrels = [names[place] for place in kept], apart.sum(1)
        odd = [name for name, n in zip(names, quarrels, strict=True) if n == len(names) - 1]
        if len(odd) == len(names):  # no majority, so only their own pasts can tell
            calmest = min(strange[name] for name in names)
            odd = [n for n in names if calmest < AT_EASE and strange[n] > max(2 * calmest, AT_EASE)]
        elif not odd and not quarrels.all():
            return causes  # one of them agrees with both sides
        if odd:
            self._disputed.clear()
            return causes | dict.fromkeys(odd, "it disagrees with the other cameras")
        self._disputed.update(names)
        reason = f"{' and '.join(names)} disagree, and nothing tells which is wrong"
        return causes | dict.fromkeys(names, reason)


_pairs = cache(np.triu_indices)


def _terms(poses: np.ndarray) -> np.ndarray:
    """1, each component, and each product of two."""
    padded = np.column_stack([np.ones(len(poses)), poses])
    first, second = _pairs(padded.shape[1])
    return padded[:, first] * padded[:, second]


def _distances(latents: np.ndarray) -> np.ndarray:
    """[..., sensors, sensors] from [..., sensors, latent]."""
    return np.linalg.norm(latents[..., None, :] - latents[..., None, :, :], axis=-1)


def _whitening(centred: np.ndarray, count: int, floor: float) -> np.ndarray:
    """[values, components]. A component's variance is at least `floor` of the mean one."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    return axes / np.sqrt(variances + floor * variances.mean() + 1e-6)


def _gaussian(terms: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ridge = 1e-3 * len(terms) * np.diag(np.r_[1e-6, np.ones(terms.shape[1] - 1)])
    weights = np.linalg.solve(terms.T @ terms + ridge, terms.T @ features)
    whitening = _whitening(features - terms @ weights, FEATURE_COMPONENTS, 0.02)
    return whitening, weights @ whitening


def calibrate(
    positions: np.ndarray,
    features: Mapping[str, np.ndarray],
    latents: np.ndarray,
    folds: np.ndarray,
) -> Agreement:
    """Limits from ticks with every camera. `latents` is [ticks, cameras, latent]."""
    projection = np.zeros((1, 0))
    if positions.shape[1]:
        deviation = positions.std(0)
        deviation = np.maximum(deviation, 0.1 * deviation.max() + 1e-9)
        centred = (positions - positions.mean(0)) / deviation
        axes = _whitening(centred, POSE_COMPONENTS, 0.05) / deviation[:, None]
        projection = np.vstack([-positions.mean(0) @ axes, axes])
    poses = np.column_stack([np.ones(len(positions)), positions]) @ projection
    # A random sample, so that a pose that the recordings touched only once counts as new.
    kept = poses[:: math.ceil(len(poses) / POSES)]
    gaps = np.linalg.norm(poses[:, None] - kept, axis=2).min(1)
    reach = float(np.quantile(gaps, 0.98)) + 1e-6
    terms, gaussians = _terms(poses), {}
    for name, values in features.items():
        strange = np.zeros(len(values))
        for fold in np.unique(folds):
            out = folds == fold
            whitening, mean = _gaussian(terms[~out], values[~out])
            strange[out] = np.linalg.norm(values[out] @ whitening - terms[out] @ mean, axis=1)
        whitening, mean = _gaussian(terms, values)
        gaussians[name] = Features(
            whitening=Packed.of(whitening, "<f2"),
            mean=Packed.of(mean),
            most_strange=STRANGE_MARGIN * np.quantile(strange[gaps <= reach], 0.999) + 1,
        )
    scale = latents.std((0, 1))
    scale += 0.1 * scale.mean() + 1e-6
    apart = np.array([_distances(tick / scale) for tick in latents[gaps <= reach]])
    return Agreement(
        projection=Packed.of(projection),
        poses=Packed.of(kept),
        pose_reach=reach,
        features=gaussians,
        latent_scale=Packed.of(scale),
        most_apart=Packed.of(APART_MARGIN * np.quantile(apart, 0.999, axis=0) + 1),
    )
