import pytest
import torch
from sklearn.metrics import average_precision_score, f1_score

from poset_sol.datamodules.inputs import Vectors
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.order import Poset
from poset_sol.tasks.label_scores import LabelScores

POSET = Poset.from_edges([("root", "a"), ("root", "b"), ("a", "c")])
SCHEMA = Schema(POSET, Vectors(1), torch.zeros(4), unscored=[0], measures="labels")


def scored(outputs, target, thresholds=None, **options):
    scores, rows = LabelScores(SCHEMA, **options), len(target)
    known, missing = torch.ones(rows, 1, dtype=torch.bool), torch.zeros(rows, 1, dtype=torch.long)
    scores.update(outputs, Batch(outputs, target.bool(), known, missing, torch.arange(rows)))
    return scores.compute(thresholds)


def test_validation_chooses_the_thresholds_and_test_applies_them():
    target = torch.tensor([[1, 1, 0, 1], [1, 0, 1, 0], [1, 1, 0, 0]]).repeat(9, 1)
    results, chosen = scored(target * 0.2 + 0.105, target)
    assert chosen == {"labels": 0.3, "subset accuracy": 0.3}
    assert results["f1"] == results["macro_f1"] == results["subset_accuracy"] == 1
    assert results["f1_at_half"] == results["subset_accuracy_at_half"] == 0
    results, _ = scored(target * 0.2, target, chosen)
    assert (results["auprc"], results["f1"], results["subset_accuracy"]) == (1, 0, 0)


def test_the_root_is_left_out():
    outputs, noise = torch.rand(2, 50, 4, generator=torch.Generator().manual_seed(0))
    target = noise < outputs
    results, _ = scored(outputs, target, {})
    assert results["auprc"] == pytest.approx(
        average_precision_score(target[:, 1:], outputs[:, 1:], average="micro")
    )
    assert results["map"] == pytest.approx(average_precision_score(target[:, 1:], outputs[:, 1:]))
    assert results["macro_f1"] == pytest.approx(
        f1_score(target[:, 1:], outputs[:, 1:] >= 0.5, average="macro")
    )


def test_a_model_of_sets_is_scored_on_its_own_set():
    target = torch.tensor([[1, 1, 0, 1], [1, 0, 1, 0]])
    outputs = torch.cat([target * 0.9, target[[0, 0]]], dim=1)
    results, chosen = scored(outputs, target, own_sets=True)
    assert (results["map"], results["subset_accuracy"], list(chosen)) == (1, 0.5, ["labels"])
