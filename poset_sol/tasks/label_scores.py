"""The measures of a pass over tables or images: AU(PRC), mAP, F1 and subset accuracy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.metrics.average_precision import AUPRC
from poset_sol.metrics.f1 import MacroF1
from poset_sol.metrics.hierarchical import HierarchicalF1
from poset_sol.metrics.inconsistency import InconsistencyRate
from poset_sol.metrics.ranked import RankedCells
from poset_sol.metrics.subset_accuracy import SubsetAccuracy
from poset_sol.tasks.passes import DEFAULT_THRESHOLD, Scores

# Nearest to one half first, which so wins a tie.
_THRESHOLDS = np.array(sorted(range(1, 100), key=lambda step: abs(step - 50))) / 100
_SUBSETS = "subset accuracy"


class LabelScores(Scores):
    """Scores over all labels but ``schema.unscored``, without ignored cells.

    Validation chooses two thresholds. One gives the best micro-F1, and serves every F1, precision
    and recall. Subset accuracy has its own, which stays at one half, the most probable set of
    independent labels, unless another is better by more than a standard error.

    Args:
        schema: The labels. With ``measures="voc"``, the devkits' two kinds of mAP are added.
        own_sets: The model predicts a set of its own, on which subset accuracy is measured. Its
            outputs are then ``[batch, 2 * labels]``: probabilities, then that set as 0 and 1.
    """

    def __init__(self, schema: Schema, own_sets: bool = False) -> None:
        super().__init__()
        self.schema = schema
        self.ranking = AUPRC(exclude=schema.unscored)
        self.inconsistency = InconsistencyRate(schema.poset)
        self.sets = SubsetAccuracy(exclude=schema.unscored) if own_sets else None

    def update(self, outputs: Tensor, batch: Batch) -> None:
        ignored = batch.ignored
        if not batch.known.all():
            unknown = ~batch.known[:, self.schema.part_index]
            ignored = unknown if ignored is None else ignored | unknown
        truth = batch.target, batch.missing.sum(dim=1), ignored
        if self.sets is not None:
            outputs, predicted = outputs.chunk(2, dim=1)
            self.sets.update(predicted, *truth)
        self.ranking.update(outputs, *truth)
        self.inconsistency.update(outputs)

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        cells, parts = self.ranking.cells(), self.schema.parts
        if thresholds is None:
            threshold = float(_THRESHOLDS[cells.f1_curve(_THRESHOLDS).argmax()])
        else:
            threshold = thresholds.get(parts[0], DEFAULT_THRESHOLD)
        chosen = dict.fromkeys(parts, threshold)
        f1, f1_at_half = cells.f1_curve(np.array([threshold, 0.5]))
        results = {
            "auprc": cells.micro_average_precision(),
            "map": cells.mean_average_precision(),
            "f1": f1,
            "f1_at_half": f1_at_half,
            "threshold": threshold,
            "inconsistency": self.inconsistency.compute(),
            **self._at(cells, threshold),
        }
        if self.schema.measures == "voc":
            results["map_11point"] = cells.mean_average_precision("11point")
            results["map_envelope"] = cells.mean_average_precision("envelope")
        if self.sets is not None:
            results["subset_accuracy"] = self.sets.compute()
        else:
            given = None if thresholds is None else thresholds.get(_SUBSETS, DEFAULT_THRESHOLD)
            results |= _subset_accuracy(cells, given)
            chosen[_SUBSETS] = float(results["subset_threshold"])
        return {key: float(value) for key, value in results.items()}, chosen

    def _at(self, cells: RankedCells, threshold: float) -> dict[str, Any]:
        """The measures that need each label's decisions, from the cells of all processes."""
        poset = self.schema.poset
        if self.schema.unscored:
            scored = np.setdiff1d(np.arange(len(poset)), self.schema.unscored)
            poset = poset.restrict([poset.elements[label] for label in scored])
        macro = MacroF1(len(poset), sync_on_compute=False)
        closed = HierarchicalF1(poset, sync_on_compute=False)
        for block in cells.decisions(threshold):
            tensors: Any = [None if part is None else torch.from_numpy(part) for part in block]
            macro.update(*tensors)
            closed.update(*tensors)
        right, predicted, true = closed.counts.tolist()
        return {
            "macro_f1": macro.compute(),
            "hierarchical_precision": right / max(predicted, 1),
            "hierarchical_recall": right / max(true, 1),
            "hierarchical_f1": closed.compute(),
        }


def _subset_accuracy(cells: RankedCells, threshold: float | None) -> dict[str, Any]:
    candidates = _THRESHOLDS if threshold is None else np.array([0.5, threshold])
    curve, best = cells.subset_accuracy_curve(candidates), -1
    if threshold is None:
        error = math.sqrt(curve.max() * (1 - curve.max()) / max(len(cells.keys), 1))
        best = int(curve.argmax()) if curve.max() - curve[0] > error else 0
    return {
        "subset_accuracy": curve[best],
        "subset_accuracy_at_half": curve[0],
        "subset_threshold": candidates[best],
    }
