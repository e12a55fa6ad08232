"""Scoring a bundle on samples: how well each sensor subset classifies, and aligns with the whole.

The classifier was fitted on complete latents only. A label that is a sensor is never an input here.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from mm_perception import evidence
from mm_perception.batches import LABEL
from mm_perception.bundle import Bundle
from mm_perception.data.samples import Samples
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence, Score, Subset
from mm_perception.networks import Networks
from mm_perception.rig import Rig
from mm_perception.runtime import Graph

LEAST_SPREAD = 1e-9  # of latents that differ by more than rounding


class Encoded:
    """Samples whose readings have been encoded once, to be fused in any subset."""

    def __init__(self, bundle: Bundle, samples: Samples, provider: str = "cpu") -> None:
        self._networks, self._present = Networks(bundle, provider), samples.present
        self._features = {
            n: self._networks.encode(n, samples.readings[n]) for n in bundle.rig.sensors
        }

    def latents(self, sensors: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        """Every sample's latent from those of these sensors that it has, and whether it has any."""
        present = {name: self._present[name] for name in sensors}
        features = {name: self._features[name] for name in sensors}
        return self._networks.fuse(features, present=present)[0], np.any([*present.values()], 0)


def senses(rig: Rig) -> Subset:
    """The sensors that make a complete latent."""
    return tuple(name for name in rig.sensors if name != LABEL)


def conditions(rig: Rig) -> dict[str, Subset]:
    """The subsets to score, by name."""
    found = evidence.subsets(senses(rig), every_up_to=evidence.CHEAP_SUBSETS_UP_TO)
    return {evidence.name_of(subset, senses(rig)): subset for subset in found if subset}


def hits(bundle: Bundle, latents: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether the bundle's classifier gives each latent its label."""
    scores = Graph(bundle.graphs["classifier"])({"latent": latents})[0]
    return np.array(bundle.evidence.classes)[scores.argmax(1)] == labels


def measure(bundle: Bundle, samples: Samples, provider: str = "cpu") -> Evidence:
    """Accuracy where there are labels, and alignment: 1 - |z_S - z|^2 / |z - mean z|^2.

    A subset is scored on the samples that have all of it, and is left out if none has.
    """
    rig, labels, encoded = bundle.rig, samples.labels, Encoded(bundle, samples, provider)
    labelled = bool(bundle.evidence.classes and samples.classes())
    complete, known = encoded.latents(senses(rig))
    spread = float(complete[known].var(0).sum()) if known.any() else 0.0
    counts = np.sum([samples.present[name] for name in senses(rig)], 0)
    scores, alignment = {}, {}
    for name, subset in conditions(rig).items():
        latents, _ = encoded.latents(subset)
        rows = np.all([samples.present[sensor] for sensor in subset], 0)
        # A sample with no further sensor would be compared with itself.
        compared = rows & ((counts > len(subset)) | (name == "all"))
        if compared.any() and spread > LEAST_SPREAD:
            aligned = Score.of_values(1 - np.square(latents - complete)[compared].sum(1) / spread)
            alignment[name] = aligned.mean
            if not labelled:
                scores[name] = aligned
        if labelled and (rows := rows & (labels != "")).any():
            scores[name] = Score.of_successes(hits(bundle, latents[rows], labels[rows]).tolist())
    if not scores:
        raise InputError(
            "Nothing can be scored: the held-out samples are all alike, or have "
            "neither a label nor two sensors. Give more samples."
        )
    floor = Score(mean=0, low=0, high=0)  # of the mean latent
    if labelled:
        commonest = Counter(labels[labels != ""].tolist()).most_common(1)[0][0]
        floor = Score.of_successes((labels[labels != ""] == commonest).tolist())
    by_subset = {s: scores[name] for name, s in conditions(rig).items() if name in scores}
    trusted = evidence.deserving_trust(by_subset, [floor])
    return Evidence(
        metric="accuracy" if labelled else "alignment",
        classes=bundle.evidence.classes,
        episodes=len(samples),
        scores=scores,
        alignment=alignment,
        baselines={"guess": {"all": floor}} if labelled else {},
        trusted=tuple(trusted),
        untrusted=tuple(subset for subset in by_subset if subset not in trusted),
    )
