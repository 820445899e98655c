"""Run the protein experiments of the thesis, and print them beside its Tables 2 and 3.

python -m experiments.thesis --root data/cafa3 --ontology go.obo [--embeddings FILE]

Without --embeddings it trains the full-size labeller, which wants a GPU. It resumes where it was
stopped. Unknown flags go to every fit.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from experiments.thesis_runs import Runs, argument_parser, cell, difference, table


class Row(NamedTuple):
    title: str
    published: tuple[str, ...] = ()  # Test F1: reduced, full, and trained on full but on reduced.


# By config, in the order of running: Table 3, which needs the labeller before the frozen row.
ROWS = {
    "labeller": Row("Labeller alone", ("0.584 ± 0.003", "0.502 ± 0.009", "0.666 ± 0.002")),
    "lattice": Row("Lattice, spectral", ("0.594 ± 0.005", "0.503 ± 0.009", "0.664 ± 0.009")),
    "localized": Row("Lattice, localized", ("0.207 ± 0.004", "0.124 ± 0.005", "0.249 ± 0.003")),
    "tail_gnn_sum": Row("Tail-GNN-sum", ("0.600 ± 0.003", "0.505 ± 0.007", "0.661 ± 0.008")),
    "frozen": Row("Frozen labeller, lattice", ("0.572 ± 0.009", "0.488 ± 0.001", "0.635 ± 0.002")),
    "lattice_domain": Row("Lattice, lattice domain"),
    "tail_gnn_mean": Row("Tail-GNN-mean", ("0.586 ± 0.004",)),
    "tail_gnn_max": Row("Tail-GNN-max", ("0.585 ± 0.004",)),
    "tail_gnn_attention": Row("Tail-GNN-attention", ("0.587 ± 0.005",)),
    "graph_local": Row("Locally connected"),
    "graph_spectral": Row("Graph spectral, free"),
    "graph_smooth": Row("Graph spectral, spline"),
}
TABLE_3 = list(ROWS)[:5]
ONTOLOGIES = ["reduced", "full"]
# Each setting's title, the ontology that it trains on, and the terms that it scores.
SETTINGS = [
    ("Reduced ontology", "reduced", "all"),
    ("Full ontology", "full", "all"),
    ("Trained on full, scored on reduced", "full", "reduced"),
]
PROTOCOLS = {
    "test/reduced": "Same test proteins, same terms",
    "test/reduced+root": "The root counts",
    "test/reduced, annotated": "Proteins with no reduced term are dropped",
    "test/reduced, at 0.5": "The threshold is 0.5",
    "redrawn/reduced": "The split is drawn again after training",
}
FOLDS = 5
SWEPT = ["lattice", "lattice_domain"]
SHORT_HEAD = ["--model.head.channels=4", "--model.head.width=8"]


def fit(runs: Runs, name: str, config: str, ontology: str, fold: int, *sweep: str) -> None:
    args = runs.args
    flags = [f"--data.min_count={getattr(args, ontology)}", f"--seed_everything={fold}"]
    flags += [f"--data.folds={FOLDS}", f"--data.fold={fold}"]
    if args.embeddings and config != "labeller" and not args.published_widths:
        flags += SHORT_HEAD
    if config == "frozen":
        labeller = folds("labeller", ontology)[fold]
        fit(runs, labeller, "labeller", ontology, fold)
        flags += [f"--encoder_from={args.output / labeller / 'best.ckpt'}"]
    runs.run(name, config, [*flags, *sweep], ["val"] if sweep else ["val", "test", "redrawn"])


def folds(config: str, ontology: str) -> list[str]:
    return [f"{ontology}/{config}/fold{fold}" for fold in range(FOLDS)]


def swept(config: str, ontology: str, depth: int, width: int) -> str:
    return f"{ontology}/{config}/depth{depth}-width{width}"


def train(runs: Runs) -> None:
    """Table 3 comes first and the dearest runs last, so that a part of the work is of use."""
    args = runs.args

    def cross_validate(configs: list[str], ontology: str) -> None:
        for fold, config in product(args.folds, configs):
            if config in args.rows:
                fit(runs, folds(config, ontology)[fold], config, ontology, fold)

    for ontology in args.ontologies:
        cross_validate(TABLE_3, ontology)
    for ontology in args.ontologies:
        cross_validate([config for config in ROWS if config not in TABLE_3], ontology)
        if "sweep" in args.rows:
            for depth, width, config in product(args.depths, args.widths, SWEPT):
                flags = f"--model.head.depth={depth}", f"--model.head.width={width}"
                fit(runs, swept(config, ontology, depth, width), config, ontology, 0, *flags)


def tables(runs: Runs) -> Iterator[str]:
    def f1(config: str, ontology: str, key: str) -> str:
        return cell(runs.values(folds(config, ontology), key).values(), FOLDS)

    yield f"Micro-averaged F1: mean and standard deviation over {FOLDS} folds."
    for place, (title, ontology, terms) in enumerate(SETTINGS):
        keys = f"val/{terms}", f"test/{terms}", f"test/{terms}+root"
        rows = [
            [
                row.title,
                *(f1(config, ontology, key) for key in keys),
                (*row.published, "", "", "")[place],
            ]
            for config, row in ROWS.items()
        ]
        yield table(title, ["Model", "Validation", "Test", "Test, with root", "Published"], rows)

    pairs = [
        (title, folds("localized", ontology), folds("lattice", ontology), f"test/{terms}")
        for title, ontology, terms in SETTINGS
    ]
    rows = [[title, difference(runs, *pair)] for title, *pair in pairs]
    yield table("Localized less full filters, fold by fold", ["Setting", "Test"], rows)

    rows = [
        [
            row.title,
            difference(runs, folds(config, "full"), folds(config, "reduced"), "test/reduced"),
        ]
        for config, row in ROWS.items()
    ]
    title = "Trained on full less trained on reduced, on the same proteins and terms, fold by fold"
    yield table(title, ["Model", "Test"], rows)

    models = list(product(["labeller", "lattice"], ONTOLOGIES))
    header = [f"{ROWS[config].title}; trained on {ontology}" for config, ontology in models]
    rows = [[text, *(f1(*model, key) for model in models)] for key, text in PROTOCOLS.items()]
    yield table("The reduced terms under other protocols", ["Protocol", *header], rows)

    args, models = runs.args, list(product(SWEPT, ONTOLOGIES))
    header = [f"{ROWS[config].title}; {ontology}" for config, ontology in models]
    rows = [
        [f"{depth}, {width}"]
        + [cell(runs.values([swept(*m, depth, width)], "val/all").values(), 1) for m in models]
        for depth, width in product(args.depths, args.widths)
    ]
    yield table("Sweep: validation, first fold, one seed", ["Depth, width", *header], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argument_parser(__doc__, "runs/cafa3/thesis-tables")
    add, rows = parser.add_argument, [*ROWS, "sweep"]
    add("--rows", nargs="+", choices=rows, default=rows, metavar="ROW", help=", ".join(rows))
    add("--ontologies", nargs="+", choices=ONTOLOGIES, default=ONTOLOGIES)
    add("--folds", nargs="+", type=int, choices=range(FOLDS), default=range(FOLDS))
    add("--depths", nargs="+", type=int, default=[1, 2, 4], help="of the sweep")
    add("--widths", nargs="+", type=int, default=[4, 8, 16], help="of the sweep")
    add("--published_widths", action="store_true", help="on embeddings, 9 and 16, not 4 and 8")
    runs = Runs(*parser.parse_known_args(arguments))
    if not runs.args.report_only:
        train(runs)
    runs.report(tables(runs))


if __name__ == "__main__":
    main()
