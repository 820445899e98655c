"""CAFA's protein-centric measures as torchmetrics, in memory that does not grow with the data."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from poset_sol.metrics.curves import (
    STATISTICS,
    THRESHOLDS,
    Curves,
    protein_statistics,
    score_levels,
)
from poset_sol.metrics.labels import LabelMetric

_ROWS_AT_ONCE = 256
# Sums are kept as integer multiples of this, so they do not depend on how proteins were split
# among batches and processes, and casting a model to another float type cannot touch them.
_UNIT = 2.0**-24


class CurveMetric(LabelMetric):
    """Base of the measures that are read off :class:`~poset_sol.metrics.curves.Curves`.

    Scores are taken as they are; ``poset-sol evaluate`` first raises each to the highest of its
    descendants, which changes nothing if they are consistent. Other arguments are those of
    :class:`~poset_sol.metrics.labels.LabelMetric`.

    Args:
        weights: One for each column, usually its information accretion; by default 1.
    """

    sums: Tensor

    def __init__(self, weights: ArrayLike | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weights = None
        if weights is not None:
            self.weights = torch.asarray(
                weights, dtype=torch.float64, device="cpu", copy=True
            ).numpy()
            if not (np.isfinite(self.weights) & (self.weights >= 0)).all():
                raise ValueError("weights must be finite and not negative")
        zeros = torch.zeros(STATISTICS, len(THRESHOLDS), dtype=torch.int64)
        self.add_state("sums", zeros, dist_reduce_fx="sum")

    def update(self, probabilities: Tensor, target: Tensor, missing: Tensor | None = None) -> None:
        *tensors, columns = self._select(probabilities, target, missing)
        weights = self.weights
        if weights is not None:
            if weights.shape != columns.shape:
                raise ValueError(f"expected {len(columns)} weights, got {list(weights.shape)}")
            weights = weights[columns.numpy()]
        for chunk in zip(*(tensor.cpu().split(_ROWS_AT_ONCE) for tensor in tensors), strict=True):
            scores, true, absent = chunk[0].double().numpy(), chunk[1].numpy(), chunk[2].double()
            cells = np.flatnonzero(scores >= THRESHOLDS[0])
            rows, terms = np.divmod(cells, scores.shape[1])
            statistics = protein_statistics(
                rows,
                score_levels(scores.take(cells)),
                true.take(cells),
                None if weights is None else weights[terms],
                (true.sum(axis=1) if weights is None else true @ weights) + absent.numpy(),
            )
            units = np.rint(statistics / _UNIT).astype(np.int64).sum(axis=0)
            self.sums += torch.from_numpy(units).to(self.sums.device)

    def curves(self) -> Curves:
        """The measures at every threshold. Like ``compute``, every process must call it."""
        with self.sync_context(should_sync=self.sync_on_compute and not self._is_synced):
            return self._curves()

    def _curves(self) -> Curves:
        return Curves.from_sums(self.sums.cpu().numpy() * _UNIT)

    def _result(self, value: np.ndarray) -> Tensor:
        return torch.tensor(float(value), device=self.sums.device)


class Fmax(CurveMetric):
    """The highest protein-centric F-measure over all thresholds; with ``weights``, weighted Fmax.

    Example:
        >>> fmax = Fmax(exclude=[0])
        >>> fmax.update(torch.tensor([[1.0, 0.8, 0.255]]), torch.tensor([[1, 1, 0]]))
        >>> fmax.compute().item(), fmax.best_threshold()
        (1.0, 0.26)
    """

    higher_is_better = True

    def compute(self) -> Tensor:
        return self._result(self._curves().fmax)

    def best_threshold(self) -> float:
        """The lowest threshold that gives Fmax. Like ``compute``, every process must call it."""
        return float(self.curves().fmax_threshold)


class Smin(CurveMetric):
    """The lowest semantic distance over all thresholds, in the unit of ``weights``."""

    higher_is_better = False

    def compute(self) -> Tensor:
        return self._result(self._curves().smin)


class AUPR(CurveMetric):
    """The area under the protein-centric precision-recall curve."""

    higher_is_better = True

    def compute(self) -> Tensor:
        return self._result(self._curves().aupr)


class Coverage(CurveMetric):
    """The share of proteins for which some term scores 0.01 or more."""

    higher_is_better = True

    def compute(self) -> Tensor:
        return self._result(self._curves().max_coverage)
