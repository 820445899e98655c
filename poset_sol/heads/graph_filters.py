"""The layers of Bruna et al. (2014) on the undirected cover graph of the labels, as heads."""

from functools import partial

from poset_sol.graph.spectra import Laplacian
from poset_sol.heads.convolutional import ConvolutionalHead
from poset_sol.heads.head import Consistency
from poset_sol.nn.locally_connected import LocallyConnected
from poset_sol.nn.spectral_conv import SpectralConv
from poset_sol.order import Poset


class LocallyConnectedHead(ConvolutionalHead):
    """The convolutional head with a channel map for each label, and each of its covers both ways.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        channels: Channels a label after the projection.
        width: Channels a label after each layer.
        depth: Number of layers.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.

    Example:
        >>> import torch
        >>> from poset_sol import powerset
        >>> LocallyConnectedHead(6, powerset(3))(torch.ones(5, 6)).shape
        torch.Size([5, 8])
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        channels: int = 9,
        width: int = 16,
        depth: int = 1,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        layer = partial(LocallyConnected, poset)
        super().__init__(
            in_features, poset, layer, channels, width, depth, consistency, class_weighting
        )


class SpectralHead(ConvolutionalHead):
    """The convolutional head whose layers multiply the frequencies of the labels' Laplacian.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        frequencies: The most eigenvectors to keep, or ``None`` for all.
        coefficients: Spline coefficients of each filter, or ``None`` for free multipliers.
        laplacian: ``combinatorial`` or ``normalized``.
        channels: Channels a label after the projection.
        width: Channels a label after each layer.
        depth: Number of layers.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        frequencies: int | None = 256,
        coefficients: int | None = None,
        laplacian: Laplacian = "combinatorial",
        channels: int = 9,
        width: int = 16,
        depth: int = 1,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        layer = partial(
            SpectralConv,
            poset,
            frequencies=frequencies,
            coefficients=coefficients,
            laplacian=laplacian,
        )
        super().__init__(
            in_features, poset, layer, channels, width, depth, consistency, class_weighting
        )
