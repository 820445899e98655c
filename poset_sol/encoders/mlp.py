"""The encoder for vectors."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class MLP(nn.Module):
    """A multilayer perceptron whose layers are linear map, layer norm, GELU and dropout.

    Args:
        in_features: Width of the inputs.
        hidden: Width of each layer; the last is ``out_features``.
        dropout: Share of each layer's outputs dropped in training.
        input_dropout: Share of the inputs dropped in training.

    Shapes:
        ``[..., in_features] -> [..., out_features]``

    Example:
        >>> MLP(320, hidden=[64, 32]).out_features
        32
    """

    def __init__(
        self,
        in_features: int,
        hidden: Sequence[int] = (1024,),
        dropout: float = 0.2,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if min(hidden, default=1) < 1:
            raise ValueError(f"hidden must hold positive widths, got {list(hidden)}")
        widths = [in_features, *hidden]
        self.out_features = widths[-1]
        self.layers = nn.Sequential(nn.Dropout(input_dropout))
        for before, after in pairwise(widths):
            self.layers.extend(
                [nn.Linear(before, after), nn.LayerNorm(after), nn.GELU(), nn.Dropout(dropout)]
            )

    def forward(self, vectors: Tensor) -> Tensor:
        if not vectors.is_floating_point():
            raise ValueError("MLP reads vectors: give --data.embeddings or --data.language_model")
        return self.layers(vectors)
