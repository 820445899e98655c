"""Rules that turn logits into probabilities under which no child scores above a parent."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from poset_sol.order import Poset
from poset_sol.transform import program_of
from poset_sol.transform.functional import extremum
from poset_sol.transform.program import covers_of

Rule = Literal["max", "min", "conditional", "none"]


class Independent(nn.Module):
    """A sigmoid for each label, with no regard for the order: the baseline for the other rules.

    Attributes:
        criterion: If set, it replaces the cross-entropy of each cell, under any rule. It takes the
            logits, the target and the weights of true labels.

    Shapes:
        ``[..., poset.num_nodes] -> [..., poset.num_nodes]``, in at least float32.
    """

    def __init__(self, poset: Poset) -> None:
        super().__init__()
        self.size = poset.num_nodes
        self.criterion: nn.Module | None = None

    def forward(self, logits: Tensor) -> Tensor:
        return self._widened(logits).sigmoid()

    def loss(self, logits: Tensor, target: Tensor, pos_weight: Tensor | None = None) -> Tensor:
        """The unreduced cross-entropy against labels that are closed over ancestors."""
        logits = self._widened(logits)
        if self.criterion is not None:
            return self.criterion(logits, target, pos_weight)
        return binary_cross_entropy_with_logits(
            logits, target.to(logits.dtype), pos_weight=pos_weight, reduction="none"
        )

    def _widened(self, logits: Tensor) -> Tensor:
        if logits.shape[-1:] != (self.size,):
            raise ValueError(f"Expected the shape [..., {self.size}], got {list(logits.shape)}.")
        return logits.to(torch.promote_types(logits.dtype, torch.float32))


class MaxOverDescendants(Independent):
    """Each label takes the highest score among itself and its descendants, as in C-HMCNN.

    In the loss, a true label may borrow only from true descendants.

    Example:
        >>> from poset_sol import chain
        >>> MaxOverDescendants(chain(2))(torch.tensor([-3.0, 0.0]))
        tensor([0.5000, 0.5000])
    """

    def __init__(self, poset: Poset) -> None:
        super().__init__(poset)
        self.covers = covers_of(poset)

    def forward(self, logits: Tensor) -> Tensor:
        # The maximum comes last: a rounded sigmoid need not be monotone.
        return self._raised(super().forward(logits))

    def loss(self, logits: Tensor, target: Tensor, pos_weight: Tensor | None = None) -> Tensor:
        logits, true = self._widened(logits), target > 0
        among_true = self._raised(logits.masked_fill(~true, -torch.inf))
        return super().loss(torch.where(true, among_true, self._raised(logits)), target, pos_weight)

    def _raised(self, x: Tensor) -> Tensor:
        return extremum(x[..., None], self.covers, self.size, above=True).squeeze(-1)


class MinOverAncestors(Independent):
    """Each label takes the lowest score among itself and its ancestors.

    The loss is that of independent labels, so every logit is trained on every sample.

    Example:
        >>> from poset_sol import chain
        >>> MinOverAncestors(chain(2))(torch.tensor([0.0, 3.0]))
        tensor([0.5000, 0.5000])
    """

    def __init__(self, poset: Poset) -> None:
        super().__init__(poset)
        self.covers = covers_of(poset)

    def forward(self, logits: Tensor) -> Tensor:
        return self.capped(super().forward(logits))

    def capped(self, scores: Tensor) -> Tensor:
        """The rule itself, for scores that are already probabilities."""
        return extremum(scores[..., None], self.covers, self.size, above=False).squeeze(-1)


class Conditional(MinOverAncestors):
    r"""Each logit is for its label given all its ancestors: :math:`\log p = Z \log\sigma(z)`.

    That is the exact marginal on any DAG. The loss is this model's likelihood: the cross-entropy
    of each label whose parents are all true, and zero for the others.

    Example:
        >>> from poset_sol import chain
        >>> Conditional(chain(2))(torch.zeros(2))
        tensor([0.5000, 0.2500])
    """

    def __init__(self, poset: Poset) -> None:
        super().__init__(poset)
        self.program = program_of(poset)

    def forward(self, logits: Tensor) -> Tensor:
        # The program subtracts, so a term must be finite and may round a child above its parent.
        terms = logsigmoid(self._widened(logits)).clamp(min=-104)[..., None]
        return self.capped(self.program.run(terms).clamp(max=0).exp().squeeze(-1))

    def loss(self, logits: Tensor, target: Tensor, pos_weight: Tensor | None = None) -> Tensor:
        terms = super().loss(logits, target, pos_weight)
        false = (target <= 0).float()
        false_ancestors = self.program.run(false[..., None]).squeeze(-1) - false
        return terms * (false_ancestors < 0.5)


def consistency_rule(name: Rule, poset: Poset) -> Independent:
    """The rule of that name, as a module."""
    rules = {
        "max": MaxOverDescendants,
        "min": MinOverAncestors,
        "conditional": Conditional,
        "none": Independent,
    }
    if name not in rules:
        raise ValueError(f"The consistency rule must be one of {tuple(rules)}, got {name!r}.")
    return rules[name](poset)
