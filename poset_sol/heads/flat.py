"""The linear head."""

from torch import Tensor, nn

from poset_sol.heads.head import Consistency, Head
from poset_sol.order import Poset


class FlatHead(Head):
    """One linear map from the features to the labels; only the consistency rule knows the order.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.

    Example:
        >>> import torch
        >>> head = FlatHead(4, Poset.from_edges([("animal", "cat")]))
        >>> animal, cat = head.probabilities(head(torch.randn(4)))
        >>> bool(cat <= animal)
        True
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        super().__init__(in_features, poset, consistency, class_weighting)
        self.linear = nn.Linear(in_features, poset.num_nodes)

    def scores(self, features: Tensor) -> Tensor:
        return self.linear(features)
