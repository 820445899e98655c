"""PyG layers on the undirected cover graph of a poset, shared by every sample of a batch."""

import warnings
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.nn import MessagePassing, SimpleConv
from torch_geometric.utils import add_self_loops, softmax, to_scipy_sparse_matrix, to_undirected

from poset_sol.nn.precision import without_autocast
from poset_sol.order import Poset
from poset_sol.pooling.ops import max_rows

_DENSE_EIGENPROBLEM = 256


def laplacian_features(poset: Poset, count: int) -> Tensor:
    """``[num_nodes, count]`` unit eigenvectors of ``D - A``, from the largest eigenvalue down.

    An order with fewer than ``count`` elements gets zeros for the rest.
    """
    size = poset.num_nodes
    features = torch.zeros(size, count)
    if not (count and len(poset.covers.T)):
        return features
    edges = to_undirected(poset.edge_index, num_nodes=size)
    laplacian = csgraph.laplacian(to_scipy_sparse_matrix(edges, num_nodes=size).astype(float))
    if size <= max(_DENSE_EIGENPROBLEM, count):
        values, vectors = np.linalg.eigh(laplacian.toarray())
    else:
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(laplacian.tocsr(), count, which="LA", v0=start, tol=1e-4)
    largest = np.argsort(-values)[:count]
    features[:, : len(largest)] = torch.from_numpy(vectors[:, largest])
    return features


class GraphLayer(nn.Module):
    """Map each label's channels, and aggregate over itself, its parents and its children.

    The labels come first. The batch is then part of each label's row, and one sparse
    product serves all samples, where PyG's usual batching would copy the graph for each.

    Args:
        poset: The labels.
        in_channels: Channels of the input.
        out_channels: Channels of the output.
        aggregation: How neighbours are combined.
        eigenvectors: How many of :func:`laplacian_features` join the input's channels.

    Shapes:
        ``[poset.num_nodes, batch, in_channels] -> [poset.num_nodes, batch, out_channels]``
    """

    edge_index: Tensor
    row_starts: Tensor
    features: Tensor

    def __init__(
        self,
        poset: Poset,
        in_channels: int,
        out_channels: int,
        aggregation: Literal["sum", "mean", "max", "attention"] = "sum",
        eigenvectors: int = 0,
    ) -> None:
        super().__init__()
        size, self.aggregation = poset.num_nodes, aggregation
        edges = to_undirected(add_self_loops(poset.edge_index, num_nodes=size)[0], num_nodes=size)
        starts = torch.searchsorted(edges[0].contiguous(), torch.arange(size + 1))
        self.register_buffer("edge_index", edges, persistent=False)
        self.register_buffer("row_starts", starts, persistent=False)
        # Saved: signs, and the basis of a repeated eigenvalue, differ between machines.
        self.register_buffer("features", laplacian_features(poset, eigenvectors))
        self.linear = nn.Linear(in_channels + eigenvectors, out_channels)
        attends, reduce = aggregation == "attention", "max" if aggregation == "max" else "sum"
        self.conv = _Attention(out_channels) if attends else SimpleConv(reduce)

    def forward(self, x: Tensor) -> Tensor:
        own, joined = self.linear.weight.T.split([x.shape[-1], self.features.shape[1]])
        fixed = (self.features @ joined)[:, None]
        if self.aggregation in ("sum", "mean"):
            # These commute with the map, so the eigenvectors' part is the same for all samples.
            return (self._aggregate(x) @ own).add_(self._aggregate(fixed) + self.linear.bias)
        return self._aggregate((x @ own).add_(fixed)) + self.linear.bias

    def _aggregate(self, rows: Tensor) -> Tensor:
        if self.aggregation == "attention":
            return self.conv(rows, self.edge_index)
        # Sparse products take no half precision, and the compiler cannot trace them.
        wide = rows.flatten(1).to(torch.promote_types(rows.dtype, torch.float32))
        fused = (wide.is_cpu or wide.is_cuda) and not torch.compiler.is_compiling()
        with without_autocast(rows):
            if fused and self.aggregation == "max":
                # torch's sparse maximum has no second derivative, and the scatter is 7x slower.
                y = max_rows(wide[None], self.row_starts, self.edge_index[1])[0][0]
            else:
                y = self.conv(wide, self._adjacency(wide) if fused else self.edge_index)
        if self.aggregation == "mean":
            y = y / self.row_starts.diff()[:, None]
        return y.to(rows.dtype).view_as(rows)

    def _adjacency(self, like: Tensor) -> Tensor:
        """Built for each call, since a sparse buffer can be neither copied nor broadcast."""
        columns, shape = self.edge_index[1], (len(like), len(like))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return torch.sparse_csr_tensor(
                self.row_starts, columns, like.new_ones(len(columns)), shape, check_invariants=False
            )


class _Attention(MessagePassing):
    """One head of ``GATConv``, which takes no batch on a shared graph, on ``[nodes, batch, c]``."""

    def __init__(self, channels: int) -> None:
        super().__init__("sum", node_dim=0)
        self.score = nn.Linear(channels, 2, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = self.score(x).unbind(-1)
        scores = source.index_select(0, edge_index[0]) + target.index_select(0, edge_index[1])
        shares = softmax(leaky_relu(scores, 0.2), edge_index[1], num_nodes=len(x))
        return self.propagate(edge_index, x=x, shares=shares)

    def message(self, x_j: Tensor, shares: Tensor) -> Tensor:
        return x_j * shares[..., None]
