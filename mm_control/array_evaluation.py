"""Scoring a bundle on samples: how well each sensor subset classifies, and aligns with the whole.

The classifier was fitted on complete latents only. A label that is a sensor is never an input here.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np

from mm_perception import evidence
from mm_perception.bundle import Bundle
from mm_perception.data.npz import LABEL
from mm_perception.data.samples import Samples, training_and_test
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence, Score, Subset
from mm_perception.networks import Networks
from mm_perception.rig import Rig
from mm_perception.runtime import Graph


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
    """Accuracy where there are labels, and alignment: 1 - |z_S - z|^2 / |z - mean z|^2."""
    rig, labels, encoded = bundle.rig, samples.labels, Encoded(bundle, samples, provider)
    labelled = bool(bundle.evidence.classes and samples.classes())
    complete, known = encoded.latents(senses(rig))
    spread = max(float(complete[known].var(0).sum()) if known.any() else 0, 1e-12)
    scores, alignment = {}, {}
    for name, subset in conditions(rig).items():
        latents, rows = encoded.latents(subset)
        if labelled:
            rows &= labels != ""
        if rows.any():
            aligned = Score.of_values(1 - np.square(latents - complete)[rows].sum(1) / spread)
            alignment[name], scores[name] = aligned.mean, aligned
            if labelled:
                scores[name] = Score.of_successes(
                    hits(bundle, latents[rows], labels[rows]).tolist()
                )
    if not scores:
        raise InputError("No held-out sample has a reading to score. Give more samples.")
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


def held_out(bundle: Bundle, data: Path | None) -> Samples:
    """The samples of `data`; or, if that is what it was trained on, those held out in training."""
    trained_on, test = (bundle.recipe["data"].get(key) for key in ("path", "test"))
    if data and data.resolve() != Path(trained_on):
        return Samples.load(data, bundle.rig)
    if not Path(test or trained_on).exists():
        raise InputError(
            f"{test or trained_on} is gone. Give --data FILE.npz, with unseen samples."
        )
    if test:
        return Samples.load(Path(test), bundle.rig)
    return training_and_test(Path(trained_on), None, bundle.rig)[1]
