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

    wrong: Tensor
    samples: Tensor

    def __init__(self, threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        self.add_state("wrong", torch.tensor(0), dist_reduce_fx="sum")
        self.add_state("samples", torch.tensor(0), dist_reduce_fx="sum")

    def _count(self, predicted: Tensor, target: Tensor, missing: Tensor) -> None:
        wrong = (predicted ^ target).view(torch.uint8).any(dim=1).logical_or(missing)
        self.wrong.add_(wrong.count_nonzero())
        self.samples.add_(target.shape[0])

    def compute(self) -> Tensor:
        return (self.samples - self.wrong) / self.samples.clamp(min=1)
