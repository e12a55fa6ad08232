"""An interpretation of SMuCo (Cheng et al., "Reinforcement Learning for Visual Control via
Sequential Multi-view Total Correlation").

The poster leaves its loss undefined in places, and no code is public. This reads its iota as
(z_{t-1}, a_{t-1}), takes its entropy term to be constant, keeps only s = t of its sum over pairs of
times, and uses F2C's experts and fusion:

    L = sum_v rec_v(z_t, z_{t-1}, a_{t-1}) + beta * KL(p(z_t | o_t, iota) || r(z_t | iota))

So unlike F2C's, its decoders also see the tick before, and it has no per-sensor KL and no NCE.
"""

from itertools import repeat

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from mm_perception.fusion.batch import Batch
from mm_perception.fusion.f2c import F2C
from mm_perception.fusion.gaussians import kl
from mm_perception.fusion.method import Losses, Method, total


class SMuCo(F2C):
    """It has memory wherever the data has time and actions."""

    class Options(F2C.Options):
        """The poster gives no weight for its KL term."""

        memory: bool = True
        weight: NonNegativeFloat | None = 1.0  # without its loss it would be F2C
        beta: NonNegativeFloat = 1.0

    def add_training_parts(self) -> None:
        """Decoders that see the tick before."""
        self.add_decoders(repeat(self.options.latent + self.before_size))

    def scale(self) -> float:
        """Its errors are never summed as faithful F2C's are."""
        return Method.scale(self)

    def code(self, index: int, state: Tensor) -> Tensor:
        """As on an episode's first tick."""
        return functional.pad(state, (0, self.before_size))

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        ticks = list(self.follow(batch, self.opinions(batch.features, batch.context)))
        codes = torch.stack([torch.cat([tick.state, tick.before], -1) for tick in ticks])
        surprise = total(kl(tick.posterior, tick.predicted) for tick in ticks).mean() / len(ticks)
        return {
            "reconstruction": self.errors(batch, codes),
            "transition": self.options.beta * surprise,
        }
