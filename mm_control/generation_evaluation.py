"""Scoring what a bundle generates for one sensor, from each other one and from all the others.

Accuracy is that of a *judge*: a classifier that was trained apart, on that sensor's real readings.
Modality distance is the thesis's (Eq. B.5): the Frechet distance between real and generated
readings in the code of an autoencoder for each class, averaged over the classes. The autoencoder
here is linear, and the distance is divided by the real codes' variance: 0 is the same
distribution, and 1 is what the class's mean reading scores.
"""

from collections.abc import Mapping

import numpy as np

from mm_control.array_evaluation import Encoded, hits
from mm_perception.batches import LABEL
from mm_perception.bundle import Bundle, decoder
from mm_perception.data.samples import Samples
from mm_perception.kinds import spectra
from mm_perception.kinds.label import Label
from mm_perception.kinds.sensor import Sensor
from mm_perception.networks import Networks
from mm_perception.runtime import Graph

OTHERS = "the others"  # no sensor can have this name
MOST_SAMPLES = 4000
CODE, FITTED = 16, 200  # an autoencoder's dimensions; the readings that it is fitted to

Table = dict[str, dict[str, float]]  # generated sensor: source: score


def measure(bundle: Bundle, samples: Samples, judges: Mapping[str, Bundle]) -> tuple[Table, Table]:
    """The accuracy of each sensor that has a judge or is the label, and the others' distances."""
    if len(samples) > MOST_SAMPLES:
        samples = samples.take(np.random.default_rng(0).permutation(len(samples))[:MOST_SAMPLES])
    rig, labels, encoded = bundle.rig, samples.labels, Encoded(bundle, samples)
    accuracy, distance = Table(), Table()
    for target, sensor in rig.sensors.items():
        others = [name for name in rig.sensors if name != target]
        if not others or decoder(target) not in bundle.graphs:
            continue
        graph = Graph(bundle.graphs[decoder(target)])
        judge = Networks(judges[target]) if target in judges else None
        real = _Real(sensor, samples.readings[target], labels, samples.present[target])
        for source, sensors in ({name: [name] for name in others} | {OTHERS: others}).items():
            latents, rows = encoded.latents(sensors)
            made = graph({"latent": latents})[0]
            if (far := real.distance(made, rows)) is not None:
                distance.setdefault(target, {})[source] = round(far, 4)
            if not (rows := rows & (labels != "")).any():
                continue
            if target == LABEL and isinstance(sensor, Label):
                right = np.array(sensor.classes)[made[rows].argmax(1)] == labels[rows]
            elif judge:
                seen = judge.encode(target, made[rows].astype(sensor.DTYPE))
                right = hits(judges[target], judge.fuse({target: seen})[0], labels[rows])
            else:
                continue
            accuracy.setdefault(target, {})[source] = round(float(right.mean()), 4)
    return accuracy, distance


def means(table: Table) -> dict[str, float]:
    """The mean over all pairs of sensors, and that of generating each from all the others."""
    pairs = [x for row in table.values() for source, x in row.items() if source != OTHERS]
    whole = [row[OTHERS] for row in table.values() if OTHERS in row]
    return {"one": float(np.mean(pairs)), "others": float(np.mean(whole))} if pairs else {}


class _Real:
    """One sensor's real readings, in each class's autoencoder."""

    def __init__(
        self, sensor: Sensor, ready: np.ndarray, labels: np.ndarray, present: np.ndarray
    ) -> None:
        self._sensor, self._labels = sensor, labels
        self._scale = np.ones(1)
        spread = self._flat(ready).reshape(-1, sensor.layout[-1]).std(0)
        self._scale = 1 / np.where(spread > 0, spread, np.inf)
        self._classes = {}
        for name in () if isinstance(sensor, Label) else np.unique(labels[present]):
            values = self._flat(ready[present & (labels == name)])
            fitted = values[:FITTED] - values.mean(0)
            axes = fitted.T @ np.linalg.eigh(fitted @ fitted.T)[1][:, -CODE:]
            axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-3 * np.linalg.norm(axes) + 1e-12)
            if (codes := values @ axes).var(0).sum() > 1e-9:
                self._classes[name] = axes, codes

    def _flat(self, ready: np.ndarray) -> np.ndarray:
        values = ready.reshape(-1, *self._sensor.layout).astype(np.float64)
        if self._sensor.kind == "microphone":
            values = np.maximum(values - values.max((1, 2), keepdims=True), -spectra.AUDIBLE)
        return (values * self._scale).reshape(len(values), -1)

    def distance(self, made: np.ndarray, rows: np.ndarray) -> float | None:
        """The mean over the classes, if any has readings that differ."""
        found = [
            frechet(codes, self._flat(made[its]) @ axes) / codes.var(0).sum()
            for name, (axes, codes) in self._classes.items()
            if (its := rows & (self._labels == name)).any()
        ]
        return float(np.mean(found)) if found else None


def frechet(one: np.ndarray, other: np.ndarray) -> float:
    """The squared distance between Gaussians that are fitted to two sets [samples, size]."""
    a, b = (np.atleast_2d(np.cov(points.T, bias=True)) for points in (one, other))
    shared = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0)).sum()
    return max(
        float(np.square(one.mean(0) - other.mean(0)).sum() + np.trace(a + b) - 2 * shared), 0
    )
