import copy
import math

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from poset_sol import Poset
from poset_sol.heads.asymmetric import AsymmetricHead, AsymmetricLoss

SETTINGS = [(4, 0, 0.05), (2, 1, 0), (0.5, 0.5, 0.2), (0, 0, 0.05)]
LOGITS = torch.linspace(-9, 9, 20, dtype=torch.float64)
TARGET = torch.arange(20) % 2


def definition(logit, true, gamma_negative, gamma_positive, margin):
    p = 1 / (1 + math.exp(-logit))
    if true:
        return -((1 - p) ** gamma_positive) * math.log(p)
    return -(max(p - margin, 0) ** gamma_negative) * math.log(1 - max(p - margin, 0))


@pytest.mark.parametrize("settings", SETTINGS)
def test_values_and_two_derivatives(settings):
    loss = AsymmetricLoss(*settings)
    expected = [definition(*cell, *settings) for cell in zip(LOGITS, TARGET, strict=True)]
    assert loss(LOGITS, TARGET).tolist() == pytest.approx(expected)
    arguments = (lambda x: loss(x, TARGET), LOGITS.clone().requires_grad_())
    assert torch.autograd.gradcheck(*arguments, fast_mode=True)
    assert torch.autograd.gradgradcheck(*arguments, fast_mode=True)


@pytest.mark.parametrize("settings", SETTINGS)
def test_extreme_logits_in_half_precision(settings):
    logits = torch.tensor([-6e4, -30, 30, 6e4] * 2, dtype=torch.half, requires_grad=True)
    cells = AsymmetricLoss(*settings)(logits, torch.arange(8) // 4)
    cells.sum().backward()
    assert cells.isfinite().all()
    assert logits.grad.isfinite().all()


def test_without_asymmetry_it_is_the_cross_entropy():
    weight = torch.linspace(1, 3, 20, dtype=torch.float64)
    expected = binary_cross_entropy_with_logits(
        LOGITS, TARGET.double(), pos_weight=weight, reduction="none"
    )
    torch.testing.assert_close(AsymmetricLoss(0, 0, 0)(LOGITS, TARGET, weight), expected)


def test_the_head_uses_it_on_the_known_cells():
    head = copy.deepcopy(AsymmetricHead(3, Poset.from_edges([], "abc")))
    logits, target = torch.tensor([[1.0, 2, 3]]), torch.tensor([[1.0, 0, 0]])
    expected = (definition(1, 1, 4, 0, 0.05) + definition(2, 0, 4, 0, 0.05)) / 2
    assert head.loss(logits, target, torch.tensor([[1, 1, 0]])).item() == pytest.approx(expected)


def test_bad_settings():
    with pytest.raises(ValueError, match="margin"):
        AsymmetricLoss(margin=1)
