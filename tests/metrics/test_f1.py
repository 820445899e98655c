import pytest
import torch
from sklearn.metrics import f1_score

from poset_sol.metrics import F1


@pytest.mark.parametrize("threshold", [0.2, 0.5])
def test_against_scikit_learn(threshold):
    scores, noise = torch.rand(2, 50, 6, generator=torch.Generator().manual_seed(0))
    target = noise < scores / 3
    metric = F1(threshold, exclude=[0])
    for batch in zip(scores.split(7), target.split(7), strict=True):
        metric.update(*batch)
    expected = f1_score(target[:, 1:], scores[:, 1:] >= threshold, average="micro")
    assert metric.compute().item() == pytest.approx(expected)


def test_unknown_samples_and_missing_labels():
    scores, target = torch.ones(2, 2), torch.tensor([[1, 0], [0, 1]])
    assert F1(terms=[0])(scores, target) == pytest.approx(2 / 3)
    assert F1(terms=[0], skip_unannotated=True)(scores, target) == 1
    assert F1(terms=[0], skip_unannotated=True)(scores, target, torch.tensor([2, 0])) == 0.5
