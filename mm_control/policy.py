"""The trained policy: a latent in, the wanted action out."""

import numpy as np

from mm_perception.bundle import Bundle
from mm_perception.runtime import Graph

NO_ACTION = np.zeros(0)


class Policy:
    """A bundle's policy graph. The control node and `Agent` both run this."""

    def __init__(self, bundle: Bundle, provider: str = "auto") -> None:
        self._graph = Graph(bundle.graphs["policy"], provider)
        self._shape = self._graph.shapes["latent"]
        self(np.zeros(self._shape, np.float32))  # the first run is slow

    def __call__(self, latent: np.ndarray | None) -> np.ndarray:
        """The action, which is empty if there is no latent to act on."""
        if latent is None or latent.shape != self._shape:
            return NO_ACTION
        action: np.ndarray = self._graph({"latent": latent[None]})[0][0].astype(np.float64)
        return action
