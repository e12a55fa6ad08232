"""The usual policy, as a baseline: all features joined, the missing ones zeroed.

It has no loss of its own. With no policy or label to learn from, it is a masked autoencoder: it
reconstructs every sensor from those that it is given.
"""

from itertools import repeat

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch
from mm_perception.fusion.layers import HIDDEN, joined, mlp
from mm_perception.fusion.method import Fused, Losses, Method
from mm_perception.rig import Rig


class Concat(Method):
    """One network on the joined features. It is twice as wide as an expert, to match their size."""

    NEEDS_OPTIONAL = False

    class Options(method.Options):
        """With `dropout` it trains on sensor subsets, and is told which sensors are present."""

        FAITHFUL = {}  # noqa: RUF012 (it has no paper)
        dropout: bool = False
        weight: NonNegativeFloat = 0.0

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options)
        flags = len(self.feature_sizes) if options.dropout else 0
        size = sum(self.feature_sizes) + flags + self.context_size
        self.network = mlp(size, 2 * HIDDEN, 2 * HIDDEN, options.latent)
        self.add_decoders(repeat(options.latent))

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """Join and transform."""
        parts = joined(features, present, flags=self.options.dropout)
        if self.context_size:
            parts.append(context.expand(*carry.shape[:-1], -1))
        return Fused(self.network(torch.cat(parts, -1)), carry)

    def losses(self, batch: Batch) -> Losses:
        """Reconstruction, from one of the subsets for each sample."""
        return {"reconstruction": self.errors(batch, batch.some_states())}
