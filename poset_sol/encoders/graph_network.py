"""Encoders for a signal on a graph: the networks of Bruna et al. (2014), and two to compare."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

from torch import Tensor, nn
from torch.nn.functional import batch_norm

from poset_sol.graph import Graph, as_graph, coarsen
from poset_sol.graph.spectra import Laplacian
from poset_sol.nn.locally_connected import LocallyConnected
from poset_sol.nn.pooling import Pool
from poset_sol.nn.spectral_conv import SpectralConv


class GraphNetwork(nn.Module):
    """Stages of graph layer, max-pooling, batch norm and ReLU, followed by dense layers.

    Args:
        graph: The nodes on which the signal lies, or anything that ``as_graph`` takes.
        layer: From ``(graph, in_channels, out_channels, centres=...)`` to a graph layer.
        channels: Channels after each graph layer.
        centres: For each graph layer, at how many nodes it has outputs; by default at all.
        clusters: For each graph layer, into how many clusters it is pooled; by default none.
        hidden: Width of each dense layer.
        dropout: Share of the features dropped before each dense layer and before the head.
        normalize: Whether each unit is normalized over the batch.
        in_channels: Channels of the signal.

    Shapes:
        ``[batch, num_nodes, in_channels] -> [batch, out_features]``
    """

    def __init__(
        self,
        graph: Graph,
        layer: Callable[..., nn.Module],
        channels: Sequence[int] = (8,),
        centres: Sequence[int | None] = (),
        clusters: Sequence[int | None] = (),
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        normalize: bool = True,
        in_channels: int = 1,
    ) -> None:
        super().__init__()
        if max(len(centres), len(clusters)) > len(channels):
            raise ValueError("centres and clusters can have no more entries than channels")
        if min(in_channels, *channels, *hidden, 1) < 1:
            raise ValueError("channels and hidden must hold positive widths")
        graph, width = as_graph(graph), in_channels
        self.stages = nn.Sequential()
        for after, outputs, pooled in zip_longest(channels, centres, clusters):
            strided = None if outputs is None else coarsen(graph, clusters=outputs)
            self.stages.append(layer(graph, width, after, centres=strided and strided.centres))
            graph, width = strided.graph if strided else graph, after
            if pooled is not None:
                assignment, _, graph = coarsen(graph, clusters=pooled)
                self.stages.append(Pool(assignment, "max"))
            self.stages.extend(_activation(graph.num_nodes * width, normalize))
        self.dense, self.out_features = nn.Sequential(), graph.num_nodes * width
        self.dropout = nn.Dropout(dropout)
        for after in hidden:
            linear = nn.Linear(self.out_features, after, bias=not normalize)
            dropped = [self.dropout] if len(self.stages) or len(self.dense) else []
            self.dense.extend([*dropped, linear, *_activation(after, normalize)])
            self.out_features = after

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.dense(self.stages(x).flatten(1)))


class FullyConnectedNetwork(GraphNetwork):
    """Only the dense layers: the baseline, which ignores the edges.

    Args:
        graph: The nodes on which the signal lies.
        hidden: Width of each layer.
        dropout: Share of each layer's outputs dropped in training.
        normalize: Whether each unit is normalized over the batch.
        in_channels: Channels of the signal.
    """

    def __init__(
        self,
        graph: Graph,
        hidden: Sequence[int] = (800, 50),
        dropout: float = 0.0,
        normalize: bool = True,
        in_channels: int = 1,
    ) -> None:
        super().__init__(graph, nn.Identity, (), (), (), hidden, dropout, normalize, in_channels)


class LocallyConnectedNetwork(GraphNetwork):
    """A :class:`GraphNetwork` of :class:`~poset_sol.nn.LocallyConnected` layers.

    Args:
        graph: The nodes on which the signal lies.
        threshold: A neighbour's weight must be above this.
        channels: Channels after each graph layer.
        centres: For each graph layer, at how many nodes it has outputs; by default at all.
        clusters: For each graph layer, into how many clusters it is pooled; by default none.
        hidden: Width of each dense layer.
        dropout: Share of the features dropped before each dense layer and before the head.
        normalize: Whether each unit is normalized over the batch.
        in_channels: Channels of the signal.

    Example:
        >>> from poset_sol import powerset
        >>> LocallyConnectedNetwork(powerset(5), channels=[4, 6], clusters=[16, 8]).out_features
        48
    """

    def __init__(
        self,
        graph: Graph,
        threshold: float = 0.0,
        channels: Sequence[int] = (8,),
        centres: Sequence[int | None] = (),
        clusters: Sequence[int | None] = (),
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        normalize: bool = True,
        in_channels: int = 1,
    ) -> None:
        layer = partial(LocallyConnected, threshold=threshold, bias=not normalize)
        super().__init__(
            graph, layer, channels, centres, clusters, hidden, dropout, normalize, in_channels
        )


class SpectralNetwork(GraphNetwork):
    """A :class:`GraphNetwork` of :class:`~poset_sol.nn.SpectralConv` layers.

    Args:
        graph: The nodes on which the signal lies.
        frequencies: The most eigenvectors that a layer keeps, or ``None`` for all.
        coefficients: Spline coefficients of each filter, or ``None`` for free multipliers.
        laplacian: ``combinatorial`` or ``normalized``.
        channels: Channels after each graph layer.
        centres: For each graph layer, at how many nodes it has outputs; by default at all.
        clusters: For each graph layer, into how many clusters it is pooled; by default none.
        hidden: Width of each dense layer.
        dropout: Share of the features dropped before each dense layer and before the head.
        normalize: Whether each unit is normalized over the batch.
        in_channels: Channels of the signal.
    """

    def __init__(
        self,
        graph: Graph,
        frequencies: int | None = 256,
        coefficients: int | None = None,
        laplacian: Laplacian = "combinatorial",
        channels: Sequence[int] = (8,),
        centres: Sequence[int | None] = (),
        clusters: Sequence[int | None] = (),
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        normalize: bool = True,
        in_channels: int = 1,
    ) -> None:
        filters = {"frequencies": frequencies, "coefficients": coefficients, "laplacian": laplacian}
        layer = partial(SpectralConv, bias=not normalize, **filters)  # type: ignore[arg-type]
        super().__init__(
            graph, layer, channels, centres, clusters, hidden, dropout, normalize, in_channels
        )


class ChebyshevNetwork(GraphNetwork):
    """A :class:`GraphNetwork` of PyG's ``ChebConv``, whose multipliers are polynomials.

    Args:
        graph: The nodes on which the signal lies.
        coefficients: The polynomials' degree plus one: ``ChebConv``'s ``K``.
        channels: Channels after each graph layer.
        clusters: For each graph layer, into how many clusters it is pooled; by default none.
        hidden: Width of each dense layer.
        dropout: Share of the features dropped before each dense layer and before the head.
        normalize: Whether each unit is normalized over the batch.
        in_channels: Channels of the signal.
    """

    def __init__(
        self,
        graph: Graph,
        coefficients: int = 20,
        channels: Sequence[int] = (8,),
        clusters: Sequence[int | None] = (),
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        normalize: bool = True,
        in_channels: int = 1,
    ) -> None:
        if coefficients < 1:
            raise ValueError(f"coefficients must be at least 1, got {coefficients}")
        layer = partial(Chebyshev, coefficients=coefficients, bias=not normalize)
        super().__init__(
            graph, layer, channels, (), clusters, hidden, dropout, normalize, in_channels
        )


class Chebyshev(nn.Module):
    """``ChebConv`` on one fixed graph, which all samples of a batch share."""

    edge_index: Tensor
    edge_weight: Tensor

    def __init__(
        self,
        graph: Graph,
        in_channels: int,
        out_channels: int,
        coefficients: int,
        bias: bool = True,
        centres: None = None,
    ) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # PyG's own use.
            from torch_geometric.nn import ChebConv  # Only here: PyG takes seconds to load.

        super().__init__()
        symmetric = Graph((graph.weights + graph.weights.T) / 2)
        self.register_buffer("edge_index", symmetric.edge_index)
        self.register_buffer("edge_weight", symmetric.edge_weight)
        self.conv = ChebConv(in_channels, out_channels, coefficients, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x, self.edge_index, self.edge_weight)


class _UnitNorm(nn.BatchNorm1d):
    """Batch norm for each channel of each node. A lone sample gets the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var, self.weight, self.bias
        learning = self.training and x.shape[0] > 1
        return batch_norm(x.flatten(1), *statistics, learning, 0.1, self.eps).view(x.shape)


def _activation(units: int, normalize: bool) -> list[nn.Module]:
    return [_UnitNorm(units), nn.ReLU()] if normalize else [nn.ReLU()]
