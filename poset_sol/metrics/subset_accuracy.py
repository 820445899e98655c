"""How often the whole set of labels is right."""

from typing import Any

import torch
from torch import Tensor

from poset_sol.metrics.f1 import ThresholdMetric


class SubsetAccuracy(ThresholdMetric):
    """The share of samples whose predicted labels are exactly the true ones.

    A sample with a ``missing`` label is wrong. Ignored cells may hold anything.

    Example:
        >>> scores = torch.tensor([[0.9, 0.1], [0.9, 0.6]])
        >>> SubsetAccuracy()(scores, torch.tensor([[1, 0], [1, 0]])).item()
        0.5
    """

    def __init__(self, threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        self.add_state("counts", torch.zeros(2, dtype=torch.int64), dist_reduce_fx="sum")

    def _count(self, predicted: Tensor, target: Tensor, missing: Tensor) -> None:
        wrong = (predicted ^ target).view(torch.uint8).any(dim=1).bool() | (missing > 0)
        self.counts[0] += (~wrong).sum()
        self.counts[1] += len(target)

    def compute(self) -> Tensor:
        right, samples = self.counts
        return right / samples.clamp(min=1)
