"""Small problems that every fusion method can learn in a second."""

import numpy as np

from mm_control.learn import training
from mm_control.recipe import Recipe

CLASSES = np.array(["ant", "bee", "cat"])


def toy_arrays(count=150, seed=0):
    """Each sensor tells the class, on a scale of its own. One channel is constant."""
    rng = np.random.default_rng(seed)
    places = np.arange(count) % 3

    def noisy():
        return np.eye(3)[places] + rng.normal(0, 0.1, (count, 3))

    return {
        "a": np.hstack([1000 * noisy(), np.full((count, 1), 7.0)]),
        "b": noisy()[:, ::-1] / 1000,
        "c": places + rng.normal(0, 0.05, count),
        "label": CLASSES[places],
    }


def train(folder, arrays, *overrides):
    """The bundle of the recipe `arrays`, which is also in `folder / "bundle"`."""
    folder.mkdir(exist_ok=True)
    np.savez(folder / "data.npz", **arrays)
    settings = {"policy.steps": "3", "policy.batch": "32"} | dict(
        o.split("=", 1) for o in overrides
    )
    words = [f"{key}={value}" for key, value in settings.items()]
    return training.train(Recipe.load("arrays", words, folder / "data.npz"), folder / "bundle")
