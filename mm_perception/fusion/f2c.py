"""F2C (Hwang et al., "Information-Theoretic State Space Model for Multi-View Reinforcement
Learning").

Each sensor v that is present gives a Gaussian expert r^v. With `memory`, a transition expert r^0
joins them from the second tick on; it predicts z from the last z and the command a that was sent.
The posterior p is their inverse-variance weighted mean. For V sensors,

    L = V/(V+1) * [sum_v rec_v(z) + NCE] + 1/(V+1) * [KL(p || r^0) + sum_v KL(p || r^v)]

where NCE tells z_t from the other windows' by (z_{t-1}, a_{t-1}). With no tick before, r^0 in the
loss is N(0, I) and there is no NCE. A sensor in a gap of the data has no expert and no terms.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.decoders import NOMINAL
from mm_perception.fusion.gaussians import LOG_PRECISION, Expert, Gaussian, kl, product, standard
from mm_perception.fusion.method import Fused, Losses, Method, total
from mm_perception.rig import Rig

PRIOR = 0.1  # the precision of a zero-mean expert, which the faithful form lacks
BOUND = 4.0  # on a log precision, so that no expert can silence the others
PAPER_WEIGHT = 5000.0  # of each summed squared error, in the faithful form
PROJECTION = 64
REACH, FAITHFUL_REACH = 2.0, 20.0  # of the remembered state
# The default `weight`. A policy's loss alone trains the experts well, and decoding is slow.
BESIDE_LABELS, BESIDE_POLICY = 0.3, 0.0


class Tick(NamedTuple):
    """One tick of a training window. Each is [batch, ...]."""

    before: Tensor  # the last z and the command; zeros on the first tick
    predicted: Gaussian
    posterior: Gaussian
    state: Tensor  # a sample of it


class F2C(Method):
    """Inverse-variance fusion, with or without memory."""

    NEEDS_OPTIONAL = READS_STATES = False

    class Options(method.Options):
        """With `memory`, the carry is the last z and a flag that says there is one."""

        FAITHFUL = method.Options.FAITHFUL | {"memory": True, "window": 8}
        weight: NonNegativeFloat | None = None  # type: ignore[assignment]
        memory: bool = False
        window: int = Field(default=4, ge=2, le=64)  # ticks that training unrolls, with memory

    def __init__(self, rig: Rig, options: Options) -> None:
        if options.weight is None:
            beside = BESIDE_POLICY if rig.actions else BESIDE_LABELS
            weight = beside if options.supervised and not options.faithful else 1.0
            options = options.model_copy(update={"weight": weight})
        super().__init__(rig, options)
        self._prior, bound = (0.0, LOG_PRECISION) if options.faithful else (PRIOR, BOUND)
        self.experts = self.sensor_experts(options.latent, self.context_size, bound)
        self.before_size = 0
        if options.memory and rig.actions:
            self.before_size = options.latent + rig.action_size
            self.transition = Expert(self.before_size + self.context_size, options.latent, 2, bound)
            self.carry_size, self.window = options.latent + 1, options.window
        self.add_training_parts()

    def add_training_parts(self) -> None:
        """What only the loss needs."""
        self.add_decoders(repeat(self.options.latent))
        if self.before_size and self.weight:
            self.ask = nn.Linear(self.before_size, PROJECTION)
            self.answer = nn.Linear(self.options.latent, PROJECTION)

    def scale(self) -> float:
        """The faithful form's errors are summed, and weigh far more."""
        sizes = sum(decoder.terms for decoder in self.decoders)
        return PAPER_WEIGHT * sizes if self.options.faithful else super().scale()

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """The posterior's mean."""
        experts = list(zip(self.opinions(features, context), present, strict=True))
        leading = carry.shape[:-1]
        if self.carry_size:
            given = [
                self._bounded(carry[..., :-1]),
                sent.expand(*leading, -1),
                context.expand(*leading, -1),
            ]
            experts.append((self.transition(torch.cat(given, -1)), carry[..., -1:] > 0.5))
        state = product(experts, carry.new_zeros(*leading, self.options.latent), self._prior).mean
        if self.carry_size:
            carry = torch.cat([state, torch.ones_like(state[..., :1])], -1)
        return Fused(state, carry)

    def _bounded(self, state: Tensor) -> Tensor:
        """What the transition gets. Trained on short windows, it could run away in a long one."""
        reach = FAITHFUL_REACH if self.options.faithful else REACH
        return reach * (state / reach).tanh()

    def opinions(self, features: list[Tensor], context: Tensor) -> list[Gaussian]:
        """Each sensor's expert."""
        pairs = zip(self.experts, features, strict=True)
        return [expert(torch.cat([feature, context], -1)) for expert, feature in pairs]

    def follow(self, batch: Batch, opinions: list[Gaussian]) -> Iterator[Tick]:
        """The sampled states of the windows. With `dropout`, each tick has a subset of its own."""
        present = batch.thinned() if self.options.dropout else batch.present
        zero = torch.zeros_like(opinions[0].mean[0])
        state, always = zero, torch.ones_like(present[0][0])
        for tick, sent in enumerate(batch.sent):
            pairs = zip(opinions, present, strict=True)
            experts = [(Gaussian(r.mean[tick], r.precision[tick]), on[tick]) for r, on in pairs]
            before, predicted = zero.new_zeros(len(zero), self.before_size), standard(zero)
            if tick:
                before = torch.cat([self._bounded(state), sent], -1)
                predicted = self.transition(torch.cat([before, batch.context[tick]], -1))
                experts.append((predicted, always))
            posterior = product(experts, zero, self._prior)
            state = posterior.sample()
            yield Tick(before, predicted, posterior, state)

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        opinions, count = self.opinions(batch.features, batch.context), len(batch.features)
        ticks = list(self.follow(batch, opinions))
        states = torch.stack([tick.state for tick in ticks])
        posterior = Gaussian(*map(torch.stack, zip(*(t.posterior for t in ticks), strict=True)))
        errors = [
            self.error(batch, index, states)
            * (PAPER_WEIGHT * decoder.terms / NOMINAL if self.options.faithful else 1)
            for index, decoder in enumerate(self.decoders)
        ]
        pairs = zip(opinions, batch.present, strict=True)
        losses = {
            "reconstruction": count * total(errors),
            "transition": total(kl(t.posterior, t.predicted) for t in ticks).mean() / len(ticks),
            "bottleneck": total(where(here, kl(posterior, expert)) for expert, here in pairs),
        }
        if len(ticks) > 1:
            asked = self.ask(torch.stack([tick.before for tick in ticks[1:]]))
            logits = asked @ self.answer(states[1:]).mT
            losses["contrastive"] = (
                -count * functional.log_softmax(logits, -1).diagonal(0, 1, 2).mean()
            )
        return {name: term / (count + 1) for name, term in losses.items()}
