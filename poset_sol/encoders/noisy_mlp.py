"""The encoder for tables, which have few rows and many columns that say little."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from poset_sol.encoders.bag import BagScaling

_CLIP = 3.0  # Standard deviations.
_GATE_RATE = 4.0  # The gates' logits move this much faster than other weights.
_SPACED_ROWS = 256


class NoisyMLP(nn.Module):
    """A ReLU network whose inputs must compete to be heard over Gaussian noise.

    Each input is softly clipped and multiplied by a learned gate. The noise of training is in
    proportion to the gated inputs' total power, so one input can gain only at the others' expense.

    Args:
        in_features: Width of the inputs, which should be standardised.
        hidden: Width of each layer; the last is ``out_features``.
        dropout: Share of each layer's outputs dropped in training.
        noise: Its standard deviation on a wide table. Rows of few columns lie closer together, so
            it is multiplied by ``256 ** (-1 / in_features)``, the spacing of 256 points in a cube.

    Attributes:
        bag: Rescales a bag of words, once it is fitted on training rows; ``TableTask`` does that.

    Shapes:
        ``[..., in_features] -> [..., out_features]``

    Example:
        >>> NoisyMLP(80, hidden=[64, 32])(torch.ones(5, 80)).shape
        torch.Size([5, 32])
    """

    def __init__(
        self,
        in_features: int,
        hidden: Sequence[int] = (512, 256),
        dropout: float = 0.45,
        noise: float = 0.6,
    ) -> None:
        super().__init__()
        if min(hidden, default=1) < 1:
            raise ValueError(f"hidden must hold positive widths, got {list(hidden)}")
        if not noise >= 0:
            raise ValueError(f"noise must not be negative, got {noise}")
        widths = [in_features, *hidden]
        self.out_features = widths[-1]
        self.noise = noise * _SPACED_ROWS ** (-1 / in_features)
        self.bag = BagScaling(in_features)
        self.relevance = nn.Parameter(torch.zeros(in_features))
        self.layers = nn.Sequential()
        for before, after in pairwise(widths):
            self.layers.extend([nn.Linear(before, after), nn.ReLU(), nn.Dropout(dropout)])

    @property
    def gates(self) -> Tensor:
        """The factor of each input. Their mean square is 1."""
        shares = (_GATE_RATE * self.relevance).log_softmax(0)
        return (shares / 2).exp() * len(shares) ** 0.5

    def scale_noise(self, factor: float) -> None:
        """Multiply the inputs' noise and each layer's dropout by ``factor``."""
        self.noise *= factor
        for layer in self.layers:
            if isinstance(layer, nn.Dropout):
                layer.p *= factor

    def gated(self, vectors: Tensor) -> Tensor:
        """The inputs as the first layer sees them, without noise."""
        return _clipped(self.bag(vectors)) * self.gates

    def forward(self, vectors: Tensor) -> Tensor:
        if not vectors.is_floating_point():
            raise ValueError("NoisyMLP reads vectors: a table's rows, or embeddings")
        clipped, gates = _clipped(self.bag(vectors)), self.gates
        x = clipped * gates
        if self.training and self.noise:
            # Weighed by power, or columns that are nearly always zero would have gain to give away.
            power = clipped.reshape(-1, len(gates)).float().square().sum(0) + 1e-6
            level = ((power * gates.float().square()).sum() / power.sum()).sqrt()
            x = x + torch.randn_like(x) * (self.noise * level).to(x.dtype)
        return self.layers(x)

    def extra_repr(self) -> str:
        return f"noise={self.noise:.3g}"


def _clipped(vectors: Tensor) -> Tensor:
    return _CLIP * (vectors / torch.hypot(vectors, vectors.new_full((), _CLIP)))
