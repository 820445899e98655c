"""Heads for a target that is exactly one element of a poset."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from poset_sol.nn.poset_module import PosetModule
from poset_sol.order import Poset


class SingleLabelHead(PosetModule):
    """Base of the heads whose logits are a softmax over the elements. A subclass has ``forward``.

    Args:
        in_features: Width of the encoder's output.
        poset: The classes.
        label_smoothing: The share of the target that the loss spreads over all classes.

    Shapes:
        ``[..., in_features] -> [..., poset.num_nodes]`` logits
    """

    def __init__(self, in_features: int, poset: Poset, label_smoothing: float = 0.0) -> None:
        super().__init__()
        if not 0 <= label_smoothing < 1:
            raise ValueError(f"label_smoothing must lie in [0, 1), got {label_smoothing}")
        self.in_features, self.poset, self.label_smoothing = in_features, poset, label_smoothing

    def probabilities(self, logits: Tensor) -> Tensor:
        return _widened(logits).softmax(-1)

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean cross-entropy against the true elements' indices."""
        logits = _widened(logits).reshape(-1, self.poset.num_nodes)
        total = cross_entropy(
            logits, target.flatten(), reduction="sum", label_smoothing=self.label_smoothing
        )
        return total / total.new_full((), logits.shape[0]).clamp(min=1)


class SoftmaxHead(SingleLabelHead):
    """One linear map from the features to the classes.

    Args:
        in_features: Width of the encoder's output.
        poset: The classes.
        label_smoothing: The share of the target that the loss spreads over all classes.

    Example:
        >>> head = SoftmaxHead(4, Poset.from_edges([], elements=["cat", "dog"]))
        >>> head.probabilities(head(torch.ones(3, 4))).shape
        torch.Size([3, 2])
    """

    def __init__(self, in_features: int, poset: Poset, label_smoothing: float = 0.0) -> None:
        super().__init__(in_features, poset, label_smoothing)
        self.linear = nn.Linear(in_features, poset.num_nodes)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)


def _widened(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
