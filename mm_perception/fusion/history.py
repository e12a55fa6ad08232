"""A sensor's `history`: its last few ticks side by side, the newest first.

Where a tick had no reading, as before an episode's start, the next newer one is repeated.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def kept_size(size: int, length: int) -> int:
    """What is carried from tick to tick: each earlier feature, and whether there was one."""
    return (length - 1) * (size + 1)


def advance(feature: Tensor, here: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The stack of a new feature [batch, size] that may not be `here`, and what to keep."""
    if not kept.shape[1]:
        return feature, kept
    past = kept.split(feature.shape[1] + 1, 1)
    stack = _filled(feature, [(its[:, :-1], its[:, -1:] > 0.5) for its in past])
    return stack, torch.cat([torch.where(here, feature, 0), here.float(), *past[:-1]], 1)


def over(values: Tensor, present: Tensor, length: int, lead: int) -> Tensor:
    """The stacks of windows [time, batch, ...] with flags [time, batch, 1], from tick `lead` on."""
    if length == 1:
        return values[lead:]
    flat, spans = values.flatten(2), [slice(lead - age, -age) for age in range(1, length)]
    return _filled(flat[lead:], [(flat[span], present[span]) for span in spans])


def _filled(newest: Tensor, past: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    stack = [newest]
    for values, here in past:
        stack.append(torch.where(here, values, stack[-1]))
    return torch.cat(stack, -1)
