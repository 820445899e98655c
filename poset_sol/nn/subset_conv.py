"""A lattice convolution of rankings that does not depend on how the items are numbered."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.nn.lattice_conv import JoinConv, MeetConv
from poset_sol.nn.pooling import Pool, Unpool
from poset_sol.nn.poset_module import PosetModule
from poset_sol.nn.precision import without_autocast
from poset_sol.order import Poset, permutations
from poset_sol.order.families import Permutations
from poset_sol.pooling import Clusters, drop_items
from poset_sol.rankings.numbering import all_rankings, ranking_numbers

MAX_SUBSET = 5


class SubsetConv(PosetModule):
    r"""``MeetConv`` + ``JoinConv`` on the rankings of each subset of items, in every numbering.

    The signal is summed onto the rankings of each ``subset_size`` items. There the two convolutions
    filter each channel, averaged over all numberings of those items, and each full ranking takes
    the mean of what its sub-rankings get. Renumbering the items only renumbers the result.

    Any two rankings are comparable in some numbering, so the layer relates them all. From pairs on
    it can express Kemeny's score. Its weights do not grow with the number of items.

    Args:
        poset: ``permutations(n)``.
        channels: Channels of the input and of the output.
        subset_size: From 2 to 5. With ``n`` or more, nothing is pooled.

    Shapes:
        ``[..., poset.num_nodes, channels] -> [..., poset.num_nodes, channels]``

    Example:
        >>> SubsetConv(permutations(5), 2)(torch.ones(3, 120, 2)).shape
        torch.Size([3, 120, 2])
    """

    def __init__(self, poset: Poset, channels: int, subset_size: int = 3) -> None:
        super().__init__()
        if not isinstance(poset, Permutations) or len(poset.items) < 2:
            raise ValueError(f"Expected permutations(n) of two items or more, got {poset!r}.")
        if not 2 <= subset_size <= MAX_SUBSET:
            raise ValueError(f"subset_size must be from 2 to {MAX_SUBSET}, got {subset_size}.")
        self.poset, self.channels = poset, channels
        self.subset_size = size = min(subset_size, len(poset.items))
        self.subsets = math.comb(len(poset.items), size)
        small = permutations(size)
        self.meet = MeetConv(small, channels, channels, bias=False, weights="depthwise")
        self.join = JoinConv(small, channels, channels, bias=False, weights="depthwise")
        # The mean over the numberings dilutes each weight about as many times.
        self.meet.scale = self.join.scale = len(small) / 2
        alike = _alike_pairs(size)
        self.symmetrize = nn.Sequential(Pool(alike, "mean"), Unpool(alike))
        stages = _stages(len(poset.items), size)
        self.pool = nn.Sequential(*(Pool(stage, "sum") for stage in stages))
        self.unpool = nn.Sequential(*(Unpool(stage, "sum") for stage in reversed(stages)))

    def kernel(self) -> Tensor:
        """``[channels, to, from]``: the map that the rankings of each subset undergo."""
        weight = self.meet.weight
        impulses = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
        impulses = impulses[..., None].expand(-1, -1, self.channels)
        responses = (self.meet(impulses) + self.join(impulses)) / 2
        kernel = self.symmetrize(responses.flatten(0, 1)).view(impulses.shape)
        return kernel.permute(2, 1, 0).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        size = self.poset.num_nodes
        if x.shape[-2:] != (size, self.channels):
            raise ValueError(
                f"Expected the shape [..., {size}, {self.channels}], got {list(x.shape)}."
            )
        # Channels are few, so the samples go innermost, where they fill the processor's vectors.
        samples = math.prod(x.shape[:-2])
        pooled = self.pool(x.reshape(samples, size, self.channels).permute(2, 1, 0))
        kernel = self.kernel().to(pooled.dtype) / self.subsets
        with without_autocast(x):
            filtered = kernel @ pooled.reshape(*kernel.shape[:2], self.subsets * samples)
        return self.unpool(filtered.view(pooled.shape)).permute(2, 1, 0).reshape(x.shape)

    def extra_repr(self) -> str:
        return f"{self.poset!r}, {self.channels}, subset_size={self.subset_size}"


@cache
def _alike_pairs(num_items: int) -> Clusters:
    """The pairs of rankings, in clusters of those that differ only in the items' numbering."""
    rankings = all_rankings(num_items)
    return Clusters(ranking_numbers(rankings.argsort(1)[:, rankings]).ravel())


@cache
def _stages(num_items: int, size: int) -> list[Clusters]:
    """Maps that each drop one item, and end at every ranking of every subset of ``size``.

    Subsets share the stages before them, so the work is a few passes over the rankings, not one a
    subset. In each stage the nodes are numbered by ranking, then by subset.
    """
    subsets, stages = list(combinations(range(num_items), size)), list[Clusters]()
    for length in range(size + 1, num_items + 1):
        rankings = permutations(length)
        images = [drop_items(rankings, [place]).pairs[1] for place in range(length)]
        dropped = [max(set(range(num_items)) - set(subset)) for subset in subsets]
        parents = [tuple(sorted((*s, item))) for s, item in zip(subsets, dropped, strict=True)]
        distinct = sorted(set(parents))
        nodes = np.arange(len(rankings)) * len(distinct)
        pairs = [
            [nodes + distinct.index(parent), images[parent.index(item)] * len(subsets) + number]
            for number, (parent, item) in enumerate(zip(parents, dropped, strict=True))
        ]
        stages.insert(0, Clusters(np.hstack(pairs)))
        subsets = distinct
    return stages
