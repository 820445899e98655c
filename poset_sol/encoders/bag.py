"""The scaling of a table that is a bag of words, or of other things that a row has or lacks."""

import torch
from torch import Tensor, nn

_FEWEST_COLUMNS = 100
_MOST_GAIN = 4.0


class BagScaling(nn.Module):
    """Turn two-valued columns back into 0 and 1, give every row the same length, and centre them.

    Standardising makes rare words loud, and a long text louder than a short one. This module
    changes nothing unless :meth:`fit` finds that most columns, and at least 100, have two values.

    Shapes:
        ``[..., in_features] -> [..., in_features]``
    """

    low: Tensor
    factor: Tensor
    centre: Tensor
    typical: Tensor

    def __init__(self, in_features: int) -> None:
        super().__init__()
        for name in "low", "factor", "centre":  # A column with the factor 0 is not in the bag.
            self.register_buffer(name, torch.zeros(in_features))
        self.register_buffer("typical", torch.ones(()))

    @torch.no_grad()
    def fit(self, rows: Tensor) -> None:
        """Learn from ``[samples, in_features]`` training rows."""
        low, high = rows.aminmax(dim=0)
        two_valued = ((rows == low) | (rows == high)).all(dim=0) & (low < high)
        if two_valued.sum() < max(_FEWEST_COLUMNS, int((low < high).sum()) // 2 + 1):
            return
        self.low.copy_(low)
        self.factor.copy_(torch.where(two_valued, 1 / (high - low), 0))
        rows = rows.to(self.low)
        self.typical.copy_(self._present(rows).sum(dim=-1).mean())
        self.centre.copy_(self._normalized(rows).mean(dim=0))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.where(self.factor > 0, self._normalized(rows) - self.centre, rows)

    def _present(self, rows: Tensor) -> Tensor:
        return (rows - self.low) * self.factor

    def _normalized(self, rows: Tensor) -> Tensor:
        present = self._present(rows)
        length = present.sum(dim=-1, keepdim=True) / self.typical
        return present * length.clamp(min=_MOST_GAIN**-2).rsqrt()
