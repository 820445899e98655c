"""Recover several reference rankings from 100 voters (the thesis's 4.3.1 and Figure 5).

python -m experiments.mixtures

It writes mixtures.png and tables.md, and resumes where it was stopped. Other flags go to every fit.
"""

from functools import partial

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
from poset_sol.rankings.consensus import borda, kemeny, mixture_em

MIXTURE, THESIS_ITEMS = "Mixture network", 3
SHARED = ["--data.fit_dispersion=[0.2,0.7]"]
# Each network's folder, config and flags.
NETWORKS = {"Single layer": ("single", "single", []), "Fully connected": ("dense", "dense", [])}
HEADS = {
    "Single layer, powerset head": ("powerset", "powerset", []),
    "Single layer, flat head": ("flat", "powerset", ["--model.head=poset_sol.heads.FlatHead"]),
}
RULES = {"Kemeny": kemeny, "Borda": borda, "Most voted": np.asarray}
STARTS = (1, 10, 30)
STYLES = {
    MIXTURE: {"color": "tab:green", "marker": "o", "lw": 2.5},
    "Single layer": {"color": "tab:red", "marker": "o"},
    "Single layer, powerset head": {"color": "tab:purple", "marker": "o"},
    "Single layer, flat head": {"color": "tab:orange", "marker": "o"},
    "Fully connected": {"color": "tab:blue", "marker": "o"},
    "EM, best of 30": {"color": "black", "ls": "--", "lw": 1},
    "Most voted": {"color": "0.55", "ls": "-."},
}


def measure(runs: Runs) -> Results:
    """The thesis's three items get its heads, and the larger elections the mixture network."""
    results: Results = {}
    seeds, small = runs.args.seeds, runs.items == THESIS_ITEMS
    if not small:
        results[MIXTURE] = [runs.network("mixture", "mixture", SHARED, seed) for seed in seeds]
    for title, (name, config, flags) in (NETWORKS | HEADS if small else NETWORKS).items():
        results[title] = [runs.network(name, config, SHARED + flags, seeds[0])]
    for starts in STARTS:
        fit = partial(mixture_em, num_references=runs.references, starts=starts)
        results[f"EM, best of {starts}"] = [runs.rule(f"em{starts}", fit)]
    return results | {title: [runs.rule(title.lower(), rule)] for title, rule in RULES.items()}


def recovered(runs: Runs, results: Results) -> str:
    places = range(len(runs.args.dispersions))
    rows = [
        [title, *(f"{percent(each, 'recall', i)} / {percent(each, 'accuracy', i)}" for i in places)]
        for title, each in results.items()
    ]
    title = (
        f"{runs.items} items, {runs.references} references, {runs.elections:,} elections: "
        "% of references recovered / % of elections with all recovered."
    )
    return f"{title}\n\n" + table(["Dispersion", *map(str, runs.args.dispersions)], rows)


def figure_of(everything: dict[Runs, Results]) -> Figure:
    small = [runs for runs in everything if runs.items == THESIS_ITEMS]
    figure = Figure(figsize=(8.4, 5.6), layout="constrained")
    upper, lower = figure.subfigures(2)
    for runs, axes in zip(small, upper.subplots(1, len(small), squeeze=False)[0], strict=True):
        draw(axes, everything[runs], STYLES, "curve")
        nothing = nothing_predicted(runs.items, runs.references)
        axes.axhline(nothing, c="0.75", lw=1, label="Ignoring the votes")
        axes.set(title=_title(runs), xlabel="Epoch", ylim=(0, 0.9))
    large = [runs for runs in everything if runs not in small]
    for runs, axes in zip(large, lower.subplots(1, len(large), squeeze=False)[0], strict=True):
        draw(axes, everything[runs], STYLES, "recall", runs.args.dispersions)
        axes.set(title=_title(runs), xlabel="Dispersion", ylim=(-0.03, 1.03))
    upper.axes[0].set_ylabel("Binary cross-entropy")
    lower.axes[0].set_ylabel("References recovered")
    add_legend(figure, 4)
    return figure


def _title(runs: Runs) -> str:
    return f"{runs.items} items, {runs.references} reference" + "s" * (runs.references > 1)


def main(arguments: list[str] | None = None) -> None:
    parser = argument_parser(__doc__, "runs/mallows/figure5", [0.2, 0.3, 0.4, 0.5, 0.6], 4000)
    parser.add_argument("--items", type=int, default=5, choices=range(4, 8))
    parser.add_argument("--references", type=int, nargs="+", default=[2, 3])
    args, extra = parser.parse_known_args(arguments)
    cases = [(THESIS_ITEMS, count) for count in sorted({1, *args.references})]
    cases += [(args.items, count) for count in args.references]
    everything = {runs: measure(runs) for runs in (Runs(args, extra, *case) for case in cases)}
    save_figure(figure_of(everything), args.output / "mixtures.png")
    report(args.output, [recovered(*pair) for pair in everything.items()])


if __name__ == "__main__":
    main()
