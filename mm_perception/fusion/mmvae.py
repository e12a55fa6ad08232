"""The baseline MMVAE (Shi et al., "Variational Mixture-of-Experts Autoencoders").

q(z | x) is the equal mixture of an expert for each of the M sensors. With z_m a sample of expert m,

    L = 1/M * sum_m [sum_n rec(x_n | z_m) + log q(z_m | x) - log N(z_m; 0, I)]

It decodes every sensor from every expert, so its cost grows as M^2.
"""

import torch

from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.gaussians import standard
from mm_perception.fusion.method import Losses
from mm_perception.fusion.vaes import Vaes


class MMVAE(Vaes):
    """A mixture of experts."""

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        opinions, present = self.opinions(batch.features), torch.stack(batch.present)
        samples = torch.stack([q.sample() for q in opinions])
        densities = torch.stack([q.log_density(samples) for q in opinions])  # [expert, sample, ...]
        count = present[..., 0].sum(0).clamp(min=1)
        mixture = densities.where(present[:, None, ..., 0], -1e30).logsumexp(0) - count.log()
        surprise = mixture - standard(samples).log_density(samples)
        return {
            "reconstruction": self.errors(batch, samples, present),
            "kl": batch.warmth * where(present, surprise),
        }
