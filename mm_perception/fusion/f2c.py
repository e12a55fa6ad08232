"""F2C's fusion: the inverse-variance weighted mean of one Gaussian expert for each sensor.

    z = sum_v(mu_v / sigma_v^2) / (PRIOR + sum_v(1 / sigma_v^2))

in each dimension, over the sensors v that are present (Hwang et al., "Information-Theoretic State
Space Model for Multi-View Reinforcement Learning"). With `memory`, a transition expert joins them
from the second tick on; it predicts z from the last z and the command that was sent.

The paper's reconstruction, contrastive and KL terms are not used. The precisions are learnt from
the policy's loss, so they are weights and not calibrated uncertainties.
"""

import torch
from torch import Tensor, nn

from mm_perception.fusion import method
from mm_perception.fusion.encoders import mlp
from mm_perception.fusion.method import HIDDEN, Fused, Method
from mm_perception.rig import Rig

PRIOR = 0.1  # the precision of a zero-mean expert, which defines z when nothing is present
LOG_PRECISION = 4.0  # its largest magnitude, so that no expert can silence the others
MEMORY_WINDOW = 4
TRANSITION_WEIGHT = 0.05


class F2C(Method):
    """Inverse-variance fusion, with or without memory."""

    class Options(method.Options):
        """With `memory`, the carry is the last z and a flag that says there is one."""

        memory: bool = False

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options)

        def expert(size: int) -> nn.Module:
            return mlp(size + self.context_size, HIDDEN, HIDDEN, 2 * options.latent)

        self.experts = nn.ModuleList(map(expert, self.feature_sizes))
        if options.memory:
            self.transition = expert(options.latent + rig.action_size)
            self.carry_size, self.window = options.latent + 1, MEMORY_WINDOW

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """See the module's docstring."""
        opinions = [
            (expert(torch.cat([feature, context], -1)), here)
            for expert, feature, here in zip(self.experts, features, present, strict=True)
        ]
        leading = carry.shape[:-1]
        if self.carry_size:
            given = [carry[..., :-1], sent.expand(*leading, -1), context.expand(*leading, -1)]
            predicted, remembers = self.transition(torch.cat(given, -1)), carry[..., -1:] > 0.5
            opinions.append((predicted, remembers))
        weighted = carry.new_zeros(*leading, self.options.latent)
        total = weighted + PRIOR
        for opinion, here in opinions:
            mean, raw = opinion.chunk(2, -1)
            precision = (LOG_PRECISION * (raw / LOG_PRECISION).tanh()).exp()
            weighted = weighted + torch.where(here, precision * mean, 0)
            total = total + torch.where(here, precision, 0)
        state = weighted / total
        if not self.carry_size:
            return Fused(state, carry, {})
        error = (predicted.chunk(2, -1)[0] - state.detach()).abs() * remembers
        carry = torch.cat([state, torch.ones_like(state[..., :1])], -1)
        return Fused(state, carry, {"transition": TRANSITION_WEIGHT * error.mean()})
