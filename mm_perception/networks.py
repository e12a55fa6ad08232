"""A bundle's encoders and fusion as plain functions of batches. They hold no state."""

from collections.abc import Mapping

import numpy as np

from mm_perception.bundle import Bundle, encoder
from mm_perception.errors import InputError
from mm_perception.runtime import CPU, CUDA, Graph

BATCH = 256  # readings that are encoded at once


class Networks:
    """Loads the graphs and warms them up. Every subset of sensors uses the same ones."""

    def __init__(self, bundle: Bundle, provider: str = "cpu") -> None:
        if robots := bundle.rig.robots:
            raise InputError(
                f"This is for one robot, and the bundle is a team's: {', '.join(robots)}. In "
                f"Python, name one, as in Agent.load(bundle, robot={robots[0]!r})."
            )
        self._sensors = bundle.rig.sensors
        # The health checks fuse each camera alone, in one batch.
        self._fusion = Graph(bundle.graphs["fusion"], provider, len(bundle.rig.optional))
        self._encoders = {n: Graph(bundle.graphs[encoder(n)], provider) for n in self._sensors}
        self._blanks = {n: np.zeros((1, *s), np.float32) for n, s in self._fusion.shapes.items()}
        graphs = self._fusion, *self._encoders.values()
        self.provider = CUDA if any(graph.provider == CUDA for graph in graphs) else CPU
        for name, sensor in self._sensors.items():
            if self._encoders[name].shapes != {"reading": sensor.shape}:
                raise InputError(
                    f"The bundle is damaged: its rig's {name} does not fit the graph. "
                    "Copy or train the bundle again."
                )

    def encode(self, name: str, ready: np.ndarray) -> np.ndarray:
        """The features [batch, size] of a sensor's preprocessed readings."""
        if len(ready) > BATCH:
            parts = np.split(ready, range(BATCH, len(ready), BATCH))
            return np.concatenate([self.encode(name, part) for part in parts])
        return self._encoders[name]({"reading": ready})[0]

    def fuse(
        self,
        features: Mapping[str, np.ndarray],
        carry: np.ndarray | None = None,
        sent: np.ndarray | None = None,
        present: Mapping[str, np.ndarray] | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The latents of these sensors' features, and the next carry if there is one to keep.

        `carry` is None on an episode's first tick. `sent` is the command [action] before this one.
        `present` marks the samples that have each sensor, if not all do.
        """
        count = max(map(len, (present or features).values()), default=1)
        # A graph must be fed every input. The mask keeps the blanks out of the result.
        inputs = {f"feature-{name}": feature for name, feature in features.items()}
        if carry is not None:
            inputs["carry"] = carry
        inputs |= {n: x.repeat(count, 0) for n, x in self._blanks.items() if n not in inputs}
        for index, name in enumerate(self._sensors):
            inputs["mask"][:, index] = present.get(name, 0) if present else name in features
        if sent is not None and "sent" in inputs:
            inputs["sent"][:] = sent
        latents, *kept = self._fusion(inputs)
        return latents, kept[0] if kept and np.isfinite(kept[0]).all() else None
