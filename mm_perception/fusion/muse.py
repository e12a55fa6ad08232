"""MUSE (Vasco et al., "How to Sense the World"), with the top encoders of Vasco's thesis.

A VAE for each sensor m gives a code c_m, and a top VAE fuses the codes into z:

    L = sum_m [rec(x_m) + KL(q(z_m | x_m) || N(0, I))]
      + gamma * sum_m |c_m - c_m(z)|^2 + KL(q(z | c) || N(0, I))
      + delta * mean_S KL*(q(z | c), q(z | c_S))

In the loss a code is a detached sample; in use it is the mean. The top encoders are:

    naive   the codes joined, with zeros for the missing. Training drops each with chance 1/2.
    nexus   the mean of a message from each code. Training drops 1 to M-1 of them with chance rho.
    alma    the product of an expert for each code and N(0, I). It alone has the delta term, in
            which KL* is the sum of both directions, and a proper subset S is drawn for each sample.

With `dropout`, z comes from a random subset of the codes, whichever the top encoder, and each
sensor is also reconstructed from c_m(z): a code that is near the right one may still decode badly.
"""

from itertools import repeat
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.gaussians import Expert, Gaussian, kl, product, symmetric_kl
from mm_perception.fusion.layers import HIDDEN, joined, mean_of_present, mlp
from mm_perception.fusion.method import Fused, Losses, Method, total
from mm_perception.rig import Rig

CODE = 32
RHO = 0.2


class MUSE(Method):
    """A hierarchy of VAEs."""

    READS_STATES = False

    class Options(method.Options):
        """See the module's docstring."""

        top: Literal["alma", "nexus", "naive"] = "alma"
        gamma: NonNegativeFloat = 10.0
        delta: NonNegativeFloat = 1.0

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options)
        count, latent = len(self.feature_sizes), options.latent
        self.bottoms = self.sensor_experts(CODE)
        if options.top == "alma":
            self.tops = nn.ModuleList(Expert(CODE, latent, depth=1) for _ in range(count))
        elif options.top == "nexus":
            self.tops = nn.ModuleList(nn.Linear(CODE, 2 * HIDDEN) for _ in range(count))
            self.top = Expert(2 * HIDDEN, latent, depth=1)
        else:
            self.top = Expert(count * CODE, latent, depth=2)
        self.descents = nn.ModuleList(mlp(latent, HIDDEN, HIDDEN, CODE) for _ in range(count))
        self.add_decoders(repeat(CODE))

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """The mean of q(z | c)."""
        codes = [bottom(x).mean for bottom, x in zip(self.bottoms, features, strict=True)]
        return Fused(self._posterior(self._messages(codes), present).mean, carry)

    def code(self, index: int, state: Tensor) -> Tensor:
        """c_m(z)."""
        code: Tensor = self.descents[index](state)
        return code

    def _messages(self, codes: list[Tensor]) -> list:
        if self.options.top == "naive":
            return codes
        return [top(code) for top, code in zip(self.tops, codes, strict=True)]

    def _posterior(self, messages: list, present: list[Tensor]) -> Gaussian:
        if self.options.top == "alma":
            zero = messages[0].mean.new_zeros(*present[0].shape[:-1], self.options.latent)
            return product(zip(messages, present, strict=True), zero, prior=1)
        if self.options.top == "nexus":
            return self.top(mean_of_present(messages, present))
        return self.top(torch.cat(joined(messages, present, flags=False), -1))

    def _dropped(self, batch: Batch) -> list[Tensor]:
        """The codes from which training makes z."""
        if self.options.dropout:
            return batch.thinned()
        if self.options.top == "alma":
            return batch.present
        draws = torch.rand_like(torch.cat(batch.present, -1), dtype=torch.float32)
        if self.options.top == "naive":
            return batch.within((draws > 0.5) | (draws == draws.amax(-1, keepdim=True)))
        chance, share = torch.rand(2, *draws.shape[:-1], 1, device=draws.device)
        dropped = (share * (draws.shape[-1] - 1)).ceil() * (chance < RHO)
        return batch.within(draws.argsort(-1) >= dropped)

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        bottoms = [bottom(x) for bottom, x in zip(self.bottoms, batch.features, strict=True)]
        samples = [bottom.sample() for bottom in bottoms]
        messages = self._messages([sample.detach() for sample in samples])
        posterior = self._posterior(messages, self._dropped(batch))
        state, present = posterior.sample(), batch.present
        guesses = [self.code(index, state) for index in range(len(samples))]
        missed = [(g - c.detach()).square().sum(-1) for g, c in zip(guesses, samples, strict=True)]
        losses = {
            "reconstruction": total(self.error(batch, m, c) for m, c in enumerate(samples)),
            "bottom_kl": batch.warmth * total(map(where, present, map(kl, bottoms))),
            "codes": self.options.gamma * total(map(where, present, missed)),
            "top_kl": batch.warmth * kl(posterior).mean(),
        }
        if self.options.dropout:
            losses["generation"] = total(self.error(batch, m, c) for m, c in enumerate(guesses))
        if self.options.top == "alma" and len(present) > 1:
            parts = self._posterior(messages, batch.thinned(proper=True))
            apart = symmetric_kl(self._posterior(messages, present), parts)
            losses["subsets"] = self.options.delta * apart.mean()
        return losses
