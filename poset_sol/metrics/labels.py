"""What the metrics that compare probabilities with true labels share: which cells count."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torchmetrics import Metric

IGNORED = -1.0
"""The probability that stands for an ignored cell: it is under every threshold."""


class LabelMetric(Metric):
    """Base of the metrics that are updated with ``(probabilities, target, missing=None)``.

    ``probabilities`` and ``target`` are ``[batch, labels]``. Scores are never taken for logits:
    values outside [0, 1] are an error. ``missing`` is ``[batch]``: how many true labels of each
    sample have no column, or their total weight in a weighted metric. They lower recall.
    Where ``update`` also takes ``ignored``, that is a boolean ``[batch, labels]`` mask of cells
    that count neither as true nor as false.

    Args:
        terms: The columns to score, such as one namespace's, as a boolean mask or as indices.
        exclude: Columns to leave out of the counts, such as the roots, in the same form.
        skip_unannotated: Treat a sample with no true label among ``terms`` (``exclude`` and
            ``missing`` included) as unknown, and leave it out.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        *,
        terms: ArrayLike | None = None,
        exclude: ArrayLike | None = None,
        skip_unannotated: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.terms, self.exclude = _indexer(terms), _indexer(exclude)
        self.skip_unannotated = skip_unannotated
        self._by_width: dict[int, tuple[Tensor, Tensor, Tensor | None]] = {}

    def _select(
        self,
        probabilities: Tensor,
        target: Tensor,
        missing: Tensor | None,
        ignored: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The probabilities, targets and missing labels that count, and their columns' mask."""
        probabilities, target = self._checked(probabilities, target, ignored)
        if missing is None:
            missing = target.new_zeros(target.shape[0], dtype=torch.int64)
        if missing.shape != target.shape[:1]:
            raise ValueError(
                f"expected missing of shape [{len(target)}], got {list(missing.shape)}"
            )
        terms, columns, kept = self._columns(target.shape[1])
        if self.skip_unannotated:
            known = (target & terms.to(target.device)).any(dim=1) | (missing > 0)
            probabilities, target, missing = probabilities[known], target[known], missing[known]
        if kept is not None:
            kept = kept.to(target.device)
            probabilities, target = (
                probabilities.index_select(1, kept),
                target.index_select(1, kept),
            )
        return probabilities, target, missing, columns

    @staticmethod
    def _checked(
        probabilities: Tensor, target: Tensor, ignored: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Probabilities in float32 or wider, and boolean targets; ignored cells are marked."""
        if probabilities.ndim != 2 or probabilities.shape != target.shape:
            raise ValueError(
                "expected probabilities and targets of one shape [batch, labels], "
                f"got {list(probabilities.shape)} and {list(target.shape)}"
            )
        # In half precision a threshold itself would be rounded.
        if probabilities.dtype not in (torch.float32, torch.float64):
            probabilities = probabilities.float()
        if probabilities.requires_grad:
            probabilities = probabilities.detach()
        if probabilities.numel():
            low, high = map(float, probabilities.aminmax())
            if not (low >= -1e-4 and high <= 1 + 1e-4):  # Sums of probabilities round past 1.
                raise ValueError(f"expected probabilities, got values from {low:g} to {high:g}")
            if low < 0:
                probabilities = probabilities.clamp(min=0)
        target = target if target.dtype == torch.bool else target > 0
        if ignored is None:
            return probabilities, target
        if ignored.shape != target.shape:
            raise ValueError(
                f"expected ignored of shape {list(target.shape)}, got {list(ignored.shape)}"
            )
        return probabilities.masked_fill(ignored.bool(), IGNORED), target & ~ignored.bool()

    def _columns(self, width: int) -> tuple[Tensor, Tensor, Tensor | None]:
        """The mask of ``terms``; that without ``exclude``; and its indices, unless they are all."""
        if width not in self._by_width:
            terms = torch.full([width], self.terms is None)
            if self.terms is not None:
                terms[self.terms] = True
            columns = terms.clone()
            if self.exclude is not None:
                columns[self.exclude] = False
            kept = None if columns.all() else columns.nonzero()[:, 0]
            self._by_width[width] = terms, columns, kept
        return self._by_width[width]


def _indexer(columns: ArrayLike | None) -> Tensor | None:
    if columns is None:
        return None
    tensor = torch.asarray(columns, device="cpu", copy=True)
    return tensor if tensor.dtype == torch.bool else tensor.long()
