"""Time the Mallows data module against prefsampling, and the mixture network against EM.

OMP_NUM_THREADS=1 python -m benchmarks.rankings
"""

import argparse
from functools import partial

import numpy as np
import torch
from prefsampling.ordinal import mallows

from benchmarks.timing import keep_heap, milliseconds
from poset_sol.datamodules import MallowsDataModule
from poset_sol.encoders import MixtureNetwork
from poset_sol.rankings.consensus import mixture_em


def sampling(items: int, seconds: float) -> str:
    """Ours is a whole training batch, with counts and targets; theirs only the lists of votes."""
    data = MallowsDataModule(items, val_elections=0, test_elections=0)
    rows, centre = np.arange(data.batch_size), np.arange(items)
    steps = {
        "ours": lambda: data.sets["train"][rows],
        "theirs": lambda: [mallows(100, items, 0.5, central_vote=centre) for _ in rows],
    }
    ours, theirs = (1e3 * ms / len(rows) for ms in milliseconds(steps, "cpu", seconds).values())
    return f"| {items} | {ours:,.1f} | {theirs:,.0f} | {theirs / ours:.0f}x |"


@torch.no_grad()
def mixtures(references: int, elections: int, seconds: float) -> str:
    """The network's time does not depend on its weights, so it is not trained here."""
    data = MallowsDataModule(5, 100, references, (0.2, 0.6), val_elections=elections)
    counts = data.sets["val"][range(elections)].inputs
    steps = {"network": partial(MixtureNetwork(data.schema.poset, references), counts)}
    for starts in 1, 10, 30:
        steps[f"EM {starts}"] = partial(mixture_em, counts[..., 0].numpy(), references, starts)
    ours, *theirs = (1e3 * ms / elections for ms in milliseconds(steps, "cpu", seconds).values())
    cells = " | ".join(f"{each:.0f} ({each / ours:.1f}x)" for each in theirs)
    return f"| {references} | {ours:.0f} | {cells} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[3, 5, 7, 8, 9])
    parser.add_argument("--elections", type=int, default=512, help="in a batch of mixtures")
    parser.add_argument("--seconds", type=float, default=0.6, help="for each contender")
    args = parser.parse_args(arguments)
    print(f"Microseconds an election of 100 voters; threads: {torch.get_num_threads()}.\n")
    print("| Items | Data module | prefsampling | Ratio |\n|---|---|---|---|")
    print(*(sampling(items, args.seconds) for items in args.items), "", sep="\n")
    print("| References | Network | EM, 1 start | 10 starts | 30 starts |\n|---|---|---|---|---|")
    print(*(mixtures(count, args.elections, args.seconds) for count in (2, 3)), sep="\n")


if __name__ == "__main__":
    keep_heap()
    main()
