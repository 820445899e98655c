import numpy as np
import pytest
import torch

from poset_sol.metrics import AUPR, Coverage, Fmax, Smin
from tests.metrics.definitions import measures

METRICS = {"fmax": Fmax, "smin": Smin, "aupr": AUPR, "coverage": Coverage}


def sample(seed, rows=30, columns=12):
    random = np.random.default_rng(seed)
    target = random.random((rows, columns)) < 0.2
    scores = (0.7 * random.random(target.shape) + 0.3 * target).round(2)
    scores *= random.random((rows, 1)) < 0.8
    return torch.tensor(scores), torch.tensor(target), random.random(columns).round(1) * 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weighted", [False, True])
def test_one_namespace_with_a_root_and_a_short_vocabulary(seed, weighted):
    """Columns 2 to 9 are the namespace and 2 its root; the model lacks the terms 10 and 11."""
    scores, target, weights = sample(seed)
    weights = weights + (np.arange(12) >= 10) if weighted else np.ones(12)
    known = [i for i in range(len(target)) if target[i, 2:].any()]
    expected = measures(
        [{j: scores[i, j].item() for j in range(3, 10)} for i in known],
        [{j for j in range(3, 12) if target[i, j]} for i in known],
        weights.__getitem__,
    )
    missing = target[:, 10:].double() @ torch.tensor(weights[10:])
    for key, kind in METRICS.items():
        metric = kind(weights[:10] if weighted else None, terms=np.arange(10) >= 2, exclude=[2])
        metric.update(scores[:, :10], target[:, :10], missing)
        assert metric.compute().item() == pytest.approx(expected[key], abs=1e-6)
        if kind is Fmax:
            assert metric.best_threshold() == expected["threshold"]


def test_batches_and_casts_change_no_bit_and_the_state_does_not_grow():
    scores, target, weights = sample(0, rows=700)
    whole, parts = Smin(weights), Smin(weights).to(torch.bfloat16)
    whole.update(scores, target)
    for batch in zip(scores.split(33), target.split(33), strict=True):
        parts(*batch)
    parts.update(scores[:0], target[:0])
    assert torch.equal(whole.sums, parts.sums)
    assert parts.sums.shape == Smin().sums.shape


def test_a_score_rounded_past_one_is_still_a_probability():
    metric = Fmax()
    metric.update(torch.tensor([[1.0000001, 0.305]], requires_grad=True), torch.tensor([[1, 0]]))
    assert (metric.compute(), metric.best_threshold()) == (1, 0.31)


def test_predicting_nothing():
    batch = torch.zeros(2, 3, dtype=torch.bfloat16), torch.ones(2, 3)
    assert [kind()(*batch).item() for kind in METRICS.values()] == [0, 3, 0, 0]


@pytest.mark.parametrize(
    ("scores", "message"),
    [([[2.0, 0]], "probabilities, got values"), ([[np.nan, 0]], "nan"), ([[0.5]], r"\[1, 1\]")],
)
def test_logits_and_wrong_shapes_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        Fmax().update(torch.tensor(scores), torch.ones(1, 2))
