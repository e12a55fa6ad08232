"""Diagonal Gaussians: the experts of the variational methods, their product, and divergences."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mm_perception.fusion.layers import HIDDEN, mlp

LOG_PRECISION = 8.0  # its largest magnitude, which keeps every term finite


class Gaussian(NamedTuple):
    """Each is [..., dimensions]. The precision is 1 / sigma^2."""

    mean: Tensor
    precision: Tensor

    def sample(self) -> Tensor:
        """A draw through which gradients pass."""
        return self.mean + torch.randn_like(self.mean) * self.precision.rsqrt()

    def log_density(self, point: Tensor) -> Tensor:
        """log N(point), [...]."""
        distance = self.precision * (point - self.mean).square()
        return (self.precision.log() - distance - math.log(2 * math.pi)).sum(-1) / 2


class Expert(nn.Module):
    """A network that gives a Gaussian."""

    def __init__(self, given: int, made: int, depth: int, bound: float = LOG_PRECISION) -> None:
        super().__init__()
        self.network, self._bound = mlp(given, *[HIDDEN] * depth, 2 * made), bound

    def forward(self, given: Tensor) -> Gaussian:
        """The Gaussian for an input [..., given]."""
        mean, raw = self.network(given).chunk(2, -1)
        return Gaussian(mean, (self._bound * (raw / self._bound).tanh()).exp())


def standard(like: Tensor) -> Gaussian:
    """N(0, I)."""
    return Gaussian(torch.zeros_like(like), torch.ones_like(like))


def product(experts: Iterable[tuple[Gaussian, Tensor]], zero: Tensor, prior: float) -> Gaussian:
    """The product of those experts whose flag [..., 1] is set, and of N(0, 1 / prior).

        precision = prior + sum(1 / sigma^2)        mean = sum(mu / sigma^2) / precision

    It has the shape of `zero`. With no expert and no prior it is N(0, I).
    """
    weighted, total = zero, zero + prior
    for expert, here in experts:
        weighted = weighted + torch.where(here, expert.precision * expert.mean, 0)
        total = total + torch.where(here, expert.precision, 0)
    if not prior:
        total = torch.where(total > 0, total, 1)
    return Gaussian(weighted / total, total)


def kl(p: Gaussian, q: Gaussian | None = None) -> Tensor:
    """KL(p || q), [...]. By default q is N(0, I)."""
    q = standard(p.mean) if q is None else q
    ratio = q.precision / p.precision
    return (ratio - ratio.log() - 1 + q.precision * (p.mean - q.mean).square()).sum(-1) / 2


def symmetric_kl(p: Gaussian, q: Gaussian) -> Tensor:
    """KL(p || q) + KL(q || p)."""
    return kl(p, q) + kl(q, p)
