from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import f1_score

import poset_sol as ps
from experiments.thesis_scores import measure
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.metrics.curves import THRESHOLDS


def test_each_score_is_sklearns_f1_at_the_best_threshold_of_validation():
    rng, sets, truth = np.random.default_rng(0), {}, {}
    for split in "train", "val", "test":
        truth[split] = rng.random((100, 1)) < [1, 0.7, 0.5, 0.1]
        scores = 0.3 * truth[split] + 0.7 * rng.random((100, 4))
        sets[split] = LabelledSet(range(100), scores, None, sparse.csr_array(truth[split]))
    model = SimpleNamespace(  # It predicts its inputs.
        schema=SimpleNamespace(poset=ps.chain(4)), predict=lambda rows: torch.tensor(np.array(rows))
    )
    found = measure(model, SimpleNamespace(sets=sets), ["test"], reduced=30, rare=30)

    def f1(split, terms, threshold, annotated=False):
        rows = truth[split][:, 1] | (not annotated)
        true, scores = truth[split][rows][:, terms], sets[split].samples[rows][:, terms]
        return f1_score(true.ravel(), scores.ravel() >= threshold)

    views = {"all": [1, 2, 3], "all+root": [0, 1, 2, 3], "rare": [3], "reduced": [1, 2]}
    views |= {"reduced+root": [0, 1, 2], "reduced, annotated": [1, 2]}
    expected = {"test/reduced, at 0.5": f1("test", [1, 2], 0.5)}
    for name, terms in views.items():
        annotated = "annotated" in name
        best = THRESHOLDS[np.argmax([f1("val", terms, at, annotated) for at in THRESHOLDS])]
        expected[f"test/{name}"] = f1("test", terms, best, annotated)
    assert found == pytest.approx(expected)
