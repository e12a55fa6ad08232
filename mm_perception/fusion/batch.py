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
    subsets: Tensor  # bool [subset, sensor]: the complete one first; see `evidence.subsets`
    states: Tensor  # [time, subset, batch, latent]: what `fuse` made of each subset trained on
    progress: float  # from 0 to 1

    @property
    def warmth(self) -> float:
        """The share of a KL term that counts by now."""
        return min(self.progress / WARM_UP, 1)

    def within(self, kept: Tensor) -> list[Tensor]:
        """`present`, where it is also `kept` [..., sensor]."""
        return [here & kept[..., index : index + 1] for index, here in enumerate(self.present)]

    def thinned(self) -> list[Tensor]:
        """`present` within a subset that is drawn anew for each tick, and is not the empty one."""
        choices = self.subsets[self.subsets.any(1)]
        return self.within(choices[torch.randint(len(choices), self.sent.shape[:2])])

    def some_states(self) -> Tensor:
        """For each sample, the state of one of the subsets, other than the empty one."""
        _, count, samples, _ = self.states.shape
        return self.states[:, torch.randint(max(count - 1, 1), (samples,)), torch.arange(samples)]


def where(here: Tensor, losses: Tensor) -> Tensor:
    """The mean of losses [...], with zero in place of those whose flag [..., 1] is not set."""
    return torch.where(here[..., 0], losses, 0).mean()
