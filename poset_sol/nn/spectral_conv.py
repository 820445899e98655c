"""The spectral construction of Bruna et al. (2014)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from poset_sol.graph import GraphLike, as_graph, spectrum, spline_kernel
from poset_sol.graph.spectra import Laplacian
from poset_sol.nn.graph_bound import GraphBound, check_bank


class _Spectral(GraphBound):
    """Holds the basis. It is saved, since signs and repeated eigenvalues differ among machines."""

    basis: Tensor
    centres: Tensor | None

    def __init__(
        self, graph: GraphLike, frequencies: int | None, laplacian: Laplacian, centres: Any
    ) -> None:
        graph = as_graph(graph)
        nodes = graph.select(centres)
        super().__init__(graph, nodes, graph.edge_index, graph.weights.data)
        vectors = spectrum(graph, frequencies, laplacian).vectors
        self.frequencies, self.laplacian = vectors.shape[1], laplacian
        basis = torch.tensor(vectors, dtype=torch.get_default_dtype())
        self.register_buffer("basis", basis.contiguous())
        self.register_buffer("centres", None if centres is None else torch.tensor(nodes))

    def _analyse(self, x: Tensor) -> Tensor:
        """``[..., nodes, channels] -> [frequencies, batch, channels]``, in one product."""
        batch, channels = math.prod(x.shape[:-2]), x.shape[-1]
        columns = x.movedim(-2, 0).reshape(self.in_nodes, batch * channels)
        return (self.basis.T @ columns).view(self.frequencies, batch, channels)

    def _synthesise(self, coefficients: Tensor, batch_shape: torch.Size) -> Tensor:
        basis = self.basis if self.centres is None else self.basis.index_select(0, self.centres)
        y = (basis @ coefficients.flatten(1)).view(
            self.out_nodes, *batch_shape, coefficients.shape[2]
        )
        return y.movedim(0, -2).contiguous()


class SpectralConv(_Spectral):
    r"""Multipliers on the Laplacian's lowest frequencies: :math:`y_j = V \sum_i F_{ij} V^T x_i`.

    Each :math:`F_{ij}` is diagonal. It is free, or a cubic spline :math:`K \alpha_{ij}` over the
    frequencies in their order, which localizes the filter and makes the number of weights
    independent of the graph.

    Args:
        graph: The fixed domain, shared by every sample of a batch; see
            :func:`~poset_sol.graph.as_graph`.
        in_channels: Channels of the input.
        out_channels: Channels of the output.
        frequencies: The cutoff: at most so many columns of :math:`V`, or ``None`` for all.
        coefficients: The length of each :math:`\alpha`, or ``None`` for free multipliers.
        laplacian: ``"combinatorial"`` or ``"normalized"``.
        bias: Whether to add a learned value to each output channel.
        centres: Give outputs only at these nodes, like a strided convolution.

    Shapes:
        ``[..., num_nodes, in_channels] -> [..., num_nodes or len(centres), out_channels]``

    Example:
        >>> from poset_sol import powerset
        >>> SpectralConv(powerset(5), 2, 4, coefficients=6).weight.shape
        torch.Size([6, 2, 4])
    """

    kernel: Tensor | None

    def __init__(
        self,
        graph: GraphLike,
        in_channels: int,
        out_channels: int,
        frequencies: int | None = 256,
        coefficients: int | None = None,
        laplacian: Laplacian = "combinatorial",
        bias: bool = True,
        *,
        centres: Any = None,
    ) -> None:
        super().__init__(graph, frequencies, laplacian, centres)
        count = coefficients or self.frequencies
        check_bank(count, in_channels, out_channels)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.coefficients, kernel = coefficients, None
        if coefficients is not None:
            kernel = self.basis.new_tensor(spline_kernel(self.frequencies, coefficients))
        self.register_buffer("kernel", kernel)
        self.weight = nn.Parameter(torch.empty(count, in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the multipliers so that each frequency keeps its variance."""
        bound = math.sqrt(3 / self.in_channels)
        self.weight.uniform_(-bound, bound)
        if self.bias is not None:
            self.bias.zero_()

    def frequency_response(self) -> Tensor:
        """The multipliers that the layer applies, as ``[frequencies, in, out]``."""
        return self.weight if self.kernel is None else torch.tensordot(self.kernel, self.weight, 1)

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, self.in_channels)
        coefficients, response = self._analyse(x), self.frequency_response()
        mixed = coefficients * response if self.in_channels == 1 else coefficients @ response
        y = self._synthesise(mixed, x.shape[:-2])
        return y if self.bias is None else y + self.bias.to(y.dtype)

    def extra_repr(self) -> str:
        return (
            f"{self.graph!r}, {self.in_channels}, {self.out_channels}, "
            f"frequencies={self.frequencies}, coefficients={self.coefficients}"
        )


class SpectralPool(_Spectral):
    """Subsample without aliasing: drop the high frequencies, and keep the values at ``centres``.

    Args:
        graph: The fixed domain.
        centres: The nodes to keep, such as those of :func:`~poset_sol.graph.coarsen`.
        frequencies: How many to keep; by default as many as there are centres.
        laplacian: ``"combinatorial"`` or ``"normalized"``.

    Shapes:
        ``[..., num_nodes, channels] -> [..., len(centres), channels]``
    """

    def __init__(
        self,
        graph: GraphLike,
        centres: Any,
        frequencies: int | None = None,
        laplacian: Laplacian = "combinatorial",
    ) -> None:
        count = len(centres) if frequencies is None else frequencies
        super().__init__(graph, count, laplacian, centres)

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, None)
        return self._synthesise(self._analyse(x), x.shape[:-2])

    def extra_repr(self) -> str:
        return f"{self.graph!r} -> {self.out_nodes} nodes, frequencies={self.frequencies}"
