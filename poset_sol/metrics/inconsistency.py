"""How often a child scores above its parent."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from poset_sol.order import Poset


class InconsistencyRate(Metric):
    """The share of pairs of a sample and a cover in which the child scores above its parent.

    Shapes:
        ``update(scores)`` takes ``[..., poset.num_nodes]``.

    Example:
        >>> poset = Poset.from_edges([("root", "a"), ("root", "b")], elements=["root", "a", "b"])
        >>> InconsistencyRate(poset)(torch.tensor([[0.5, 0.9, 0.5]])).item()
        0.5
    """

    is_differentiable = False
    higher_is_better = False
    full_state_update = False
    covers: Tensor
    counts: Tensor

    def __init__(self, poset: Poset, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_nodes = poset.num_nodes
        self.register_buffer("covers", torch.tensor(poset.covers).long(), persistent=False)
        self.add_state("counts", torch.zeros(2, dtype=torch.int64), dist_reduce_fx="sum")

    def update(self, scores: Tensor) -> None:
        if scores.shape[-1:] != (self.num_nodes,):
            raise ValueError(f"expected scores [..., {self.num_nodes}], got {list(scores.shape)}")
        parent, child = (scores.index_select(-1, ends) for ends in self.covers)
        self.counts[0] += (child > parent).sum()
        self.counts[1] += child.numel()

    def compute(self) -> Tensor:
        above, pairs = self.counts
        return above / pairs.clamp(min=1)
