"""What a capable user would write in plain torch instead of our layers.

Each takes and returns contiguous ``[batch, n, channels]`` signals, as ours do.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from opt_einsum import contract
from scipy import sparse
from torch import Tensor, nn

import poset_sol as ps

Map = Callable[[Tensor], Tensor]


class Linear(torch.autograd.Function):
    """A fixed linear map whose transpose is at hand, which torch would otherwise rebuild."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, apply: Map, transposed: Map) -> Tensor:
        ctx.transposed = transposed
        return apply(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed(grad.contiguous()), None, None


class Transforms:
    """``Z`` and ``M`` on ``[n, width]``, from a function of ``(inverse, transposed)``."""

    def __init__(self, make: Callable[[bool, bool], Map], in_place: bool = False) -> None:
        self.in_place = in_place
        self.maps = {(i, t): make(i, t) for i in (False, True) for t in (False, True)}

    def __call__(self, x: Tensor, inverse: bool = False, transposed: bool = False) -> Tensor:
        maps = self.maps[inverse, transposed], self.maps[inverse, not transposed]
        return Linear.apply(x.reshape(len(x), -1), *maps).view(x.shape)


def zeta_matrix(poset: ps.Poset) -> sparse.csr_array:
    return poset.close_down(sparse.eye_array(len(poset))).astype(np.float32)


def moebius_matrix(poset: ps.Poset) -> sparse.csr_array:
    size, blocks = len(poset), []
    for start in range(0, size, 512):
        units = torch.zeros(size, min(512, size - start))
        units.diagonal(-start).fill_(1)
        found = ps.moebius(units, poset).to_sparse()
        blocks.append(sparse.coo_array((found.values(), tuple(found.indices())), shape=units.shape))
    return sparse.hstack(blocks, format="csr")


def csr(poset: ps.Poset, device: str) -> Transforms:
    def make(inverse: bool, transposed: bool) -> Map:
        matrix = poset.derived(moebius_matrix if inverse else zeta_matrix)
        matrix = sparse.csr_array(matrix.T) if transposed else matrix
        ptr, columns = (torch.tensor(a, dtype=torch.int32) for a in (matrix.indptr, matrix.indices))
        tensor = torch.sparse_csr_tensor(ptr, columns, matrix.data, matrix.shape).to(device)
        # With beta = 0 and `out`, the product neither zeroes nor copies its result.
        return lambda x: torch.addmm(y := torch.empty_like(x), tensor, x, beta=0, out=y)

    return Transforms(make)


def butterfly(compiled: bool) -> Transforms:
    def make(inverse: bool, transposed: bool) -> Map:
        sign = -1 if inverse else 1

        def in_place(x: Tensor) -> Tensor:
            for bit in range(len(x).bit_length() - 1):
                low, high = x.view(-1, 2, x.shape[1] << bit).unbind(1)
                (low if transposed else high).add_(high if transposed else low, alpha=sign)
            return x.detach()

        def functional(x: Tensor) -> Tensor:
            shape = x.shape
            for bit in range(len(x).bit_length() - 1):
                low, high = x.view(-1, 2, shape[1] << bit).unbind(1)
                halves = (low + sign * high, high) if transposed else (low, high + sign * low)
                x = torch.stack(halves, 1)
            return x.view(shape)

        return torch.compile(functional, dynamic=False) if compiled else in_place

    torch.compiler.reset()
    return Transforms(make, in_place=not compiled)


def cumulative() -> Transforms:
    """On a chain the transforms are a running sum and a difference."""

    def make(inverse: bool, transposed: bool) -> Map:
        def apply(x: Tensor) -> Tensor:
            if not inverse:
                return x.flip(0).cumsum(0).flip(0) if transposed else x.cumsum(0)
            y = x.clone()
            (y[:-1] if transposed else y[1:]).sub_(x[1:] if transposed else x[:-1])
            return y

        return apply

    return Transforms(make)


class Swap(torch.autograd.Function):
    """Exchange the first two axes in memory, for the gradient too; ``fresh`` always copies."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, fresh: bool = False) -> Tensor:
        ctx.fresh, y = fresh, x.transpose(0, 1)
        return y.clone(memory_format=torch.contiguous_format) if fresh else y.contiguous().detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return Swap.forward(ctx, grad, ctx.fresh), None


class StagedConv(nn.Module):
    """Transform, batched product, transform, with the same filter as one of our layers."""

    def __init__(self, transforms: Transforms, like: Any) -> None:
        super().__init__()
        self.transforms, self.lattice = transforms, like.domain == "lattice"
        bank = like.filter() if self.lattice else like.frequency_response()
        self.support = like.support
        self.weight = nn.Parameter(bank if like.support is None else bank[like.support])
        self.bias = nn.Parameter(like.bias.clone())

    def forward(self, x: Tensor) -> Tensor:
        response, fresh = self.weight, self.transforms.in_place
        if self.support is not None:
            response = x.new_zeros(x.shape[1], *response.shape[1:]).index_copy_(
                0, self.support, response
            )
        if self.lattice:
            kept = fresh and response is self.weight
            response = self.transforms(response.clone() if kept else response, transposed=True)
        spectrum = self.transforms(Swap.apply(x, fresh), inverse=True)
        mixed = spectrum * response if response[0].numel() == 1 else spectrum @ response
        return Swap.apply(self.transforms(mixed), fresh).add_(self.bias)


class DenseConv(nn.Module):
    """The thesis's contraction, on its own layout ``[batch, channels, n]``."""

    def __init__(self, like: Any) -> None:
        super().__init__()
        matrices = (like.poset.derived(build) for build in (zeta_matrix, moebius_matrix))
        self.zeta, self.moebius = (torch.tensor(m.toarray()).to(like.weight) for m in matrices)
        self.weight = nn.Parameter(like.frequency_response().permute(1, 2, 0).contiguous())
        self.bias = nn.Parameter(like.bias.clone())

    def forward(self, x: Tensor) -> Tensor:
        y = contract("nm,com,ml,bcl->bon", self.zeta, self.weight, self.moebius, x.mT)
        return y.mT.contiguous() + self.bias


class GraphConv(nn.Module):
    """PyG's ``GCNConv`` on the covers: another operator, timed only as a point of reference."""

    def __init__(self, like: Any) -> None:
        from torch_geometric.nn import GCNConv

        super().__init__()
        edges = like.poset.edge_index.to(like.weight.device)
        self.edges = torch.cat([edges, edges.flip(0)], 1)
        self.conv = GCNConv(like.in_channels, like.out_channels, cached=True).to(like.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x, self.edges)


def floor(x: Tensor, out_channels: int, backward: bool) -> Callable[[], None]:
    """The channel mix plus one pass over each signal, all into memory that is already there."""
    batch, size, channels = x.shape
    a, b = (torch.randn(size, batch, c, device=x.device) for c in (channels, out_channels))
    weight = torch.randn(size, channels, out_channels, device=x.device)
    a_out, b_out, weight_out = map(torch.zeros_like, (a, b, weight))
    product = torch.mul if channels == out_channels == 1 else torch.bmm

    def step() -> None:
        a_out.copy_(a)
        product(a, weight, out=b_out)
        if backward:
            b_out.copy_(b)
            product(b, weight.mT, out=a_out)
            if product is torch.mul:
                torch.sum(b_out.mul_(a), 1, keepdim=True, out=weight_out)
            else:
                torch.bmm(a.mT, b, out=weight_out)

    return step


def dense_maximum(poset: ps.Poset, device: str) -> Map:
    """C-HMCNN's maximum over descendants, through a batch x n x n tensor."""
    above = torch.tensor(poset.derived(zeta_matrix).T.toarray(), device=device)
    return lambda scores: (above * scores[:, None]).max(2).values


def levelwise_maximum(poset: ps.Poset, device: str) -> Map:
    """The maximum over descendants as one scatter for each rank, from the top down."""
    lower, upper = poset.edge_index.to(device)
    rank = torch.tensor(poset.ranks, device=device)[upper]
    order = rank.argsort(descending=True)
    ends = [0, *rank.bincount().flip(0).cumsum(0).tolist()]
    levels = [(lower[order[a:b]], upper[order[a:b]]) for a, b in pairwise(ends) if a < b]

    def apply(scores: Tensor) -> Tensor:
        rows = scores.T.contiguous()
        for targets, sources in levels:
            where = targets[:, None].expand(-1, rows.shape[1])
            rows = rows.scatter_reduce(0, where, rows.index_select(0, sources), "amax")
        return rows.T.contiguous()

    return apply
