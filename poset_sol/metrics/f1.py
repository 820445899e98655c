"""F1 at a threshold, micro- and macro-averaged."""

from typing import Any

import torch
from torch import Tensor

from poset_sol.metrics.labels import LabelMetric


class ThresholdMetric(LabelMetric):
    """Base of the metrics for which a label is predicted if it scores ``threshold`` or more.

    A boolean tensor of predicted labels may stand for the probabilities. The other arguments are
    those of :class:`~poset_sol.metrics.labels.LabelMetric`, but by default samples without a true
    label count: pass ``skip_unannotated=True`` for one namespace of several.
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

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        missing: Tensor | None = None,
        ignored: Tensor | None = None,
    ) -> None:
        probabilities, target, missing, _ = self._select(probabilities, target, missing, ignored)
        self._count(probabilities >= self.threshold, target, missing.long())

    def _count(self, predicted: Tensor, target: Tensor, missing: Tensor) -> None:
        raise NotImplementedError


class F1(ThresholdMetric):
    """Micro-averaged F1: over all pairs of a sample and a label.

    Example:
        >>> F1()(torch.tensor([[0.9, 0.6, 0.1]]), torch.tensor([[1, 0, 1]])).item()
        0.5
    """

    def __init__(self, threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        self.add_state("counts", torch.zeros(3, dtype=torch.int64), dist_reduce_fx="sum")

    def _count(self, predicted: Tensor, target: Tensor, missing: Tensor) -> None:
        right, true = (predicted & target).count_nonzero(), target.count_nonzero() + missing.sum()
        self.counts.add_(torch.stack([right, predicted.count_nonzero(), true]))

    def compute(self) -> Tensor:
        right, predicted, true = self.counts
        return 2 * right / (predicted + true).clamp(min=1)


class MacroF1(ThresholdMetric):
    """The mean of each label's F1, over the labels that are true for some sample.

    Args:
        num_labels: The columns of ``probabilities``.
        threshold: The lowest score of a predicted label.

    Example:
        >>> scores = torch.tensor([[0.9, 0.6, 0.1], [0.8, 0.1, 0.1]])
        >>> MacroF1(3)(scores, torch.tensor([[1, 0, 0], [1, 1, 0]])).item()
        0.5
    """

    def __init__(self, num_labels: int, threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        shape = 3, int(self._columns(num_labels)[1].sum())
        self.add_state("counts", torch.zeros(shape, dtype=torch.int64), dist_reduce_fx="sum")

    def _count(self, predicted: Tensor, target: Tensor, missing: Tensor) -> None:
        if target.shape[1] != self.counts.shape[1]:
            raise ValueError(f"expected {self.counts.shape[1]} labels, got {target.shape[1]}")
        # torch adds bytes several times faster than it widens them, and 255 rows cannot overflow.
        for block in torch.stack([predicted & target, predicted, target]).split(255, dim=1):
            self.counts.add_(block.view(torch.uint8).sum(1, dtype=torch.uint8))

    def compute(self) -> Tensor:
        right, predicted, true = self.counts
        return (2 * right / (predicted + true).clamp(min=1)).sum() / true.count_nonzero().clamp(
            min=1
        )
