"""The baseline MVAE (Wu and Goodman, "Multimodal Generative Models for Scalable Weakly-Supervised
Learning").

q(z | x_S) is the product of N(0, I) and an expert for each sensor in S.

    L = -ELBO(all sensors) - sum_m ELBO(x_m)

A single sensor's ELBO reconstructs that sensor alone. With `dropout`, the first term's z comes from
a random subset.
"""

import torch
from torch import Tensor

from mm_perception.fusion.batch import Batch
from mm_perception.fusion.gaussians import Gaussian, kl, product
from mm_perception.fusion.method import Fused, Losses
from mm_perception.fusion.vaes import Vaes


class MVAE(Vaes):
    """A product of experts."""

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """The product's mean."""
        return Fused(_with_prior(self.opinions(features), present).mean, carry)

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        opinions = self.opinions(batch.features)
        joint = _with_prior(opinions, batch.thinned() if self.options.dropout else batch.present)
        alone = [_with_prior([q], [here]) for q, here in zip(opinions, batch.present, strict=True)]
        return self.elbos(batch, alone) | {
            "joint_reconstruction": self.errors(batch, joint.sample()),
            "joint_kl": batch.warmth * kl(joint).mean(),
        }


def _with_prior(experts: list[Gaussian], present: list[Tensor]) -> Gaussian:
    return product(zip(experts, present, strict=True), torch.zeros_like(experts[0].mean), prior=1)
