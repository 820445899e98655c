"""Exact average precision, over all cells and by label, in four bytes a cell."""

from typing import Any

import torch
from torch import Tensor

from poset_sol.metrics.labels import LabelMetric
from poset_sol.metrics.ranked import Interpolation, RankedCells

_STATES = {"narrow": torch.int32, "wide": torch.int64, "absent": torch.int64}


class RankingMetric(LabelMetric):
    """Base of the metrics that keep every score, as :class:`~poset_sol.metrics.ranked.RankedCells`.

    It takes the arguments of :class:`~poset_sol.metrics.labels.LabelMetric`, but by default counts
    samples without a true label. Scores in float64 keep their precision, at eight bytes a cell.
    """

    higher_is_better = True
    narrow: list[Tensor]
    wide: list[Tensor]
    absent: list[Tensor]

    def __init__(self, *, skip_unannotated: bool = False, **kwargs: Any) -> None:
        super().__init__(skip_unannotated=skip_unannotated, **kwargs)
        for name in _STATES:
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        missing: Tensor | None = None,
        ignored: Tensor | None = None,
    ) -> None:
        probabilities, target, missing, _ = self._select(probabilities, target, missing, ignored)
        state = "wide" if probabilities.dtype == torch.float64 else "narrow"
        # Doubling drops the sign bit, of -0.0 too.
        keys = (probabilities.view(_STATES[state]) << 1).bitwise_or_(target)
        if ignored is not None:
            keys.masked_fill_(probabilities < 0, -2)
        getattr(self, state).append(keys.flatten())
        self.absent.append(missing.to(torch.int64, copy=True))

    def sync(self, *args: Any, **kwargs: Any) -> None:
        self._merge()  # torchmetrics would gather a float tensor from a process without samples.
        super().sync(*args, **kwargs)

    def cells(self) -> RankedCells:
        """The cells of all processes. Like ``compute``, every process must call it."""
        with self.sync_context(should_sync=self.sync_on_compute and not self._is_synced):
            return self._cells()

    def _merge(self) -> None:
        for name, dtype in _STATES.items():
            parts = getattr(self, name)
            if isinstance(parts, list) and len(parts) != 1:
                empty = torch.empty(0, dtype=dtype, device=self.device)
                parts[:] = [torch.cat(parts) if parts else empty]

    def _cells(self) -> RankedCells:
        self._merge()
        states = (getattr(self, name) for name in _STATES)
        narrow, wide, missing = ((s[0] if isinstance(s, list) else s).cpu().numpy() for s in states)
        if len(narrow) and len(wide):
            raise ValueError("expected scores in float64 in every batch or in none")
        keys = wide if len(wide) else narrow
        return RankedCells(keys.reshape(len(missing), len(keys) // max(len(missing), 1)), missing)


class AUPRC(RankingMetric):
    """The area under the micro-averaged precision-recall curve, AU(PRC), without interpolation.

    It is scikit-learn's ``average_precision_score(average="micro")``, and C-HMCNN's measure.

    Example:
        >>> AUPRC()(torch.tensor([[0.9, 0.6], [0.4, 0.3]]), torch.tensor([[1, 0], [0, 1]])).item()
        0.75
    """

    def compute(self) -> Tensor:
        return torch.tensor(self._cells().micro_average_precision(), device=self.device)


class MeanAveragePrecision(RankingMetric):
    """mAP: the mean of each label's average precision, over the labels true for some sample.

    Args:
        interpolation: By default none, as in scikit-learn. The Pascal VOC devkits take the best
            precision at or beyond a recall, and average it over the recalls 0, 0.1, ..., 1
            (``11point``, until 2009) or over all (``envelope``). Equal scores count together.

    Example:
        >>> scores, target = torch.tensor([[0.9, 0.6], [0.4, 0.3]]), torch.tensor([[1, 0], [0, 1]])
        >>> MeanAveragePrecision()(scores, target).item()
        0.75
    """

    def __init__(self, interpolation: Interpolation = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if interpolation not in (None, "11point", "envelope"):
            raise ValueError(f"interpolation must be 11point or envelope, got {interpolation!r}")
        self.interpolation = interpolation

    def compute(self) -> Tensor:
        mean = self._cells().mean_average_precision(self.interpolation)
        return torch.tensor(mean, device=self.device)
