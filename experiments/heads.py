"""Compare the lattice heads with the flat head and Tail-GNN-sum, on the full ontology.

python -m experiments.heads --root data/cafa3 --ontology go.obo --embeddings FILE

All heads have the same encoder, batches and number of updates. It resumes where it was stopped.
Unknown flags go to every fit.
"""

from collections.abc import Iterator
from itertools import product

from experiments.thesis_runs import Runs, argument_parser, cell, difference, table

SHARED = ["--model.head.consistency=max", "--model.lr=0.02"]
NARROW = ["--model.head.channels=4", "--model.head.width=8"]
# Each head's title, config and flags.
HEADS = {
    "flat": ("Flat", "labeller", []),
    "lattice": ("Lattice", "lattice", NARROW),
    "residual": ("Residual lattice", "labeller", ["--model.head=ResidualLatticeHead"]),
    "graph": ("Tail-GNN-sum", "tail_gnn_sum", NARROW),
}
COLUMNS = {
    "val/all": "Validation",
    "test/all": "Test",
    "test/all+root": "Test, with root",
    "test/reduced": "Test, common terms",
    "test/rare": "Test, rare terms",
}


def tables(runs: Runs, seeds: list[int]) -> Iterator[str]:
    names = {head: [f"{head}/seed{seed}" for seed in seeds] for head in HEADS}
    rows = [
        [title, *(cell(runs.values(names[head], key).values(), len(seeds)) for key in COLUMNS)]
        for head, (title, _, _) in HEADS.items()
    ]
    rows += [
        [f"{HEADS[ours][0]} less {HEADS[other][0]}"]
        + [difference(runs, names[ours], names[other], key) for key in COLUMNS]
        for ours, other in product(["lattice", "residual"], ["flat", "graph"])
    ]
    title = f"Micro-averaged F1: mean and standard deviation over {len(seeds)} seeds."
    yield table(title, ["Head", *COLUMNS.values()], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argument_parser(__doc__, "runs/cafa3/heads")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--validation_only", action="store_true", help="leave the test unscored")
    args, extra = parser.parse_known_args(arguments)
    runs, splits = Runs(args, extra), ["val"] if args.validation_only else ["val", "test"]
    for seed, head in [] if args.report_only else product(args.seeds, HEADS):
        _, config, flags = HEADS[head]
        flags = [*SHARED, *flags, f"--data.min_count={args.full}", f"--seed_everything={seed}"]
        runs.run(f"{head}/seed{seed}", config, flags, splits)
    runs.report(tables(runs, args.seeds))


if __name__ == "__main__":
    main()
