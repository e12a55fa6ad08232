"""`inconsistent` for a camera whose pictures look healthy but tell another story, as if late.

Two things are measured. A camera is *strange* if its encoder's features are unlike those that it
gave at this pose of the robot, or point to another pose. Two cameras are *apart* if the latents
that each gives alone differ. Both are Mahalanobis distances. Something new in the scene makes every
camera strange, so one is blamed only beside another that is at ease, and none is judged at a pose
that is new.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from mm_perception.health.thresholds import Agreement, Features, Packed
from mm_perception.networks import Networks

POSE_COMPONENTS, FEATURE_COMPONENTS = 5, 32
MAX_FEATURES = 1024  # more would not fit the manifest
POSES = 128
AT_EASE, RETURN = 0.5, 0.7  # of the limit on strangeness
COMPARED_EVERY = 4  # ticks, while the cameras agree: it costs a run of the fusion
PERSISTS = 3  # ticks on which cameras must be apart
CLEARED_AFTER = 0.25  # seconds without cause


def latents_alone(
    networks: Networks,
    cameras: Sequence[str],
    required: tuple[str, ...],
    features: Mapping[str, np.ndarray],
) -> np.ndarray:
    """[batch, cameras, latent]: what each camera gives with only the required sensors beside it."""
    count, batch = len(cameras), len(features[cameras[0]])
    present = dict(zip(cameras, np.tile(np.eye(count, dtype=bool), batch), strict=True))
    present |= dict.fromkeys(required, np.ones(batch * count, bool))
    repeated = {name: features[name].repeat(count, 0) for name in present}
    return networks.fuse(repeated, present=present)[0].reshape(batch, count, -1)


class Check:
    """Judges the cameras against each other. `blamed` has a reason for each that must stay out."""

    def __init__(self, limits: Agreement) -> None:
        self.names = list(limits.features)
        self._limits = limits
        self._projection, self._poses = limits.projection.unpack(), limits.poses.unpack()
        self._gaussians = {name: _joined(its) for name, its in limits.features.items()}
        self._whitening, self._most_apart = limits.whitening.unpack(), limits.most_apart.unpack()
        self.blamed: dict[str, str] = {}
        self._disputed: set[str] = set()
        self._last_cause: dict[str, float] = {}
        self._ticks = self._apart_for = 0

    @property
    def in_dispute(self) -> bool:
        """Whether cameras disagree and nothing tells which is wrong."""
        return not self._disputed.isdisjoint(self.blamed)

    def __call__(
        self,
        positions: np.ndarray,
        features: Mapping[str, np.ndarray],
        latents: Callable[[list[str]], np.ndarray],
        now: float,
    ) -> None:
        """One tick, on the cameras that passed their own checks. See `latents_alone`.

        With a NaN among the positions, none is judged.
        """
        self._ticks += 1
        pose = self._projection[0] + positions @ self._projection[1:]
        causes: dict[str, str] = {}
        if np.square(self._poses - pose).sum(1).min() <= self._limits.pose_reach**2:
            causes = self._causes(self.strangeness(pose, features), latents)
        self.blamed |= causes
        self._last_cause |= dict.fromkeys(causes, now)
        for name in [n for n in self.blamed if now - self._last_cause[n] > CLEARED_AFTER]:
            del self.blamed[name]
            self._disputed.discard(name)

    def strangeness(self, pose: np.ndarray, features: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Each camera's, as a share of its limit."""
        terms, found = _terms(pose), {}
        for name, feature in features.items():
            whitening, parts = self._gaussians[name]
            whitened = np.concatenate([feature[0], terms]).dot(whitening).tolist()
            found[name] = max(math.hypot(*whitened[part]) for part in parts)
        return found

    def _causes(
        self, strange: Mapping[str, float], latents: Callable[[list[str]], np.ndarray]
    ) -> dict[str, str]:
        names = list(strange)
        at_ease = [name for name in names if strange[name] < AT_EASE and name not in self.blamed]
        causes = {
            name: "what it shows does not fit the robot's pose; is it late, or partly covered?"
            for name in names
            if strange[name] > (RETURN if name in self.blamed else 1)
            and (at_ease or name in self.blamed)
            and name not in self._disputed
        }
        names = [name for name in names if name not in causes]
        if len(names) < 2 or (not self._apart_for and self._ticks % COMPARED_EVERY):
            self._apart_for = 0
            return causes
        rows = [self.names.index(name) for name in names]
        apart = _distances(latents(names) @ self._whitening) > self._most_apart[rows][:, rows]
        self._apart_for = self._apart_for + 1 if apart.any() else 0
        if self._apart_for < PERSISTS:
            return causes
        quarrels = apart.sum(1)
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


def _joined(gaussians: Sequence[Features]) -> tuple[np.ndarray, list[slice]]:
    """One matrix that whitens features and pose terms, as shares of the limits; and its parts."""
    blocks = [np.vstack([g.whitening.unpack(), -g.mean.unpack()]) / g.most for g in gaussians]
    ends = np.cumsum([block.shape[1] for block in blocks]).tolist()
    return np.hstack(blocks, dtype=float), list(map(slice, [0, *ends], ends))


_pairs = cache(np.triu_indices)


def _terms(poses: np.ndarray) -> np.ndarray:
    """1, each component, and each product of two."""
    padded = np.concatenate([np.ones((*poses.shape[:-1], 1)), poses], -1)
    first, second = _pairs(padded.shape[-1])
    return padded.take(first, -1) * padded.take(second, -1)


def _distances(latents: np.ndarray) -> np.ndarray:
    """[..., sensors, sensors] from [..., sensors, latent]."""
    return np.linalg.norm(latents[..., None, :] - latents[..., None, :, :], axis=-1)


def _whitening(centred: np.ndarray, count: int, floor: float) -> np.ndarray:
    """[values, components]. A component's variance is at least `floor` of the mean one."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    return axes / np.sqrt(variances + floor * variances.mean() + 1e-6)


def _regression(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Ridge weights. The first column of `given` is 1."""
    ridge = 1e-3 * len(given) * np.diag(np.r_[1e-6, given[:, 1:].var(0) + 1e-6])
    return np.linalg.solve(given.T @ given + ridge, given.T @ wanted)


def _features_at_pose(poses: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whitening and the mean of `Features`, for what the pose does not explain."""
    weights = _regression(terms := _terms(poses), features)
    whitening = _whitening(features - terms @ weights, FEATURE_COMPONENTS, 0.02)
    return whitening, weights @ whitening


def _pose_in_features(poses: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for the error of the pose that the features point to, which the first dilutes."""
    weights = _regression(given := np.column_stack([np.ones(len(poses)), features]), poses)
    whitening = _whitening(given @ weights - poses, POSE_COMPONENTS, 0.02)
    mean = np.zeros((_terms(poses[:1]).shape[1], whitening.shape[1]))
    mean[0], mean[1 : 1 + len(whitening)] = -weights[0] @ whitening, whitening
    return weights[1:] @ whitening, mean


def _limit(healthy: np.ndarray) -> np.ndarray:
    usual, rare = np.quantile(healthy, [0.95, 0.995], axis=0)
    return np.maximum(np.maximum(2.5 * usual, 1.4 * rare), 1)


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

    def gaussian(fit: Callable, values: np.ndarray) -> Features:
        strange = np.zeros(len(values))
        for fold in np.unique(folds):
            out = folds == fold
            whitening, mean = fit(poses[~out], values[~out])
            residuals = values[out] @ whitening - _terms(poses[out]) @ mean
            strange[out] = np.linalg.norm(residuals, axis=1)
        whitening, mean = fit(poses, values)
        most = float(_limit(strange[gaps <= reach]))
        return Features(whitening=Packed.of(whitening, "<f2"), mean=Packed.of(mean), most=most)

    fits = [_features_at_pose, _pose_in_features] if poses.size else [_features_at_pose]
    differences = (latents - np.roll(latents, 1, axis=1)).reshape(-1, latents.shape[2])
    whitening = _whitening(differences, FEATURE_COMPONENTS, 0.02)
    apart = np.array([_distances(tick @ whitening) for tick in latents[gaps <= reach]])
    return Agreement(
        projection=Packed.of(projection),
        poses=Packed.of(kept),
        pose_reach=reach,
        features={n: tuple(gaussian(fit, its) for fit in fits) for n, its in features.items()},
        whitening=Packed.of(whitening),
        most_apart=Packed.of(_limit(apart)),
    )
