"""Time pooling and unpooling, forward and backward, beside what torch and PyG offer.

python -m benchmarks.pooling [--ontology go.obo] [--device cuda]

Every peer's result is checked. Those that want the nodes first are given that layout for free.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from benchmarks import timing
from poset_sol import permutations, powerset, read_obo
from poset_sol.nn import Pool, Unpool
from poset_sol.pooling import Clusters, cut_at_depth, drop_items

Function = Callable[[Tensor], Tensor]
OPERATORS = ["sum", "mean", "max", "unpool"]


def cases(ontology: Path | None) -> Iterator[tuple[str, Callable[[], Clusters], int, int]]:
    """Each case's name, clusters, batch and channels."""
    graph = np.random.default_rng(0).permutation(4096) % 375
    yield "powerset of 5, less 1", lambda: drop_items(powerset(5), [0]), 8, 4
    yield "powerset of 12, less 2", lambda: drop_items(powerset(12), [3, 7]), 32, 16
    yield "powerset of 20, less 2", lambda: drop_items(powerset(20), [3, 7]), 2, 1
    yield "rankings of 7, less 1", lambda: drop_items(permutations(7), [2]), 32, 16
    yield "rankings of 9, less 1", lambda: drop_items(permutations(9), [2]), 2, 4
    yield "4,096 nodes, 375 clusters", lambda: Clusters(graph), 128, 8
    if ontology:
        terms = read_obo(ontology, namespace="molecular_function")
        yield "GO MF at depth 3", lambda: cut_at_depth(terms, 3), 32, 16


def peers(
    clusters: Clusters, operator: str, device: str
) -> tuple[dict[str, Function], dict[str, Function]]:
    """Those on ``[batch, nodes, channels]``, and those on ``[nodes, batch * channels]``."""
    source, target = torch.tensor(clusters.pairs, device=device)
    size, rows, lists = clusters.num_nodes, clusters.num_clusters, clusters.by_cluster()
    if operator == "unpool":
        source, target, size, rows, lists = target, source, rows, size, clusters.by_node()
    ptr, index = (torch.tensor(array, device=device).long() for array in lists)
    reduce, counts = "mean" if operator == "unpool" else operator, ptr.diff().clamp(min=1)
    once = torch.equal(source, torch.arange(size, device=device))

    def members(x: Tensor) -> Tensor:
        return x if once else x.index_select(1, source)

    def stock(x: Tensor) -> Tensor:
        if len(source) == rows and operator == "unpool":
            return x.index_select(1, source)
        x, y = members(x), x.new_zeros(len(x), rows, x.shape[2])
        if reduce == "max":
            return y.scatter_reduce_(1, target[:, None].expand_as(x), x, "amax", include_self=False)
        y = y.index_add_(1, target, x)
        return y / counts[:, None] if reduce == "mean" else y

    values = torch.ones(len(index), device=device)
    values = values / counts.repeat_interleave(ptr.diff()) if reduce == "mean" else values
    matrix = torch.sparse_csr_tensor(ptr, index, values, (rows, size), check_invariants=False)
    transpose = matrix.t().to_sparse_csr()

    class Product(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: matrix @ x)
        backward = staticmethod(lambda ctx, grad: transpose @ grad)

    flat = {"embedding_bag": lambda x: torch.embedding_bag(x, index, ptr[:-1], False, mode)[0]}
    mode = OPERATORS.index(reduce)
    flat |= {} if reduce == "max" else {"CSR": Product.apply}
    return {"torch": stock, "PyG": lambda x: scatter(members(x), target, 1, rows, reduce)}, flat


def steps(
    clusters: Clusters, operator: str, batch: int, channels: int, device: str
) -> dict[str, timing.Step]:
    ours = (Unpool(clusters) if operator == "unpool" else Pool(clusters, operator)).to(device)
    size = clusters.num_clusters if operator == "unpool" else clusters.num_nodes
    x = torch.randn(batch, size, channels, device=device)
    expected, found = ours(x), {}
    batched, flat = peers(clusters, operator, device)
    for name, function in ({"ours": ours} | batched | flat).items():
        given, wanted = (t.transpose(0, 1).flatten(1) if name in flat else t for t in (x, expected))
        given, wanted = given.contiguous().detach().requires_grad_(), wanted.contiguous()
        torch.testing.assert_close(function(given), wanted, atol=1e-3, rtol=1e-3)
        found[name] = lambda f=function, x=given, g=wanted: torch.autograd.grad(f(x), x, g)
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ontology", type=Path, help="an OBO file of GO")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contender and case")
    args = parser.parse_args(arguments)
    warnings.filterwarnings("ignore", "Sparse CSR tensor support")

    names = ["torch", "PyG", "CSR", "embedding_bag"]
    print(f"| Case | Batch, channels | Map | Operator | Ours | {' | '.join(names)} | Lead |")
    print("|---" * (6 + len(names)) + "|")
    for name, build, batch, channels in cases(args.ontology):
        build()
        start, clusters = time.perf_counter(), build()
        row = [name, f"{batch}, {channels}", f"{1e3 * (time.perf_counter() - start):.1f}"]
        for operator in OPERATORS:
            contenders = steps(clusters, operator, batch, channels, args.device)
            times = timing.milliseconds(contenders, args.device, args.seconds)
            ours = times.pop("ours")
            cells = [f"{times[peer]:.3g}" if peer in times else "" for peer in names]
            cells = [*row, operator, f"{ours:.3g}", *cells, f"{min(times.values()) / ours:.1f}x"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    timing.keep_heap()
    main()
