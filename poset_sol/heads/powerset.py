"""The thesis's head for sets of labels."""

from typing import Any

from torch import Tensor, nn

from poset_sol.heads.convolutional import LatticeHead
from poset_sol.heads.set_head import SetHead
from poset_sol.nn.scaling import check_memory
from poset_sol.order import Poset


class PowersetHead(SetHead):
    """Label logits, a linear map to all sets, meet convolutions and a softmax (thesis, 4.3).

    Args:
        in_features: Width of the encoder's output.
        poset: The labels, or just their number.
        max_size: The family is the sets of at most this many labels.
        sets: Boolean ``[rows, labels]``: the family is these sets and their intersections.
        depth: Number of convolutions; with 0 the linear map gives the sets' logits.
        width: Channels of each convolution.

    Example:
        >>> import torch
        >>> head = PowersetHead(16, 4)
        >>> head.most_probable(head(torch.randn(2, 16))).shape
        torch.Size([2, 4])
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset | int,
        max_size: int | None = None,
        sets: Any = None,
        depth: int = 1,
        width: int = 4,
    ) -> None:
        super().__init__(in_features, poset, max_size, sets)
        count, family = self.family.num_labels, self.family.poset
        check_memory(family, (count,))
        self.lattice: nn.Module = (
            LatticeHead(count, family, channels=1, width=width, depth=depth, consistency="none")
            if depth
            else nn.Linear(count, len(family))
        )

    def set_logits(self, logits: Tensor) -> Tensor:
        rows = self._rows(logits)
        # Less the prior: a rare label's large constant would drown what tells samples apart.
        signal = (rows - self.prior).to(self.prior.dtype)
        return self.family.possible(self.lattice(signal).to(rows.dtype))
