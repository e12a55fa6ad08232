"""One training batch, as a method's losses see it."""

from dataclasses import dataclass

import torch
from torch import Tensor

WARM_UP = 0.2  # of the training, over which a KL term's weight rises to its full value


@dataclass(frozen=True)
class Batch:
    """Tensors are [time, batch, ...]. Lists have an entry for each optional sensor."""

    features: list[Tensor]
    present: list[Tensor]  # bool [..., 1]: false in the data's own gaps
    targets: list[Tensor]  # for the decoders; empty if the method has none
    context: Tensor
    sent: Tensor
    subsets: Tensor  # bool [subset, sensor], from the complete to the empty: `evidence.subsets`
    masks: Tensor  # bool [subset, batch, sensor]: those that were fused, the complete one first
    states: Tensor  # [time, subset, batch, latent]: what `fuse` made of them
    progress: float  # from 0 to 1

    @property
    def warmth(self) -> float:
        """The share of a KL term that counts by now."""
        return min(self.progress / WARM_UP, 1)

    def within(self, kept: Tensor) -> list[Tensor]:
        """`present`, where it is also `kept` [..., sensor]."""
        return [here & kept[..., index : index + 1] for index, here in enumerate(self.present)]

    def thinned(self, *, proper: bool = False) -> list[Tensor]:
        """`present` within a subset that is drawn for each tick: not none, nor all if `proper`."""
        drawn = torch.randint(int(proper), len(self.subsets) - 1, self.sent.shape[:2])
        return self.within(self.subsets[drawn])

    def some_states(self) -> Tensor:
        """For each sample, the state of one of the subsets."""
        _, count, samples, _ = self.states.shape
        return self.states[:, torch.randint(count, (samples,)), torch.arange(samples)]


def where(here: Tensor, losses: Tensor) -> Tensor:
    """The mean of losses [...], with zero in place of those whose flag [..., 1] is not set."""
    return torch.where(here[..., 0], losses, 0).mean()
