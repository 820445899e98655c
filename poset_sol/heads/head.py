"""What every multi-label head shares: its prior, its loss and its probabilities."""

import torch
from torch import Tensor

from poset_sol.heads.consistency import Rule, consistency_rule
from poset_sol.nn.poset_module import PosetModule
from poset_sol.order import Poset

Consistency = Rule
_RAREST = 1e-6


class Head(PosetModule):
    """Base of the heads for labels on a poset. A subclass implements :meth:`scores`.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels; a general label lies below the specific ones that imply it.
        consistency: How probabilities are kept from rising above a parent's: by the ``max`` over
            descendants, the ``min`` over ancestors, a ``conditional`` model, or not at all.
        class_weighting: The loss of a label with frequency ``f`` is multiplied, where it is true,
            by ``max(1, (1 - f) / f) ** class_weighting``: 0 is no weighting, 1 balances it.

    Shapes:
        ``[..., in_features] -> [..., poset.num_nodes]`` logits
    """

    prior: Tensor
    pos_weight: Tensor

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        super().__init__()
        if not 0 <= class_weighting <= 1:
            raise ValueError(f"class_weighting must be between 0 and 1, got {class_weighting}")
        self.in_features, self.poset = in_features, poset
        self.consistency, self.class_weighting = consistency, class_weighting
        self.rule = consistency_rule(consistency, poset)
        self.register_buffer("prior", torch.zeros(poset.num_nodes))
        self.register_buffer("pos_weight", torch.ones(poset.num_nodes))

    def scores(self, features: Tensor) -> Tensor:
        """Each label's logit, less its prior."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        return self.scores(features) + self.prior

    def probabilities(self, logits: Tensor) -> Tensor:
        """Each label's probability, under the consistency rule."""
        return self.rule(logits)

    def loss(self, logits: Tensor, target: Tensor, known: Tensor | None = None) -> Tensor:
        """The mean cross-entropy.

        Args:
            logits: What the head returned.
            target: The true labels with all their ancestors, in the same shape.
            known: Which cells of ``target`` count; by default all.
        """
        pos_weight = self.pos_weight if self.class_weighting else None
        cells = self.rule.loss(logits, target, pos_weight)
        if known is None:
            return cells.mean()
        return (cells * known).sum() / known.sum().clamp(min=1)

    @torch.no_grad()
    def set_frequencies(self, frequencies: Tensor) -> None:
        """Start from the labels' shares of the training samples, and set the class weights.

        Without this call every label starts near one half, and the first steps go to undoing that.
        """
        if frequencies.shape != self.prior.shape:
            raise ValueError(
                f"expected {len(self.prior)} frequencies, got the shape {list(frequencies.shape)}"
            )
        share = frequencies.cpu().double().clamp(_RAREST, 1 - _RAREST)
        weight = ((1 - share) / share).clamp(min=1) ** self.class_weighting
        odds = weight * share / (1 - share)
        share = odds / (1 + odds)  # The constant prediction with the least weighted loss.
        if self.consistency == "conditional":
            lower, upper = self.poset.edge_index
            share = share / torch.ones_like(share).scatter_reduce(0, upper, share[lower], "amin")
            share = share.clamp(max=0.99)  # Leaves a gradient to a child as common as its parent.
        self.prior.copy_(share.logit())
        self.pos_weight.copy_(weight)

    def extra_repr(self) -> str:
        return f"{self.in_features} -> {self.poset.num_nodes} labels"
