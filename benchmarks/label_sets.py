"""Time the label-set head against the same model with a dense set-by-label matrix.

python -m benchmarks.label_sets [--device cuda]
"""

import argparse
import time
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks import timing
from poset_sol.heads.label_set import LabelSetHead

CASES = ["10", "14", "20", "20/5", "80/3", "80/closure", "500/closure"]


class DenseHead(nn.Module):
    """Pair interactions over a list of sets. It is handed each target's place in that list."""

    members: Tensor

    def __init__(self, linear: nn.Module, members: Tensor) -> None:
        super().__init__()
        self.linear = linear
        self.pairs = nn.Parameter(torch.zeros(members.shape[1], members.shape[1]))
        self.register_buffer("members", members.float())

    def forward(self, features: Tensor) -> Tensor:
        offsets = torch.linalg.vecdot(self.members @ self.pairs, self.members)
        return torch.addmm(offsets, self.linear(features), self.members.T)


def family(case: str) -> dict[str, Any]:
    """``labels``, ``labels/max_size`` or ``labels/closure``, of 3,000 generated sets of about 4."""
    labels, _, kind = case.partition("/")
    if kind != "closure":
        return {"poset": int(labels), "max_size": int(kind) if kind else None}
    shares = 1 / (torch.arange(int(labels)) + 3)
    draws = torch.rand(3000, int(labels), generator=torch.Generator().manual_seed(0))
    return {"poset": int(labels), "sets": draws < 4 * shares / shares.sum()}


def steps(head: LabelSetHead, batch: int, device: str) -> list[dict[str, timing.Step]]:
    """A training step without the optimizer; then the marginals and the most probable set."""
    dense = DenseHead(head.linear, head.family.members(torch.arange(len(head.family)))).to(device)
    head.to(device)
    features = torch.randn(batch, head.in_features, device=device)
    numbers = torch.randint(len(head.family), (batch,), device=device)
    target = head.family.members(numbers)
    with torch.no_grad():
        ours = head.set_logits(head(features[:2])).log_softmax(-1)
        torch.testing.assert_close(ours, dense(features[:2]).log_softmax(-1), atol=1e-3, rtol=1e-3)

    @torch.no_grad()
    def predict() -> object:
        logits = head(features)
        return head.probabilities(logits), head.most_probable(logits)

    @torch.no_grad()
    def predict_dense() -> object:
        logits = dense(features)
        return logits.softmax(-1) @ dense.members, dense.members[logits.argmax(-1)]

    train: dict[str, timing.Step] = {
        "ours": lambda: head.loss(head(features), target).backward(),
        "dense": lambda: cross_entropy(dense(features), numbers).backward(),
    }
    return [train, {"ours": predict, "dense": predict_dense}]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES)
    parser.add_argument("--features", type=int, default=256)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender and case")
    args = parser.parse_args(argv)
    timing.keep_heap()
    LabelSetHead(1, 3, sets=[[1, 1, 0], [0, 1, 1]])  # Loads the kernels.

    print("| Labels / family | Sets | Build, s | Train, ms | Dense | Predict, ms | Dense |")
    print("|---|---|---|---|---|---|---|")
    for case in args.cases:
        options, start = family(case), time.perf_counter()
        head = LabelSetHead(args.features, **options)
        cells = [case, f"{len(head.family):,}", f"{time.perf_counter() - start:.2f}"]
        for contenders in steps(head, args.batch, args.device):
            ours, dense = timing.milliseconds(contenders, args.device, args.seconds).values()
            cells += [f"{ours:.2f}", f"{dense:.2f} ({dense / ours:.1f}x)"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
