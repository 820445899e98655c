"""Recover one reference ranking from 100 Mallows voters (the thesis's 3.3.2 and Figure 2).

python -m experiments.mallows

It writes mallows.png and tables.md, and resumes where it was stopped. Other flags go to every fit.
"""

import numpy as np
from matplotlib.figure import Figure

from experiments.election_runs import (
    Results,
    Runs,
    add_legend,
    argument_parser,
    draw,
    nothing_predicted,
    percent,
    report,
)
from experiments.runs import table
from poset_sol.plot.saving import save_figure
from poset_sol.rankings.consensus import borda, kemeny

LATTICE = "Lattice network"
MOST_ITEMS = {"dense": 7, "softmax": 8}
# Each network's folder, config and flags.
NETWORKS = {
    LATTICE: ("lattice", "lattice", []),
    "Single layer": ("single", "single", []),
    "Single layer, softmax": ("softmax", "single", ["--model.loss=softmax"]),
    "Fully connected": ("dense", "dense", []),
}
RULES = {"Kemeny": kemeny, "Borda": borda, "Most voted": np.asarray}
STYLES = {
    LATTICE: {"color": "tab:green", "marker": "o", "lw": 2.5},
    "Single layer": {"color": "tab:red", "marker": "o"},
    "Single layer, softmax": {"color": "tab:orange", "marker": "o"},
    "Fully connected": {"color": "tab:blue", "marker": "o"},
    "Kemeny": {"color": "black", "ls": "--", "lw": 1},
    "Borda": {"color": "tab:purple", "ls": ":"},
    "Most voted": {"color": "0.55", "ls": "-."},
}


def measure(runs: Runs) -> Results:
    results: Results = {}
    short = ["--trainer.max_epochs=4"] if runs.items > 7 else []
    for title, (name, config, flags) in NETWORKS.items():
        seeds = runs.args.seeds[: None if title == LATTICE and runs.items <= 7 else 1]
        if runs.items <= MOST_ITEMS.get(name, runs.items):
            results[title] = [runs.network(name, config, flags + short, seed) for seed in seeds]
    return results | {title: [runs.rule(title.lower(), rule)] for title, rule in RULES.items()}


def recovered(runs: Runs, results: Results) -> str:
    places = range(len(runs.args.dispersions))
    rows = [
        [title, *(percent(each, "accuracy", place) for place in places)]
        for title, each in results.items()
    ]
    agreeing = (percent(results[LATTICE], "kemeny", place) for place in places)
    rows.append([f"{LATTICE} picks a Kemeny ranking", *agreeing])
    title = f"{runs.items} items: % of {runs.elections:,} elections whose reference is recovered."
    return f"{title}\n\n" + table(["Dispersion", *map(str, runs.args.dispersions)], rows)


def figure_of(everything: dict[Runs, Results]) -> Figure:
    figure = Figure(figsize=(1.2 + 1.6 * len(everything), 4.9), layout="constrained")
    grid = figure.subplots(2, len(everything), sharey="row", squeeze=False)
    for (runs, results), losses, rates in zip(everything.items(), *grid, strict=True):
        draw(losses, results, STYLES, "curve")
        losses.axhline(nothing_predicted(runs.items), c="0.75", lw=1, label="Ignoring the votes")
        losses.set(title=f"{runs.items} items", yscale="log", xlabel="Epoch")
        draw(rates, results, STYLES, "accuracy", runs.args.dispersions)
        rates.set(xlabel="Dispersion", ylim=(-0.03, 1.03))
    grid[0, 0].set_ylabel("Binary cross-entropy")
    grid[1, 0].set_ylabel("Reference recovered")
    add_legend(figure, 4)
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argument_parser(__doc__, "runs/mallows/figure2", [0.3, 0.5, 0.7, 0.8, 0.9], 10_000)
    parser.add_argument("--items", type=int, nargs="+", default=list(range(3, 10)))
    args, extra = parser.parse_known_args(arguments)
    everything = {runs: measure(runs) for runs in (Runs(args, extra, n) for n in args.items)}
    save_figure(figure_of(everything), args.output / "mallows.png")
    report(args.output, [recovered(*pair) for pair in everything.items()])


if __name__ == "__main__":
    main()
