"""The spatial construction of Bruna et al. (2014)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.graph import GraphLike, as_graph
from poset_sol.graph.weighted import band_places
from poset_sol.nn.graph_bound import GraphBound, check_bank
from poset_sol.nn.sparse_map import sparse_map
from poset_sol.transform.program import as_batch


class LocallyConnected(GraphBound):
    r"""Unshared filters on neighbourhoods: :math:`y_i = b_i + \sum_{j \in N(i)} x_j F_{ij}`.

    :math:`N(i)` holds :math:`i` and each :math:`j` with :math:`W_{ij} > \delta`. ``weight[e]`` is
    the matrix :math:`F` of the edge ``edge_index[:, e]``.

    Args:
        graph: The fixed domain, shared by every sample of a batch; see
            :func:`~poset_sol.graph.as_graph`.
        in_channels: Channels of the input.
        out_channels: Channels of the output.
        threshold: :math:`\delta`.
        bias: Whether to add a learned value to each channel of each node.
        centres: Give outputs only at these nodes, like a strided convolution.

    Shapes:
        ``[..., num_nodes, in_channels] -> [..., num_nodes or len(centres), out_channels]``

    Example:
        >>> from poset_sol import powerset
        >>> LocallyConnected(powerset(3), 2, 4)(torch.ones(5, 8, 2)).shape
        torch.Size([5, 8, 4])
    """

    edge_index: Tensor

    def __init__(
        self,
        graph: GraphLike,
        in_channels: int,
        out_channels: int,
        threshold: float = 0.0,
        bias: bool = True,
        *,
        centres: Any = None,
    ) -> None:
        graph = as_graph(graph)
        edges = graph.neighbourhoods(threshold, centres)
        check_bank(edges.shape[1], in_channels, out_channels)
        nodes = graph.select(centres)
        super().__init__(graph, nodes, edges)
        # With neighbours near each other in the list, their values are still in the cache.
        place = band_places(graph.weights)[nodes]
        edges = torch.from_numpy(edges.numpy()[:, np.argsort(place[edges.numpy()[1]], stable=True)])
        self.in_channels, self.out_channels = in_channels, out_channels
        self.weight = nn.Parameter(torch.empty(edges.shape[1], in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(self.out_nodes, out_channels)) if bias else None
        self.register_buffer("edge_index", edges.contiguous().to(self.weight.device))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Keep the variance of white noise at every node, whatever its degree."""
        target = self.edge_index[1]
        degree = target.new_zeros(self.out_nodes).index_add_(0, target, torch.ones_like(target))
        bound = (3 / (degree[target] * self.in_channels)).sqrt()
        self.weight.uniform_(-1, 1).mul_(bound[:, None, None])
        if self.bias is not None:
            self.bias.zero_()

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, self.in_channels)
        dtype = torch.promote_types(x.dtype, self.weight.dtype)
        signal, (source, target) = as_batch(x, self.in_nodes, dtype), self.edge_index.unbind()
        y = sparse_map(signal, self.weight.to(signal.dtype), source, target, self.out_nodes)
        y = y if self.bias is None else y.add_(self.bias)
        return y.to(dtype).view(*x.shape[:-2], self.out_nodes, self.out_channels)

    def extra_repr(self) -> str:
        return f"{self.graph!r}, {self.in_channels}, {self.out_channels}, edges={len(self.weight)}"
