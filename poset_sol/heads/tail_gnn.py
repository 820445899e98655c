"""The graph network of Spalević et al. (2020), as a head."""

import warnings
from itertools import chain, repeat
from typing import Literal, get_args

from torch import Tensor, nn

from poset_sol.heads.convolutional import ConvolutionalHead
from poset_sol.heads.head import Consistency
from poset_sol.order import Poset

Aggregation = Literal["sum", "mean", "max", "attention"]


class TailGNNHead(ConvolutionalHead):
    """The convolutional head whose layers pass messages between parents and children.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        aggregation: How a label combines itself and its neighbours.
        eigenvectors: So many eigenvectors of the graph's Laplacian, those of the largest
            eigenvalues, join each label's channels in the first layer.
        channels: Channels a label after the projection.
        width: Channels a label after each layer.
        depth: Number of layers.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.

    Example:
        >>> import torch
        >>> from poset_sol import powerset
        >>> TailGNNHead(6, powerset(3), "max")(torch.ones(5, 6)).shape
        torch.Size([5, 8])
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        aggregation: Aggregation = "sum",
        eigenvectors: int = 5,
        channels: int = 9,
        width: int = 16,
        depth: int = 1,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # PyG's own use.
            from poset_sol.heads.graph import GraphLayer  # Only here: PyG takes seconds to load.

        if aggregation not in get_args(Aggregation):
            raise ValueError(
                f"aggregation must be sum, mean, max or attention, got {aggregation!r}"
            )
        if eigenvectors < 0:
            raise ValueError(f"eigenvectors must not be negative, got {eigenvectors}")
        joined = chain([eigenvectors], repeat(0))

        def layer(before: int, after: int) -> nn.Module:
            return GraphLayer(poset, before, after, aggregation, next(joined))

        super().__init__(
            in_features, poset, layer, channels, width, depth, consistency, class_weighting
        )

    def scores(self, features: Tensor) -> Tensor:
        x = self._signal(features.reshape(-1, features.shape[-1])).transpose(0, 1).contiguous()
        return self._read(x).T.contiguous().view(*features.shape[:-1], len(x))
