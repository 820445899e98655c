"""What the metrics that compare probabilities with true labels share: which cells count."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torchmetrics import Metric


class LabelMetric(Metric):
    """Base of the metrics that are updated with ``(probabilities, target, missing=None)``.

    ``probabilities`` and ``target`` are ``[batch, labels]``. Scores are never taken for logits:
    values outside [0, 1] are an error. ``missing`` is ``[batch]``: how many true labels of each
    sample have no column, or their total weight in a weighted metric. They lower recall.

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

    def _select(
        self, probabilities: Tensor, target: Tensor, missing: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The probabilities, targets and missing labels that count, and their columns' mask."""
        if probabilities.ndim != 2 or probabilities.shape != target.shape:
            raise ValueError(
                "expected probabilities and targets of one shape [batch, labels], "
                f"got {list(probabilities.shape)} and {list(target.shape)}"
            )
        if missing is None:
            missing = torch.zeros(len(target), device=target.device)
        if missing.shape != target.shape[:1]:
            raise ValueError(
                f"expected missing of shape [{len(target)}], got {list(missing.shape)}"
            )
        if probabilities.numel():
            low, high = probabilities.detach().aminmax()
            if not (low >= -1e-4 and high <= 1 + 1e-4):  # Sums of probabilities round past 1.
                raise ValueError(f"expected probabilities, got values from {low:g} to {high:g}")

        columns = torch.full(target.shape[1:], self.terms is None)
        if self.terms is not None:
            columns[self.terms] = True
        target = target > 0
        if self.skip_unannotated:
            known = (target & columns.to(target.device)).any(dim=1) | (missing > 0)
            probabilities, target, missing = probabilities[known], target[known], missing[known]
        if self.exclude is not None:
            columns[self.exclude] = False
        kept = columns.nonzero()[:, 0].to(target.device)
        probabilities = probabilities.detach().index_select(1, kept)
        return probabilities, target.index_select(1, kept), missing, columns


def _indexer(columns: ArrayLike | None) -> Tensor | None:
    if columns is None:
        return None
    tensor = torch.asarray(columns, device="cpu", copy=True)
    return tensor if tensor.dtype == torch.bool else tensor.long()
