"""The usual policy, as a baseline: all features joined, the missing ones zeroed."""

import torch
from torch import Tensor

from mm_perception.fusion import method
from mm_perception.fusion.encoders import mlp
from mm_perception.fusion.method import HIDDEN, Fused, Method
from mm_perception.rig import Rig


class Concat(Method):
    """One network on the joined features. It is twice as wide as an expert, to match their size."""

    class Options(method.Options):
        """With `dropout` it trains on sensor subsets, and is told which sensors are present."""

        dropout: bool = False

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options)
        flags = len(self.feature_sizes) if options.dropout else 0
        size = sum(self.feature_sizes) + flags + self.context_size
        self.network = mlp(size, 2 * HIDDEN, 2 * HIDDEN, options.latent)

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """Join and transform."""
        parts = [torch.where(here, x, 0) for x, here in zip(features, present, strict=True)]
        if self.options.dropout:
            parts += [here.float() for here in present]
        parts.append(context.expand(*carry.shape[:-1], -1))
        return Fused(self.network(torch.cat(parts, -1)), carry, {})
