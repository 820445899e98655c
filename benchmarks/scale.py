"""Time and peak memory of building large orders and training on them, each in a new process.

python -m benchmarks.scale --ontology go.obo
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch

import poset_sol as ps
from benchmarks.orders import order
from benchmarks.timing import resident_bytes
from poset_sol.nn import MeetConv
from poset_sol.transform import program_of

# Orders marked "edges" arrive as shuffled pairs of names, so nothing is known about them.
ORDERS = ["powerset 24", "rankings 9", "GO BP", "tree 1000000 edges", "chain 1000000 edges"]
ORDERS += ["powerset 1000000 1 edges", "rankings 8 edges", "powerset 16 edges"]


def measure(name: str, ontology: Path | None) -> dict[str, Any]:
    """Seconds to build the order, to compile it, and to make a layer and take one Adam step."""
    for small in ps.Poset.from_edges(ps.permutations(4).covers.T), ps.powerset(16):
        _train(small)  # Loading the kernels takes the same time for every order.
    pairs = None
    if name.endswith("edges") or name.startswith("GO"):
        covers = order(name.removesuffix(" edges"), ontology).covers
        pairs = np.random.default_rng(0).permutation(covers.T).astype(str).tolist()
    times = [time.perf_counter()]
    poset = order(name, ontology) if pairs is None else ps.Poset.from_edges(pairs)
    times.append(time.perf_counter())
    program = program_of(poset)
    times.append(time.perf_counter())
    _train(poset)
    times.append(time.perf_counter())
    return {
        "order": name,
        "size": len(poset),
        "steps": len(program),
        "type": "float64" if program.wide else "float32",
        **dict(zip(("build", "compile", "train"), np.diff(times).tolist(), strict=True)),
        "gibibytes": resident_bytes("VmHWM") / 2**30,
    }


def _train(poset: ps.Poset) -> None:
    conv = MeetConv(poset, 1, 1)
    optimiser = torch.optim.Adam(conv.parameters())
    conv(torch.randn(2, len(poset), 1, requires_grad=True)).square().mean().backward()
    optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ontology", type=Path, help="a Gene Ontology OBO file")
    parser.add_argument("--orders", nargs="+", default=ORDERS)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    args = parser.parse_args()
    results = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in args.orders:
            results.append(pool.submit(measure, name, args.ontology).result())
            print(results[-1], flush=True)
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "scale.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
