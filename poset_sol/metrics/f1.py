"""Micro-averaged F1 at a threshold."""

from typing import Any

import torch
from torch import Tensor

from poset_sol.metrics.labels import LabelMetric


class F1(LabelMetric):
    """F1 over all pairs of a sample and a label, of the labels that score ``threshold`` or more.

    It takes the arguments of :class:`~poset_sol.metrics.labels.LabelMetric`, but by default counts
    samples without a true label: pass ``skip_unannotated=True`` for one namespace of several.

    Example:
        >>> F1()(torch.tensor([[0.9, 0.6, 0.1]]), torch.tensor([[1, 0, 1]])).item()
        0.5
    """

    higher_is_better = True
    counts: Tensor

    def __init__(
        self, threshold: float = 0.5, *, skip_unannotated: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(skip_unannotated=skip_unannotated, **kwargs)
        if not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1, got {threshold}")
        self.threshold = threshold
        self.add_state("counts", torch.zeros(3, dtype=torch.int64), dist_reduce_fx="sum")

    def update(self, probabilities: Tensor, target: Tensor, missing: Tensor | None = None) -> None:
        probabilities, target, missing, _ = self._select(probabilities, target, missing)
        # In half precision the threshold itself would be rounded.
        wide = torch.promote_types(probabilities.dtype, torch.float32)
        predicted = probabilities.to(wide) >= self.threshold
        true = target.sum() + missing.long().sum()
        self.counts += torch.stack([(predicted & target).sum(), predicted.sum(), true])

    def compute(self) -> Tensor:
        right, predicted, true = self.counts
        return 2 * right / (predicted + true).clamp(min=1)
