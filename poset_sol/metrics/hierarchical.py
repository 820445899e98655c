"""Precision, recall and F1 that give credit for right ancestors (Kiritchenko et al. 2006)."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.metrics.f1 import F1
from poset_sol.order import Poset


class HierarchicalF1(F1):
    """Micro-averaged F1 after the predicted and the true labels gain all their ancestors.

    So either may list only its most specific labels. On consistent scores and closed targets it
    equals :class:`~poset_sol.metrics.f1.F1`. Pass a root that every sample has as ``exclude``.

    Example:
        >>> poset = Poset.from_edges([("pet", "cat"), ("pet", "dog")])
        >>> HierarchicalF1(poset)(torch.tensor([[0.0, 0.9, 0.1]]), torch.tensor([[0, 0, 1]])).item()
        0.5
    """

    def __init__(self, poset: Poset, threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(threshold, **kwargs)
        self.poset = poset

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        missing: Tensor | None = None,
        ignored: Tensor | None = None,
    ) -> None:
        if target.shape[1:] != (len(self.poset),):
            raise ValueError(f"expected [batch, {len(self.poset)}], got {list(target.shape)}")
        probabilities, target = self._checked(probabilities, target, ignored)
        predicted = self._closed(probabilities >= self.threshold)
        super().update(predicted, self._closed(target), missing, ignored)

    def _closed(self, labels: Tensor) -> Tensor:
        if not (self.poset.covers.size and labels.numel()):
            return labels
        rows, columns = np.divmod(np.flatnonzero(labels.cpu().numpy()), labels.shape[1])
        starts = np.searchsorted(rows, np.arange(len(labels) + 1))
        seeds = sparse.csr_array((np.ones(len(rows), bool), columns, starts), labels.shape)
        return torch.from_numpy(self.poset.close_down(seeds).toarray()).to(labels.device)


class HierarchicalPrecision(HierarchicalF1):
    """The share of the predicted labels and their ancestors that is true."""

    def compute(self) -> Tensor:
        right, predicted, _ = self.counts
        return right / predicted.clamp(min=1)


class HierarchicalRecall(HierarchicalF1):
    """The share of the true labels and their ancestors that is predicted."""

    def compute(self) -> Tensor:
        right, _, true = self.counts
        return right / true.clamp(min=1)
