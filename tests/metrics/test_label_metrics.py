"""The metrics of tables and images, against scikit-learn and their definitions."""

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from poset_sol.metrics.average_precision import AUPRC, MeanAveragePrecision
from poset_sol.metrics.f1 import F1, MacroF1
from poset_sol.metrics.hierarchical import (
    HierarchicalF1,
    HierarchicalPrecision,
    HierarchicalRecall,
)
from poset_sol.metrics.subset_accuracy import SubsetAccuracy
from poset_sol.order import Poset


def case(seed, dtype=torch.float32, rows=300, labels=5):
    """Scores with ties, zeros and ones; label 0 is never true and label 1 always ignored."""
    random = torch.Generator().manual_seed(seed)
    scores, noise, hidden = torch.rand(3, rows, labels, generator=random, dtype=torch.float64)
    scores = (scores.round(decimals=1) if seed % 2 else scores).to(dtype)
    target, ignored = noise < scores, hidden < 0.2
    target[:, 0], ignored[:, 1] = False, True
    return scores, target, ignored


def value(metric, scores, target, missing=None, ignored=None):
    for rows in (*torch.arange(len(scores)).split(270), []):
        metric.update(*(x if x is None else x[rows] for x in (scores, target, missing, ignored)))
    return pytest.approx(metric.compute().item(), abs=1e-6)


def interpolated(true, scores, steps=None):
    """The mean best precision at or beyond each tenth of recall, or each recall that is reached."""
    points = [(true[scores >= s].sum(), (scores >= s).sum()) for s in set(scores)]
    steps, first = (steps, 0) if steps else (true.sum(), 1)
    wanted = true.sum() * np.arange(first, steps + 1)
    return np.mean([max(r / n for r, n in points if steps * r >= least) for least in wanted])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("seed", range(2))
def test_as_scikit_learn_on_the_cells_that_count(seed, dtype):
    scores, target, ignored = case(seed, dtype)
    s, t, kept = scores.double().numpy(), target.numpy(), ~ignored.numpy()
    columns = [(t[kept[:, j], j], s[kept[:, j], j]) for j in (2, 3, 4)]
    expected = [
        (AUPRC(), average_precision_score(t[kept], s[kept])),
        (MeanAveragePrecision(), np.mean([average_precision_score(*c) for c in columns])),
        (MeanAveragePrecision("11point"), np.mean([interpolated(*c, 10) for c in columns])),
        (MeanAveragePrecision("envelope"), np.mean([interpolated(*c) for c in columns])),
        (F1(), f1_score(t[kept], s[kept] >= 0.5)),
        (MacroF1(5), np.mean([f1_score(y, p >= 0.5) for y, p in columns])),
        (MacroF1(5, exclude=[2]), np.mean([f1_score(y, p >= 0.5) for y, p in columns[1:]])),
        (SubsetAccuracy(), accuracy_score(t & kept, (s >= 0.5) & kept)),
    ]
    for metric, wanted in expected:
        assert value(metric, scores, target, None, ignored) == wanted, metric


def test_curves_agree_with_the_metrics_at_each_threshold():
    scores, target, ignored = case(1)
    arguments = scores, target, (torch.arange(300) % 7 == 0).long(), ignored
    ranking, thresholds = AUPRC(), np.array([0, 0.1, 0.3, 0.35, 0.7, 1])
    ranking.update(*arguments)
    cells = ranking.cells()
    for kind, curve in (F1, cells.f1_curve), (SubsetAccuracy, cells.subset_accuracy_curve):
        assert curve(thresholds).tolist() == [value(kind(t), *arguments) for t in thresholds]


def test_labels_without_a_column_count_against_recall():
    scores, target, missing = torch.eye(2), torch.eye(2), torch.tensor([2, 0])
    assert value(AUPRC(), scores, target, missing) == 0.5
    assert value(SubsetAccuracy(), scores, target, missing) == 0.5
    assert value(F1(), scores, target, missing) == 2 / 3


def test_rounding_past_the_ends_is_not_taken_for_logits():
    scores, target = torch.tensor([[1.0000001, 0.4, -0.0, -1e-7]]), torch.tensor([[1, 1, 0, 1]])
    assert value(AUPRC(), scores, target) == (1 + 1 + 3 / 4) / 3
    with pytest.raises(ValueError, match="expected probabilities"):
        AUPRC().update(scores * 3, target)


def test_float64_is_not_rounded_into_ties():
    scores = torch.tensor([[1 - 1e-12, 1 - 2e-12]], dtype=torch.float64)
    assert value(AUPRC(), scores, torch.tensor([[1, 0]])) == 1


def test_forward_casts_and_reset_keep_the_state_right():
    scores, target, _ = case(0)
    metric = AUPRC()
    assert metric(scores[:9], target[:9]).item() == value(AUPRC(), scores[:9], target[:9])
    metric.to(torch.half)(scores[9:].T.contiguous().T, target[9:])
    assert metric.compute().item() == value(AUPRC(), scores, target)
    metric.reset()
    assert value(metric, scores[:0], target[:0]) == 0


def test_hierarchical_measures_count_each_ancestor_once():
    poset = Poset.from_edges([("r", "a"), ("r", "b"), ("a", "c"), ("b", "c")])
    scores, target, _ = case(2, labels=4, rows=20)

    def closed(row):
        return {x for i in row.nonzero()[:, 0] for x in poset.down_set(poset.elements[i])} - {"r"}

    sets = [(closed(s >= 0.8), closed(t)) for s, t in zip(scores, target, strict=True)]
    right, predicted, true = np.sum([(len(p & t), len(p), len(t)) for p, t in sets], axis=0)
    for kind, wanted in [
        (HierarchicalPrecision, right / predicted),
        (HierarchicalRecall, right / true),
        (HierarchicalF1, 2 * right / (predicted + true)),
    ]:
        assert value(kind(poset, 0.8, exclude=[0]), scores, target) == wanted
