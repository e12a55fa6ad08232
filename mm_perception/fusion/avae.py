"""The baseline AVAE (Yin et al., "Associate Latent Encodings in Learning from Demonstrations").

    L = -sum_m ELBO(x_m) + alpha * KL*(q(z | x_1), q(z | x_2))

KL* is the sum of both directions. The paper has two sensors. For M, the last term is the sum over
all pairs, divided by M - 1, and a set's state is the mean of its sensors'.
"""

from itertools import combinations

from pydantic import NonNegativeFloat

from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.gaussians import symmetric_kl
from mm_perception.fusion.method import Losses, total
from mm_perception.fusion.vaes import Vaes


class AVAE(Vaes):
    """VAEs that are pulled together."""

    class Options(method.Options):
        """See the module's docstring."""

        alpha: NonNegativeFloat = 1.0

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        opinions = self.opinions(batch.features)
        losses = self.elbos(batch, opinions)
        if len(opinions) > 1:
            pairs = combinations(zip(opinions, batch.present, strict=True), 2)
            apart = total(where(one & other, symmetric_kl(p, q)) for (p, one), (q, other) in pairs)
            losses["association"] = self.options.alpha * apart / (len(opinions) - 1)
        return losses
