import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy

import poset_sol as ps
from poset_sol.heads.consistency import consistency_rule
from tests import oracles

RULES = ["max", "min", "conditional"]


def build(order):
    size, edges = order
    torch.manual_seed(size)
    return ps.Poset.from_edges(edges, range(size)), torch.tensor(oracles.leq_matrix(size, edges))


@pytest.mark.parametrize("name", RULES)
@given(order=oracles.orders, spread=st.sampled_from([1, 20, 1e4, 1e38]))
def test_no_child_scores_above_a_parent_for_any_logits(name, order, spread):
    poset, leq = build(order)
    rule, logits = consistency_rule(name, poset), (spread * torch.randn(64, len(poset)))
    for dtype in torch.float32, torch.bfloat16:
        scores = rule(logits.to(dtype))
        assert scores.dtype == torch.float32
        assert ((scores >= 0) & (scores <= 1)).all()
        assert (scores[:, :, None] >= scores[:, None])[:, leq].all()


@given(oracles.orders)
def test_the_maximum_and_its_loss_are_the_dense_ones(order):
    poset, leq = build(order)
    rule = consistency_rule("max", poset)
    logits = torch.randn(6, len(poset), dtype=torch.float64, requires_grad=True)
    target = ((torch.rand(6, len(poset)) < 0.2).double() @ leq.T.double() > 0).double()

    def raised(scores):
        return (leq * scores[:, None]).amax(2)

    p = logits.sigmoid()
    expected = binary_cross_entropy(
        (1 - target) * raised(p) + target * raised(p * target), target, reduction="none"
    )
    actual = rule.loss(logits, target)
    torch.testing.assert_close((rule(logits), actual), (raised(p), expected))
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), logits) for y in (actual, expected)))


@given(oracles.orders)
def test_the_minimum_is_the_dense_one_and_leaves_the_loss_alone(order):
    poset, leq = build(order)
    rule, logits = consistency_rule("min", poset), torch.randn(6, len(poset))
    p, target = logits.sigmoid(), torch.ones_like(logits)
    assert torch.equal(rule(logits), p[:, :, None].where(leq, 1).amin(1))
    torch.testing.assert_close(rule.loss(logits, target), -p.log())


@pytest.mark.parametrize("seed", range(4))
def test_the_conditional_loss_is_a_distribution_whose_marginals_are_the_scores(seed):
    poset, leq = build(oracles.random_order(seed, 7, 0.4))
    sets = torch.tensor(list(itertools.product([0.0, 1.0], repeat=7)), dtype=torch.float64)
    closed = sets[((sets @ leq.T.double() > 0) == sets).all(1)]
    rule, logits = consistency_rule("conditional", poset), torch.randn(7, dtype=torch.float64)
    probabilities = (-rule.loss(logits.expand_as(closed), closed).sum(1)).exp()
    assert np.isclose(probabilities.sum(), 1)
    torch.testing.assert_close(probabilities @ closed, rule(logits))


@pytest.mark.parametrize("name", [*RULES, "none"])
def test_losses_stay_finite_in_half_precision_and_weigh_positives(name):
    rule = consistency_rule(name, ps.chain(3))
    logits = torch.tensor([[-6e4, -6e4, 6e4]], dtype=torch.float16, requires_grad=True)
    target = torch.tensor([[True, True, False]])
    loss = rule.loss(logits, target, torch.full((3,), 2.0))
    loss.sum().backward()
    assert logits.grad.isfinite().all()
    torch.testing.assert_close(loss, rule.loss(logits, target) * torch.tensor([2, 2, 1]))


def test_bad_arguments():
    with pytest.raises(ValueError, match="must be one of"):
        consistency_rule("mean", ps.chain(3))
    with pytest.raises(ValueError, match=r"\[..., 3\], got \[2, 4\]"):
        consistency_rule("max", ps.chain(3))(torch.ones(2, 4))
