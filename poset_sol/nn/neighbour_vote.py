"""A vote on labels among the nearest of some remembered rows."""

from collections.abc import Callable
from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from poset_sol.nn.precision import without_autocast

Metric = Callable[[Tensor], Tensor] | None
_LIFT = 2.0
_CHECKED_ROWS, _BLOCK = 1024, 256
_ABSTAINING = 1e-6  # The weight of the fallback, which decides only if no neighbour stands out.


class NeighbourVote(nn.Module):
    """Each label's weighted share among the rows that are nearest in angle.

    A row at the distance ``d`` weighs ``(1 - d / r)³``, where ``r`` is the distance of the last
    neighbour. So rows that tie for that place do not matter, nor does their order.

    Args:
        in_features: Width of the rows.
        num_labels: Number of labels.
        neighbours: How many rows are asked.

    Example:
        >>> vote = NeighbourVote(1, 2)
        >>> vote.remember(torch.tensor([[-1.0], [1.0]]), sparse.eye_array(2, format="csr"))
        >>> vote(torch.tensor([[0.9]]), fallback=torch.full((1, 2), 0.5)).round()
        tensor([[0., 1.]])
    """

    def __init__(self, in_features: int, num_labels: int, neighbours: int = 64) -> None:
        super().__init__()
        if neighbours < 2:
            raise ValueError(f"neighbours must be at least 2, got {neighbours}")
        self.num_labels, self.neighbours = num_labels, neighbours
        # Not buffers, which DDP would broadcast again at every step.
        self.rows = nn.Parameter(torch.empty(0, in_features), requires_grad=False)
        self.starts = nn.Parameter(torch.zeros(1, dtype=torch.int64), requires_grad=False)
        self.cells = nn.Parameter(torch.empty(0, dtype=torch.int32), requires_grad=False)

    def remember(
        self, rows: Tensor, target: sparse.csr_array, unknown: sparse.csr_array | None = None
    ) -> None:
        """Keep these rows in place of any others. In an ``unknown`` cell, a row abstains."""
        known = target if unknown is None else target > unknown
        both = known if unknown is None else sparse.hstack([known, unknown], format="csr")
        cells = sparse.csr_array(both != 0)
        self.rows.data = rows.to(self.rows)
        self.starts.data = torch.from_numpy(cells.indptr).to(self.starts)
        self.cells.data = torch.from_numpy(cells.indices).to(self.cells)

    def forward(self, rows: Tensor, fallback: Tensor, metric: Metric = None) -> Tensor:
        """``[batch, labels]`` shares.

        Args:
            rows: ``[batch, in_features]``.
            fallback: ``[batch, labels]`` probabilities, which stand for whoever abstains.
            metric: Maps these rows and the remembered ones to where they are compared.
        """
        return self._vote(rows, fallback, metric) if len(self.rows) else fallback

    def reliability(self, frequencies: Tensor, metric: Metric = None) -> float:
        """From 0 to 1: the share of a vote's departure from ``frequencies`` that comes true.

        It is the slope of a regression, on some remembered rows for which the others vote.
        """
        if len(self.rows) < 3:
            return 0.0
        covariance = variance = 0.0
        spread = torch.arange(0, len(self.rows), -(-len(self.rows) // _CHECKED_ROWS))
        for own in spread.to(self.rows.device).split(_BLOCK):
            prior = frequencies.expand(len(own), -1)
            voted = self._vote(self.rows[own], prior, metric, own) - prior
            true, unknown = self._tally(own[:, None], prior.new_ones(len(own), 1)).unbind(1)
            covariance += float((voted * (true - prior) * (1 - unknown)).sum())
            variance += float((voted.square() * (1 - unknown)).sum())
        return min(max(covariance / max(variance, 1e-6), 0.0), 1.0)

    def _vote(
        self, rows: Tensor, fallback: Tensor, metric: Metric, without: Tensor | None = None
    ) -> Tensor:
        with without_autocast(rows):
            ours, theirs = (
                _directions((metric(x) if metric else x).to(fallback.dtype))
                for x in (rows, self.rows)
            )
            products, count = ours @ theirs.T, len(theirs)
            if without is not None:
                products, count = products.scatter(1, without[:, None], -torch.inf), count - 1
            nearest = products.topk(min(self.neighbours, count)).indices
            # Again by differences: from the products, a small distance is mostly rounding.
            distances = torch.stack([(ours - theirs[each]).norm(dim=1) for each in nearest.T], 1)
        radius = distances.amax(dim=1, keepdim=True)
        weights = ((radius - distances) / radius.clamp(min=1e-4)) ** 3
        true, unknown = self._tally(nearest, weights).unbind(1)
        total = weights.sum(dim=1, keepdim=True) + _ABSTAINING
        return ((true + (unknown + _ABSTAINING) * fallback) / total).clamp(max=1)

    def _tally(self, nearest: Tensor, weights: Tensor) -> Tensor:
        """``[batch, 2, labels]``: the weight of the rows in which a label is true, and unknown."""
        flat, width = nearest.flatten(), 2 * self.num_labels
        sizes = self.starts[flat + 1] - self.starts[flat]
        voter = torch.repeat_interleave(sizes)
        shifts = self.starts[flat] - (sizes.cumsum(0) - sizes)
        cells = self.cells[torch.arange(len(voter), device=voter.device) + shifts[voter]]
        places = voter // nearest.shape[1] * width + cells
        sums = weights.new_zeros(len(nearest) * width)
        return sums.index_add(0, places, weights.flatten()[voter]).view(-1, 2, self.num_labels)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:  # type: ignore[override]
        for name, kept in self.named_parameters():
            if (saved := state_dict.get(prefix + name)) is not None:
                kept.data = kept.new_empty(len(saved), *kept.shape[1:])
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def extra_repr(self) -> str:
        return f"{self.neighbours} of {len(self.rows)} rows"


def _directions(rows: Tensor) -> Tensor:
    """Unit vectors. A constant coordinate lets length count where there are few others."""
    return normalize(pad(rows, (0, 1), value=_LIFT), dim=1)
