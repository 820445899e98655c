"""The encoder that does nothing."""

from torch import Tensor, nn


class Identity(nn.Module):
    """Hand the inputs to the head as they are: for a linear probe, or a head that ignores them."""

    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.out_features = in_features

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs
