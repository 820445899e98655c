"""Time one training step of each head: forward, loss, backward and a fused AdamW update.

python -m benchmarks.heads --ontology go.obo [--device cuda]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.utils import add_self_loops, to_undirected

from benchmarks import timing
from benchmarks.orders import order
from poset_sol.heads import (
    ConvolutionalHead,
    FlatHead,
    Head,
    LatticeHead,
    ResidualLatticeHead,
    TailGNNHead,
)
from poset_sol.order import Poset

ORDERS = ["GO MF 92", "GO MF 1459"]
SHAPES = [(9, 16), (4, 8), (2, 4)]


class StockLayer(nn.Module):
    """Sum aggregation as PyG's manual has it for a shared graph, without Laplacian features."""

    edges: Tensor

    def __init__(self, poset: Poset, in_channels: int, out_channels: int) -> None:
        super().__init__()
        loops, _ = add_self_loops(poset.edge_index, num_nodes=len(poset))
        self.register_buffer("edges", to_undirected(loops))
        self.conv = GCNConv(in_channels, out_channels, normalize=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x, self.edges)


def training_step(head: Head, batch: int, device: str) -> timing.Step:
    poset, rng = head.poset, np.random.default_rng(0)
    leaves = sparse.csr_array(rng.random((batch, len(poset))) < 2 / len(poset))
    target = torch.from_numpy(poset.close_down(leaves).toarray()).float().to(device)
    features = torch.randn(batch, head.in_features, device=device, requires_grad=True)
    # A rate this low keeps one batch from being learned, which would leave denormal gradients.
    optimizer = torch.optim.AdamW(head.to(device).parameters(), 1e-6, fused=True)

    def step() -> None:
        features.grad = None
        optimizer.zero_grad()
        head.loss(head(features), target).backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ontology", type=Path, required=True, help="an OBO file of GO")
    parser.add_argument("--orders", nargs="+", default=ORDERS)
    parser.add_argument("--features", type=int, default=256)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each head and case")
    args = parser.parse_args()
    timing.keep_heap()

    print("Milliseconds; in brackets, the ratios to the residual and to the plain lattice head.")
    titles = "Flat | Residual lattice | Lattice | Tail-GNN-sum | With stock `GCNConv`"
    print(f"| Order | Channels, width | {titles} |\n{'|---' * 7}|")
    for name in args.orders:
        poset = order(name, args.ontology)
        for channels, width in SHAPES:
            shape = {"channels": channels, "width": width}
            heads = {
                "flat": FlatHead,
                "residual": partial(ResidualLatticeHead, width=width),
                "lattice": partial(LatticeHead, **shape),
                "graph": partial(TailGNNHead, **shape),
                "stock": partial(ConvolutionalHead, layer=partial(StockLayer, poset), **shape),
            }
            steps = {
                key: training_step(
                    make(args.features, poset, consistency="none"), args.batch, args.device
                )
                for key, make in heads.items()
            }
            times = timing.milliseconds(steps, args.device, args.seconds)
            cells = [f"{times[key]:.1f}" for key in ("flat", "residual", "lattice")]
            cells += [
                f"{time:.1f} ({time / times['residual']:.1f}x, {time / times['lattice']:.1f}x)"
                for time in (times["graph"], times["stock"])
            ]
            print(f"| {name} | {channels}, {width} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
