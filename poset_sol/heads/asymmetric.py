"""The asymmetric loss of Ben-Baruch et al. (2020), and the linear head that is trained with it."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from poset_sol.heads.flat import FlatHead
from poset_sol.heads.head import Consistency
from poset_sol.order import Poset


class AsymmetricLoss(nn.Module):
    r"""A cross-entropy that discounts the many easy false labels, and forgives the easiest.

    A true label costs :math:`-(1 - p)^{\gamma_+} \log p`, and a false one
    :math:`-p_m^{\gamma_-} \log(1 - p_m)` with :math:`p_m = \max(p - m, 0)`. The scores that it
    trains rank well, but lie above the true probabilities. Any head takes it as
    ``head.rule.criterion``.

    Args:
        gamma_negative: :math:`\gamma_-`.
        gamma_positive: :math:`\gamma_+`.
        margin: :math:`m`.

    Shapes:
        Logits and targets of one shape ``->`` the loss of each cell, in at least float32.

    Example:
        >>> AsymmetricLoss()(torch.tensor([0.0, 0.0, -3.0]), torch.tensor([1, 0, 0])).abs()
        tensor([0.6931, 0.0245, 0.0000])
    """

    def __init__(
        self, gamma_negative: float = 4.0, gamma_positive: float = 0.0, margin: float = 0.05
    ) -> None:
        super().__init__()
        if not (gamma_negative >= 0 and gamma_positive >= 0 and 0 <= margin < 1):
            raise ValueError(
                "expected gammas of at least 0 and a margin in [0, 1), "
                f"got {gamma_negative}, {gamma_positive} and {margin}"
            )
        self.gamma_negative, self.gamma_positive = gamma_negative, gamma_positive
        self.margin = margin

    def forward(self, logits: Tensor, target: Tensor, pos_weight: Tensor | None = None) -> Tensor:
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        target = target.to(logits.dtype)
        # No power sees a base of zero, where its gradient may be infinite.
        log_true, log_false = logsigmoid(logits), logsigmoid(-logits)
        positive = -(self.gamma_positive * log_false).exp() * log_true
        if self.margin:
            beyond = logits > math.log(self.margin / (1 - self.margin)) + 1e-4
            shifted = torch.where(beyond, logits.sigmoid() - self.margin, 0.5)
            negative = -shifted.pow(self.gamma_negative) * (-shifted).log1p() * beyond
        else:
            negative = -(self.gamma_negative * log_true).exp() * log_false
        if pos_weight is not None:
            positive = positive * pos_weight
        return target * positive + (1 - target) * negative

    def extra_repr(self) -> str:
        return f"{self.gamma_negative}, {self.gamma_positive}, margin={self.margin}"


class AsymmetricHead(FlatHead):
    """The linear head, trained with :class:`AsymmetricLoss`.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        gamma_negative: How strongly the easy false labels are discounted.
        gamma_positive: The same for the true ones.
        margin: A false label that scores less costs nothing.
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        consistency: Consistency = "max",
        gamma_negative: float = 4.0,
        gamma_positive: float = 0.0,
        margin: float = 0.05,
    ) -> None:
        super().__init__(in_features, poset, consistency)
        self.rule.criterion = AsymmetricLoss(gamma_negative, gamma_positive, margin)
