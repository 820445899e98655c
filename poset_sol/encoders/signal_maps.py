"""Networks from a signal on a poset to another signal on it."""

from collections.abc import Sequence

from torch import Tensor, nn

from poset_sol.nn.lattice_conv import Domain, JoinConv, MeetConv, Weights
from poset_sol.nn.pooling import Pool, Reduce, Unpool
from poset_sol.nn.scaling import check_memory
from poset_sol.order import Poset
from poset_sol.pooling import PosetMap, cut_at_depth, drop_items


class SingleFilter(MeetConv):
    """One meet convolution of one channel, without a bias.

    Args:
        poset: Where the signals lie.
        domain: Whether to learn the frequency response or the filter.
    """

    out_features = 1

    def __init__(self, poset: Poset, domain: Domain = "spectral") -> None:
        super().__init__(poset, 1, 1, domain, bias=False)


class DenseFilter(nn.Module):
    """Any linear map of a signal: the fully connected layer, without a bias.

    Args:
        poset: Where the signals lie.
    """

    out_features = 1

    def __init__(self, poset: Poset) -> None:
        super().__init__()
        check_memory(poset, (poset.num_nodes,))
        self.linear = nn.Linear(poset.num_nodes, poset.num_nodes, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x.mT).mT


class MultiScaleNetwork(nn.Module):
    """A U-Net of lattice convolutions. Without ``depths`` or ``drops`` it has a single scale.

    At each scale it pools, runs the coarser scales, adds a channel map of their result, unpooled,
    to its own input, and applies residual blocks: a join convolution, a GELU, a meet convolution.

    Args:
        poset: Where the signals lie.
        depths: For a hierarchy, the depth at which each coarser scale cuts it.
        drops: For a powerset or rankings, the items that each coarser scale drops.
        width: Channels at every scale.
        blocks: Blocks at every scale.
        reduce: How to pool.
        weights: The convolutions' kind of weights.
        domain: Whether they learn frequency responses or filters.
        in_channels: Channels of the input.
        out_channels: Channels of the output.

    Shapes:
        ``[..., poset.num_nodes, in_channels] -> [..., poset.num_nodes, out_channels]``

    Example:
        >>> from poset_sol import powerset
        >>> MultiScaleNetwork(powerset(6), drops=[[4, 5], [2, 3]]).posets
        [powerset(6), powerset(4), powerset(2)]
    """

    def __init__(
        self,
        poset: Poset,
        depths: Sequence[int] = (),
        drops: Sequence[Sequence[int | str]] = (),
        width: int = 8,
        blocks: int = 1,
        reduce: Reduce = "mean",
        weights: Weights = "by_rank",
        domain: Domain = "spectral",
        in_channels: int = 1,
        out_channels: int = 1,
    ) -> None:
        super().__init__()
        if depths and drops:
            raise ValueError("Give depths or drops, not both.")
        if min(width, blocks) < 1:
            raise ValueError(f"width and blocks must be at least 1, got {width} and {blocks}.")
        self.posets, self.out_features = [poset], out_channels
        maps: list[PosetMap] = []
        for step in depths or drops:
            last = self.posets[-1]
            maps.append(
                cut_at_depth(last, step) if isinstance(step, int) else drop_items(last, step)
            )
            self.posets.append(maps[-1].target)
        self.first, self.last = nn.Linear(in_channels, width), nn.Linear(width, out_channels)
        self.pools = nn.ModuleList(Pool(each, reduce) for each in maps)
        self.unpools = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), Unpool(each)) for each in maps
        )
        self.scales = nn.ModuleList(
            nn.Sequential(*(_Block(each, width, weights, domain) for _ in range(blocks)))
            for each in self.posets
        )

    def forward(self, x: Tensor) -> Tensor:
        inputs = [self.first(x)]
        for pool in self.pools:
            inputs.append(pool(inputs[-1]))
        y = self.scales[-1](inputs[-1])
        for scale in reversed(range(len(self.pools))):
            y = self.scales[scale](inputs[scale] + self.unpools[scale](y))
        return self.last(y)


class _Block(nn.Module):
    def __init__(self, poset: Poset, width: int, weights: Weights, domain: Domain) -> None:
        super().__init__()
        self.join = JoinConv(poset, width, width, domain, weights=weights)
        self.meet = MeetConv(poset, width, width, domain, weights=weights)
        if self.meet.base is not None:  # A new block changes nothing.
            nn.init.zeros_(self.meet.base)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.meet(nn.functional.gelu(self.join(x)))
