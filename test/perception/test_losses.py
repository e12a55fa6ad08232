"""The papers' terms, against closed forms and against sums that are written out."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Independent, Normal, kl_divergence

from mm_perception.fusion import METHODS, checked_options, gaussians
from mm_perception.fusion.decoders import NOMINAL
from mm_perception.fusion.f2c import BOUND, PAPER_WEIGHT, PRIOR
from mm_perception.fusion.gaussians import Gaussian
from mm_perception.rig import Rig

RIG = Rig(rate=10, sensors={name: {"kind": "vector", "names": ["x", "y"]} for name in "ab"})
YES, NO = torch.tensor([True]), torch.tensor([False])


def normal(gaussian):
    return Independent(Normal(gaussian.mean, gaussian.precision.rsqrt()), 1)


def drawn(seed):
    torch.manual_seed(seed)
    return [
        Gaussian(3 * torch.randn(4).double(), (2 * torch.randn(4).double()).exp()) for _ in "pq"
    ]


@given(st.integers(0, 1000))
def test_the_divergences_and_the_density_are_the_closed_forms(seed):
    p, q = drawn(seed)
    there, back = kl_divergence(normal(p), normal(q)), kl_divergence(normal(q), normal(p))
    torch.testing.assert_close(gaussians.kl(p, q), there)
    torch.testing.assert_close(gaussians.symmetric_kl(p, q), there + back)
    variance = 1 / p.precision
    torch.testing.assert_close(
        gaussians.kl(p), (variance + p.mean**2 - 1 - variance.log()).sum() / 2
    )
    torch.testing.assert_close(p.log_density(q.mean), normal(p).log_prob(q.mean))


@given(st.integers(0, 1000), st.sampled_from([0, 1]))
def test_a_product_of_experts_has_the_product_of_their_densities(seed, prior):
    p, q = drawn(seed)
    absent = Gaussian(p.mean * np.nan, p.precision)
    both = gaussians.product([(p, YES), (absent, NO), (q, YES)], 0 * p.mean, prior)
    points = torch.randn(5, 4).double()
    factors = (
        normal(p).log_prob(points) + normal(q).log_prob(points) - prior * points.square().sum(1) / 2
    )
    ratio = normal(both).log_prob(points) - factors
    torch.testing.assert_close(ratio, ratio[0].expand(5))


def test_a_product_of_no_expert_is_the_standard_normal():
    zero = torch.zeros(4)
    torch.testing.assert_close(gaussians.product([], zero, 0), gaussians.standard(zero))


def fix(expert, mean, precision, bound=gaussians.LOG_PRECISION):
    layer = expert.network[-1]
    raw = bound * math.atanh(math.log(precision) / bound)
    layer.weight.data[:], layer.bias.data[:] = 0, torch.tensor([mean, raw])


def method_of(name, **options):
    torch.manual_seed(0)
    options = {"method": name, "faithful": True, "latent": 1} | options
    return METHODS[name](RIG, checked_options(options))


def terms(method, readings=None):
    """Unscaled, after the warm-up. By default every reading is 1."""
    readings = readings or dict.fromkeys("ab", torch.ones(1, 4000, 2))
    count = readings["a"].shape[1]
    present = torch.ones(1, count, 2, dtype=torch.bool)
    losses = method.unroll(readings, present, torch.ones(1, count, 0), None, 1.0)[1]
    return {name: term.item() * method.scale() for name, term in losses.items()}


def fixed(name):
    """Experts N(1, 1/3) and N(5, 1), and decoders that say 0."""
    method = method_of(name)
    fix(method.experts[0], 1, 3)
    fix(method.experts[1], 5, 1)
    for decoder in method.decoders:
        decoder.network[-1].weight.data[:] = decoder.network[-1].bias.data[:] = 0
    return method


def kl(p, q=(0, 1)):
    """Of two (mean, precision)."""
    return kl_divergence(Normal(p[0], p[1] ** -0.5), Normal(q[0], q[1] ** -0.5)).item()


def test_f2c_weighs_each_expert_by_its_inverse_variance():
    method, nothing = method_of("f2c", faithful=False), torch.ones(1, 0)
    fix(method.experts[0], 1, 3, BOUND)
    fix(method.experts[1], 5, 1, BOUND)
    latent, _ = method(torch.ones(2, 1, 2), torch.ones(1, 2), nothing, nothing)
    assert latent.item() == pytest.approx((3 * 1 + 1 * 5) / (PRIOR + 3 + 1))


def test_f2c_has_no_prior_expert_and_the_papers_weights():
    assert terms(fixed("f2c")) == pytest.approx(
        {
            "reconstruction": 2 / 3 * PAPER_WEIGHT * 4,
            "transition": kl((2, 4)) / 3,
            "bottleneck": (kl((2, 4), (1, 3)) + kl((2, 4), (5, 1))) / 3,
        },
        rel=1e-4,
    )


def test_smuco_has_no_term_for_each_sensor():
    wanted = {"reconstruction": 2 * NOMINAL, "transition": kl((2, 4))}
    assert terms(fixed("smuco")) == pytest.approx(wanted, rel=1e-4)


def test_mvae_has_a_prior_expert_and_an_elbo_for_the_whole_and_for_each_sensor():
    assert terms(fixed("mvae")) == pytest.approx(
        {
            "reconstruction": 2 * NOMINAL,
            "kl": kl((3 / 4, 4)) + kl((5 / 2, 2)),
            "joint_reconstruction": 2 * NOMINAL,
            "joint_kl": kl((8 / 5, 5)),
        },
        rel=1e-4,
    )


def test_avae_pulls_its_experts_together_from_both_sides():
    found = terms(fixed("avae"))
    assert found["kl"] == pytest.approx(kl((1, 3)) + kl((5, 1)), rel=1e-4)
    assert found["association"] == pytest.approx(kl((1, 3), (5, 1)) + kl((5, 1), (1, 3)), rel=1e-4)


def test_mmvae_has_the_divergence_of_the_mixture():
    z = torch.linspace(-5, 12, 5000)
    mixture = (Normal(1, 3**-0.5).log_prob(z).exp() + Normal(5, 1).log_prob(z).exp()) / 2
    wanted = torch.trapezoid(mixture * (mixture.log() - Normal(0, 1).log_prob(z)), z)
    assert terms(fixed("mmvae"))["kl"] == pytest.approx(wanted.item(), rel=0.03)


def test_almas_product_has_a_prior_expert_and_is_pulled_to_each_proper_subsets():
    method = method_of("muse")
    fix(method.tops[0], 1, 3)
    fix(method.tops[1], 5, 1)
    whole, found = (8 / 5, 5), terms(method)
    apart = [kl(whole, part) + kl(part, whole) for part in ((3 / 4, 4), (5 / 2, 2))]
    assert found["top_kl"] == pytest.approx(kl(whole), rel=1e-4)
    assert found["subsets"] == pytest.approx(np.mean(apart), rel=0.03)


def test_gmc_contrasts_each_row_with_all_the_others_and_averages_an_incomplete_set():
    method, nothing = method_of("gmc", latent=3), torch.ones(5, 0)
    values = 5 * torch.randn(2, 5, 2)
    joint, *singles = (
        method(values, torch.tensor([mask] * 5), nothing, nothing)[0].detach()
        for mask in ([1.0, 1], [1.0, 0], [0.0, 1])
    )
    wanted = 0
    for single in singles:
        rows = torch.cat([joint, single])
        torch.testing.assert_close(rows.norm(dim=1), torch.ones(10))
        for row in range(10):
            similar = (rows @ rows[row] / 0.1).exp()
            wanted -= math.log(similar[(row + 5) % 10] / (similar.sum() - similar[row])) / 10
    found = terms(method, {"a": values[:1], "b": values[1:]})
    assert found == pytest.approx({"contrastive": wanted}, rel=1e-3)
