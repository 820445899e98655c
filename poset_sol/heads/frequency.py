"""The baseline that every model must beat."""

from torch import Tensor

from poset_sol.heads.head import Head
from poset_sol.order import Poset


class FrequencyHead(Head):
    """Give every sample the frequencies passed to :meth:`set_frequencies`. It has no parameters.

    Example:
        >>> import torch
        >>> head = FrequencyHead(1, Poset.from_edges([("animal", "cat")]))
        >>> head.set_frequencies(torch.tensor([0.75, 0.25]))
        >>> head.probabilities(head(torch.zeros(1, 1)))
        tensor([[0.7500, 0.2500]])
    """

    def __init__(self, in_features: int, poset: Poset) -> None:
        super().__init__(in_features, poset)

    def scores(self, features: Tensor) -> Tensor:
        return self.prior.new_zeros(*features.shape[:-1], len(self.prior))
