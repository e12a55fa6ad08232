"""What the baselines MVAE, MMVAE and AVAE share: an expert and a decoder for each sensor."""

from itertools import repeat
from typing import Any

from torch import Tensor

from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.gaussians import Gaussian, kl
from mm_perception.fusion.layers import mean_of_present
from mm_perception.fusion.method import Fused, Losses, Method, total
from mm_perception.rig import Rig


class Vaes(Method):
    """All sensors' VAEs have one latent space."""

    READS_STATES = False

    def __init__(self, rig: Rig, options: Any) -> None:
        super().__init__(rig, options)
        self.experts = self.sensor_experts(options.latent)
        self.add_decoders(repeat(options.latent))

    def opinions(self, features: list[Tensor]) -> list[Gaussian]:
        """Each sensor's q(z | x_m)."""
        return [expert(x) for expert, x in zip(self.experts, features, strict=True)]

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """The mean of the equal mixture of those."""
        return Fused(mean_of_present([q.mean for q in self.opinions(features)], present), carry)

    def elbos(self, batch: Batch, posteriors: list[Gaussian]) -> Losses:
        """Each sensor's own negative ELBO, summed."""
        return {
            "reconstruction": total(
                self.error(batch, m, q.sample()) for m, q in enumerate(posteriors)
            ),
            "kl": batch.warmth * total(map(where, batch.present, map(kl, posteriors))),
        }
