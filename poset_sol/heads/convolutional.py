"""Heads that pass a signal on the labels through layers that know the order."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from poset_sol.heads.flat import FlatHead
from poset_sol.heads.head import Consistency, Head
from poset_sol.nn import JoinConv, MeetConv
from poset_sol.nn.lattice_conv import Domain, Weights
from poset_sol.order import Poset

Operation = Literal["meet", "join", "both"]


class ConvolutionalHead(Head):
    r"""Project to a few channels a label, apply layers, and read each label with one shared map.

    Each layer has a path around it, :math:`h' = S h + \mathrm{ReLU}(\mathrm{layer}(h))`, because a
    localized filter cannot express the identity. :math:`S` only changes the width.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        layer: From ``(in_channels, out_channels)`` to a module on ``[..., num_nodes, channels]``.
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
        layer: Callable[[int, int], nn.Module],
        channels: int = 9,
        width: int = 16,
        depth: int = 1,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        super().__init__(in_features, poset, consistency, class_weighting)
        if min(channels, width, depth) < 1:
            raise ValueError(
                f"channels, width and depth must be positive, got {channels}, {width} and {depth}"
            )
        self.channels = channels
        widths = list(pairwise([channels] + [width] * depth))
        self.project = nn.Linear(in_features, poset.num_nodes * channels)
        self.layers = nn.ModuleList(layer(before, after) for before, after in widths)
        self.skips = nn.ModuleList(
            nn.Identity() if before == after else nn.Linear(before, after, bias=False)
            for before, after in widths
        )
        self.readout = nn.Linear(width, 1)

    def scores(self, features: Tensor) -> Tensor:
        return self._read(self._signal(features))

    def _signal(self, features: Tensor) -> Tensor:
        return self.project(features).unflatten(-1, (-1, self.channels))

    def _read(self, x: Tensor) -> Tensor:
        """Apply the layers and the readout, which leaves one value in place of the channels."""
        *inner, (last, last_skip) = zip(self.layers, self.skips, strict=True)
        for layer, skip in inner:
            x = skip(x) + layer(x).relu()
        # The last skip and the readout are both linear: joined, they spare a wide signal.
        weight = self.readout.weight[0]
        joined = weight @ last_skip.weight if isinstance(last_skip, nn.Linear) else weight
        return last(x).relu() @ weight + x @ joined + self.readout.bias


class LatticeHead(ConvolutionalHead):
    """The convolutional head whose layers are meet or join convolutions.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        operation: ``meet`` passes a label what its ancestors hold, ``join`` what its descendants
            hold, and ``both`` adds the two.
        domain: Whether the filters are learned as frequency responses or on the elements.
        hops: Keep each filter within this many meets (or joins) of an irreducible.
        weights: How much of each filter is free; see :class:`~poset_sol.nn.MeetConv`.
        channels: Channels a label after the projection.
        width: Channels a label after each layer.
        depth: Number of layers.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.

    Example:
        >>> import torch
        >>> from poset_sol import powerset
        >>> LatticeHead(6, powerset(3))(torch.ones(5, 6)).shape
        torch.Size([5, 8])
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        operation: Operation = "meet",
        domain: Domain = "spectral",
        hops: int | None = None,
        weights: Weights = "full",
        channels: int = 9,
        width: int = 16,
        depth: int = 1,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        layer = partial(_layer(operation), poset, domain=domain, hops=hops, weights=weights)
        super().__init__(
            in_features, poset, layer, channels, width, depth, consistency, class_weighting
        )


class ResidualLatticeHead(FlatHead):
    r"""The flat head, plus a correction that a lattice convolution computes from its logits.

    The correction starts at zero, so the head starts as the flat one and takes the same learning
    rate. It also spares the projection to several channels a label, which is most of the weights
    and the time of :class:`LatticeHead`.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels.
        operation: ``meet`` passes a label what its ancestors hold, ``join`` what its descendants
            hold, and ``both`` adds the two.
        domain: Whether the filters are learned as frequency responses or on the elements.
        hops: Keep each filter within this many meets (or joins) of an irreducible.
        weights: How much of each filter is free; see :class:`~poset_sol.nn.MeetConv`.
        width: Channels a label after the convolution, which reads its logit and its probability.
        consistency: The rule that keeps a child's probability from rising above its parent's.
        class_weighting: From 0 (none) to 1 (balanced): how much more a rare true label costs.

    Example:
        >>> from poset_sol import powerset
        >>> ResidualLatticeHead(6, powerset(3))(torch.ones(5, 6)).shape
        torch.Size([5, 8])
    """

    def __init__(
        self,
        in_features: int,
        poset: Poset,
        operation: Operation = "meet",
        domain: Domain = "spectral",
        hops: int | None = None,
        weights: Weights = "full",
        width: int = 4,
        consistency: Consistency = "max",
        class_weighting: float = 0.0,
    ) -> None:
        super().__init__(in_features, poset, consistency, class_weighting)
        self.conv = _layer(operation)(poset, 2, width, domain=domain, hops=hops, weights=weights)
        self.readout = nn.Parameter(torch.zeros(width))

    def scores(self, features: Tensor) -> Tensor:
        flat = super().scores(features)
        # The factors bring both channels to a size of about one.
        signal = torch.stack([flat / 4, 2 * (flat + self.prior).sigmoid()], -1)
        return flat + self.conv(signal).relu() @ self.readout


def _layer(operation: Operation) -> Callable[..., nn.Module]:
    layers = {"meet": MeetConv, "join": JoinConv, "both": _MeetPlusJoin}
    if operation not in layers:
        raise ValueError(f"operation must be meet, join or both, got {operation!r}")
    return layers[operation]


class _MeetPlusJoin(nn.Module):
    def __init__(self, poset: Poset, in_channels: int, out_channels: int, **filters: Any) -> None:
        super().__init__()
        self.meet = MeetConv(poset, in_channels, out_channels, **filters)
        self.join = JoinConv(poset, in_channels, out_channels, bias=False, **filters)

    def forward(self, x: Tensor) -> Tensor:
        return self.meet(x) + self.join(x)
