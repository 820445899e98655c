"""Time the consistency rule and its loss beside C-HMCNN's dense form and a scatter-max.

python -m benchmarks.consistency --ontology go.obo [--device cuda]

"Rule" is logits to consistent probabilities, and "loss" is the mean loss with its gradient.
Every peer is first checked to give our result.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits

from benchmarks import timing
from benchmarks.orders import order
from benchmarks.peers import Map, levelwise_maximum
from poset_sol import Poset, zeta
from poset_sol.heads.consistency import consistency_rule

ORDERS = ["tree 500", "GO BP 4000", "tree 4000", "GO BP", "DAG 30000"]
DENSE_CELLS = 1 << 27  # Half a gigabyte for each of the dense form's tensors.


def dense_maximum(poset: Poset, device: str) -> Map:
    """C-HMCNN's layer: a copy of the scores for each label, masked to that one's descendants."""
    descendants = zeta(torch.eye(len(poset), device=device), poset, transposed=True)
    return lambda scores: (descendants * scores[:, None]).max(2).values


def dense_loss(raised: Map, logits: Tensor, target: Tensor) -> Tensor:
    scores = logits.sigmoid()
    return binary_cross_entropy(raised(scores).lerp(raised(scores * target), target), target)


def scatter_loss(raised: Map, logits: Tensor, target: Tensor) -> Tensor:
    true = target > 0
    among_true = raised(logits.masked_fill(~true, -torch.inf))
    return binary_cross_entropy_with_logits(torch.where(true, among_true, raised(logits)), target)


def contenders(poset: Poset, batch: int, device: str) -> dict[str, dict[str, timing.Step]]:
    """The steps for the rule and for the loss, by contender."""
    rng = np.random.default_rng(0)
    leaves = sparse.csr_array(rng.random((batch, len(poset))) < 4 / len(poset))
    target = torch.from_numpy(poset.close_down(leaves).toarray()).float().to(device)
    # No two alike in a row, since the contenders share a gradient among ties differently.
    logits = torch.rand(batch, len(poset)).argsort().mul(8 / len(poset)).sub(6).to(device)
    leaf = logits.clone().requires_grad_()

    ours, scatter = consistency_rule("max", poset), levelwise_maximum(poset, device)
    rules = {"ours": partial(ours, logits), "scatter": lambda: scatter(logits.sigmoid())}
    losses = {
        "ours": lambda: ours.loss(leaf, target).mean(),
        "scatter": partial(scatter_loss, scatter, leaf, target),
    }
    if batch * len(poset) ** 2 <= DENSE_CELLS:
        dense = dense_maximum(poset, device)
        rules["dense"] = lambda: dense(logits.sigmoid())
        losses["dense"] = partial(dense_loss, dense, leaf, target)

    def gradient(name: str) -> Tensor:
        return torch.autograd.grad(losses[name](), leaf)[0]

    steps = {"rule": rules, "loss": {name: partial(gradient, name) for name in losses}}
    for group in steps.values():
        expected = group["ours"]()
        for step in group.values():
            tolerance = 1e-4 * float(expected.abs().max())
            torch.testing.assert_close(step(), expected, rtol=1e-4, atol=tolerance)
    return steps


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ontology", type=Path, help="an OBO file of GO")
    parser.add_argument("--orders", nargs="+", default=ORDERS)
    parser.add_argument("--batches", type=int, nargs="+", default=[4, 128])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.15, help="for each contender and case")
    args = parser.parse_args(arguments)

    print("| Order | Labels | Batch | Step | Ours | Scatter-max | Dense |")
    print("|---|---|---|---|---|---|---|")
    for name in args.orders:
        poset = order(name, args.ontology)
        for batch in args.batches:
            for kind, steps in contenders(poset, batch, args.device).items():
                times = timing.milliseconds(steps, args.device, args.seconds)
                cells = [name, f"{len(poset):,}", str(batch), kind, f"{times['ours']:.2f} ms"]
                cells += [
                    f"{times[peer] / times['ours']:,.1f}x" if peer in times else "too large"
                    for peer in ("scatter", "dense")
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    timing.keep_heap()
    main()
