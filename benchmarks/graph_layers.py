"""Time the graph layers against their peers, forward and backward, on random points of a sphere.

python -m benchmarks.graph_layers [--device cuda]
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks import timing
from poset_sol.datamodules.digits import SpherePoints
from poset_sol.encoders.graph_network import Chebyshev
from poset_sol.graph import Graph
from poset_sol.nn import LocallyConnected, SpectralConv

LOCAL = [(128, 1, 4), (32, 4, 4), (32, 16, 16), (5, 3, 7)]  # Batch, in and out channels.
SPECTRAL = [(32, 1, 8), (16, 4, 4)]
MAX_DENSE = 2**26  # Weights of a masked layer, which holds several copies of them.


def gather_scatter(layer: LocallyConnected, x: Tensor) -> Tensor:
    """With the nodes first, so that both move whole rows and the products are one ``bmm``."""
    source, target = layer.edge_index
    messages = x.transpose(0, 1).contiguous().index_select(0, source) @ layer.weight
    y = messages.new_zeros(layer.out_nodes, *messages.shape[1:]).index_add_(0, target, messages)
    return y.transpose(0, 1) + layer.bias


class PaddedGather(nn.Module):
    """Neighbourhoods padded to one size, which replaces the scatter by a deeper product."""

    def __init__(self, layer: LocallyConnected) -> None:
        super().__init__()
        target, order = layer.edge_index[1].sort()
        source = layer.edge_index[0, order]
        slot = torch.arange(len(target)).to(target) - torch.searchsorted(target, target)
        shape = layer.out_nodes, int(slot.max()) + 1
        self.index = source.new_zeros(shape).index_put((target, slot), source).flatten()
        weight = layer.weight.new_zeros(*shape, *layer.weight.shape[1:])
        weight = weight.index_put((target, slot), layer.weight.detach()[order])
        self.weight, self.bias = nn.Parameter(weight.flatten(1, 2)), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        patches = x.permute(1, 2, 0).contiguous().index_select(0, self.index)
        y = self.weight.mT @ patches.view(*self.weight.shape[:2], len(x))
        return y.permute(2, 0, 1) + self.bias


class MaskedDense(nn.Module):
    def __init__(self, layer: LocallyConnected) -> None:
        super().__init__()
        dense = layer.weight.new_zeros(layer.in_nodes, layer.out_nodes, *layer.weight.shape[1:])
        dense = dense.index_put(tuple(layer.edge_index), layer.weight.detach()).transpose(1, 2)
        self.weight = nn.Parameter(dense.flatten(2).flatten(0, 1))
        self.mask, self.bias = (self.weight != 0).float(), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return (x.flatten(1) @ (self.weight * self.mask)).view(-1, *self.bias.shape) + self.bias


def step(function: Callable[[Tensor], Tensor], owner: nn.Module, x: Tensor) -> timing.Step:
    with torch.no_grad():
        grad = torch.randn(function(x).shape, device=x.device)
    return lambda: torch.autograd.grad(function(x), [x, *owner.parameters()], grad)


def local_steps(graph: Graph, x: Tensor, outputs: int) -> dict[str, timing.Step]:
    layer = LocallyConnected(graph, x.shape[-1], outputs).to(x.device)
    peers = {"gather and scatter": partial(gather_scatter, layer), "padded": PaddedGather(layer)}
    if graph.num_nodes**2 * x.shape[-1] * outputs <= MAX_DENSE:
        peers["masked dense"] = MaskedDense(layer)
    steps = {"locally connected": step(layer, layer, x)}
    for name, peer in peers.items():
        with torch.no_grad():
            torch.testing.assert_close(peer(x), layer(x), atol=1e-3, rtol=1e-3)
        steps[name] = step(peer, peer if isinstance(peer, nn.Module) else layer, x)
    return steps


def spectral_steps(graph: Graph, x: Tensor, outputs: int) -> dict[str, timing.Step]:
    shape = graph, x.shape[-1], outputs
    layers = {f"spline, d = {d}": SpectralConv(*shape, d, 20) for d in (256, 2048)}
    layers |= {f"ChebConv, K = {k}": Chebyshev(*shape, k) for k in (5, 20)}
    return {name: step(layer.to(x.device), layer, x) for name, layer in layers.items()}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=4096)
    parser.add_argument("--layers", nargs="+", choices=["local", "spectral"])
    parser.add_argument("--seconds", type=float, default=0.6, help="for each contender")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args(arguments)
    graph = SpherePoints(args.nodes, neighbours=16, seed=0).domain
    suites = {"local": (local_steps, LOCAL), "spectral": (spectral_steps, SPECTRAL)}
    print(f"{graph}, {torch.get_num_threads()} threads")
    timing.keep_heap()
    for contenders, cases in (suites[name] for name in args.layers or suites):
        for batch, inputs, outputs in cases:
            x = torch.randn(batch, args.nodes, inputs, device=args.device, requires_grad=True)
            steps = contenders(graph, x, outputs)
            for name, time in timing.milliseconds(steps, args.device, args.seconds).items():
                peak = timing.peak_megabytes(steps[name], args.device)
                print(f"batch {batch}, {inputs} -> {outputs}: {name}: {time:.1f} ms, {peak:.0f} MB")


if __name__ == "__main__":
    main()
