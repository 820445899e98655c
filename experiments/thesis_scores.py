"""Micro-averaged F1 of one trained model, on each set of terms that the experiments compare."""

from typing import NamedTuple

import numpy as np

from poset_sol.datamodules import PosetDataModule
from poset_sol.metrics.curves import THRESHOLDS, score_levels
from poset_sol.tasks import Task

HALF = int(np.abs(THRESHOLDS - 0.5).argmin())


class Predictions(NamedTuple):
    """``[proteins, terms]`` each: how many thresholds a score reaches, and whether it is true."""

    levels: np.ndarray
    truth: np.ndarray

    def on(self, terms: np.ndarray) -> "Predictions":
        return Predictions(self.levels[:, terms], self.truth[:, terms])

    def annotated(self) -> "Predictions":
        """Without the proteins that have none of these terms."""
        rows = self.truth.any(axis=1)
        return Predictions(self.levels[rows], self.truth[rows])

    def f1(self) -> np.ndarray:
        """F1 over all pairs of a protein and a term, at each threshold."""
        right, predicted = _reaching(self.levels[self.truth]), _reaching(self.levels)
        return 2 * right / np.maximum(predicted + self.truth.sum(), 1)


def measure(
    model: Task, data: PosetDataModule, splits: list[str], reduced: int, rare: int
) -> dict[str, float]:
    """F1 under the keys ``split/terms``, each at the threshold that is best for it on validation.

    Args:
        model: Trained on ``data``.
        data: The proteins.
        splits: Of ``val``, ``test``, and ``redrawn``: as many proteins as the test split has, drawn
            from all three splits, which is what splitting anew after training would test on.
        reduced: The terms of the reduced ontology have at least this many training proteins.
        rare: Rare terms have fewer than this many.
    """
    counts, specific = data.sets["train"].target.sum(axis=0), model.schema.poset.ranks > 0

    def views(split: str) -> dict[str, Predictions]:
        everything = _predict(model, data, split)
        common = everything.on(specific & (counts >= reduced))
        return {
            "all": everything.on(specific),
            "all+root": everything,
            "rare": everything.on(specific & (counts < rare)),
            "reduced": common,
            "reduced+root": everything.on(counts >= reduced),
            "reduced, annotated": common.annotated(),
        }

    curves = {
        split: {name: view.f1() for name, view in views(split).items()}
        for split in {"val", *splits}
    }
    scores = {}
    for split in splits:
        for name, f1 in curves[split].items():
            scores[f"{split}/{name}"] = float(f1[curves["val"][name].argmax()])
        scores[f"{split}/reduced, at 0.5"] = float(curves[split]["reduced"][HALF])
    return scores


def _predict(model: Task, data: PosetDataModule, split: str) -> Predictions:
    sets = list(data.sets.values()) if split == "redrawn" else [data.sets[split]]
    samples = [sample for each in sets for sample in each.samples]
    truth = np.concatenate([each.target.toarray() for each in sets])
    if split == "redrawn":
        rows = np.random.default_rng(0).choice(len(samples), len(data.sets["test"]), replace=False)
        samples, truth = [samples[row] for row in rows], truth[rows]
    return Predictions(score_levels(model.predict(samples).numpy()), truth)


def _reaching(levels: np.ndarray) -> np.ndarray:
    return np.bincount(levels.ravel(), minlength=len(THRESHOLDS) + 1)[:0:-1].cumsum()[::-1]
