"""GMC (Poklukar et al., "Geometric Multimodal Contrastive Representation Learning").

Each sensor's feature and a joint encoder of them all feed one head, whose output z has unit length.
For each sensor, stack the B joint and the B single embeddings. With z+ a row's partner,

    L = sum_sensors mean_rows -log[exp(z . z+ / tau) / sum_{z' != z} exp(z . z' / tau)]

The paper fuses an incomplete set by the mean of its single embeddings. With `subsets`, the joint
encoder takes any set of two or more, and the sum runs over subsets and not single sensors. They are
drawn anew for each batch, so every one is trained without a cost of 2^N.

`supervised` is the paper's supervised variant, and `reconstruction` its GMC-Recon.
"""

from collections.abc import Mapping
from itertools import repeat
from typing import Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor, nn
from torch.nn import functional

from mm_perception.errors import InputError
from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.decoders import NOMINAL
from mm_perception.fusion.layers import HIDDEN, joined, mean_of_present, mlp
from mm_perception.fusion.method import Fused, Losses, Method
from mm_perception.rig import Rig

LEAST_JOINT = 0.05  # the share of samples
SCALE = 5.0  # the logarithm of about twice a batch


class GMC(Method):
    """Contrastive alignment of each part with the whole."""

    class Options(method.Options):
        """See the module's docstring."""

        FAITHFUL = method.Options.FAITHFUL | {"subsets": False, "temperature": 0.1}
        temperature: PositiveFloat = 0.3
        subsets: bool = Field(default_factory=lambda given: given.get("dropout", True))
        reconstruction: bool = False
        width: int = Field(default=HIDDEN, ge=8, le=2048)  # of each single sensor's first layer

        @model_validator(mode="after")
        def _check_subsets(self) -> Self:
            if self.subsets and not self.dropout:
                raise InputError("`subsets` needs `dropout`. Set both to true, or both to false.")
            return self

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options)
        sizes, self.spread = self.feature_sizes, options.latent**0.5
        self.singles = nn.ModuleList(mlp(size, options.width, HIDDEN) for size in sizes)
        self.joint = mlp(sum(sizes) + options.subsets * len(sizes), 2 * HIDDEN, HIDDEN)
        self.head = nn.Sequential(
            nn.SiLU(), mlp(HIDDEN, HIDDEN, options.latent, activation=nn.SiLU)
        )
        if options.reconstruction:
            self.add_decoders(repeat(options.latent))

    def calibrate(
        self, readings: Mapping[str, np.ndarray], present: Mapping[str, np.ndarray]
    ) -> None:
        """Also refuse data on which the joint encoder would never be trained."""
        needed = min(2, len(self.optional)) if self.options.subsets else len(self.optional)
        if (np.sum([present[name] for name in self.optional], 0) >= needed).mean() < LEAST_JOINT:
            raise InputError(
                f"fusion.method=gmc learns from samples with {needed} sensors together, and under "
                f"{LEAST_JOINT:.0%} have so many. Use f2c, which learns from any gaps."
            )
        super().calibrate(readings, present)

    def scale(self) -> float:
        """The paper adds its loss to the task's as it is."""
        return 1.0 if self.options.faithful else SCALE * len(self.optional)

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """The joint embedding where it applies, and else the mean of the single ones."""
        count = torch.stack(present).float().sum(0)
        together = count >= (2 if self.options.subsets else len(features))
        known = not torch.onnx.is_in_onnx_export()  # a graph must be ready for any subset
        if known and together.all():
            return Fused(self._together(features, present), carry)
        if known and together.dim() == 2:
            return Fused(self._row_by_row(features, present, together), carry)
        mean = mean_of_present(self._alone(features), present)
        if known and not together.any():
            return Fused(mean, carry)
        return Fused(torch.where(together, self._together(features, present), mean), carry)

    def _row_by_row(self, features: list[Tensor], present: list[Tensor], joint: Tensor) -> Tensor:
        """The same for one subset a sample, with each network on only the rows that need it."""
        rows, share = joint[:, 0].nonzero()[:, 0], 1 / torch.stack(present).sum(0)
        codes = self._together([x[rows] for x in features], [here[rows] for here in present])
        state = codes.new_zeros(len(joint), self.options.latent).index_add(0, rows, codes)
        for single, x, here in zip(self.singles, features, present, strict=True):
            rows = (here & ~joint)[:, 0].nonzero()[:, 0]
            state = state.index_add(0, rows, share[rows] * self._embedded(single(x[rows])))
        return state

    def _embedded(self, codes: Tensor) -> Tensor:
        return functional.normalize(self.head(codes), dim=-1)

    def _alone(self, features: list[Tensor]) -> list[Tensor]:
        codes = [single(x) for single, x in zip(self.singles, features, strict=True)]
        return list(self._embedded(torch.stack(codes)).unbind())

    def _together(self, features: list[Tensor], present: list[Tensor]) -> Tensor:
        given = torch.cat(joined(features, present, flags=self.options.subsets), -1)
        return self._embedded(self.joint(given))

    def losses(self, batch: Batch) -> Losses:
        """See the module's docstring."""
        whole, count = batch.states[0, 0], len(batch.features)
        present = torch.cat(batch.present, -1)[0]
        if self.options.subsets and len(batch.masks) > 1:
            parts, here = batch.states[0, 1:], (batch.masks[1:] & present).any(-1)
        else:
            parts, here = torch.cat(self._alone(batch.features)), present.T
        losses = {"contrastive": count * _contrast(whole, parts, here, self.options.temperature)}
        if self.decoders:
            losses["reconstruction"] = self.errors(batch, batch.some_states()) / NOMINAL
        return losses


def _contrast(whole: Tensor, parts: Tensor, here: Tensor, temperature: float) -> Tensor:
    """The mean loss of parts [part, B, latent] against the whole [B, latent], where `here`."""
    rows = torch.cat([whole.expand_as(parts), parts], 1)
    itself = torch.eye(rows.shape[1], dtype=torch.bool, device=rows.device)
    counted = here.repeat(1, 2)
    logits = (rows / temperature @ rows.mT).masked_fill(itself | ~counted[:, None], -1e4)
    partners = (whole * parts).sum(-1).repeat(1, 2) / temperature
    return where(counted[..., None], logits.logsumexp(-1) - partners)
