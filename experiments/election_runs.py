"""A folder of fits on generated elections, and the scores of those and of classical rules."""

import argparse
import csv
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import yaml
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from experiments.runs import CONFIGS, QUIET, claim, fit, kept, spread
from poset_sol.datamodules import MallowsDataModule
from poset_sol.io.text import create_text
from poset_sol.metrics.recovery import recovery
from poset_sol.rankings.consensus import kemeny
from poset_sol.tasks import load_model

Rule = Callable[[np.ndarray], np.ndarray]
"""From ``[elections, rankings]`` counts to as many scores."""
Scores = dict[str, list[float]]
"""For each measure, its value at each dispersion."""
Results = dict[str, list[Scores]]
"""For each method, its runs."""


def argument_parser(
    description: str, output: str, dispersions: list[float], elections: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("--output", type=Path, default=Path(output))
    add("--dispersions", type=float, nargs="+", default=dispersions, help="of the test elections")
    add(
        "--elections", type=int, default=elections, help="at each dispersion; fewer from 7 items on"
    )
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], help="the baselines have the first only")
    return parser


class Runs:
    """The runs under ``args.output``. A finished one is skipped, and an interrupted one resumed.

    Args:
        args: From :func:`argument_parser`.
        extra: Flags for every fit. They come last, so they override the others.
        items: How many items are ranked.
        references: Reference rankings in each election.
    """

    def __init__(
        self, args: argparse.Namespace, extra: list[str], items: int, references: int = 1
    ) -> None:
        self.args, self.extra, self.items, self.references = args, extra, items, references
        self.folder = args.output / f"items{items}-references{references}"
        self.elections = min(args.elections, 2**25 // math.factorial(items))

    def network(self, name: str, config: str, flags: Sequence[str], seed: int) -> Scores:
        """Fit ``configs/mallows/<config>.yaml`` and score it. ``curve`` is the validation BCE."""
        folder = self.folder / f"{name}-seed{seed}"
        command = [f"--data.num_items={self.items}", f"--data.num_references={self.references}"]
        command += [f"--seed_everything={seed}", *flags, *self.extra]
        path = CONFIGS / "mallows" / f"{config}.yaml"
        claim(folder, [yaml.safe_load(path.read_text()), command])
        logs = ["--trainer.logger=CSVLogger", f"--trainer.logger.save_dir={folder}"]
        command = [f"--config={path}", *QUIET, *logs, "--trainer.logger.name=logs", *command]

        def measure() -> Scores:
            model = load_model(fit(folder, command)).eval()
            with torch.no_grad():
                scores = self._score(lambda x: model(torch.from_numpy(x[..., None])).numpy())
            return scores | {"curve": _curve(folder)}

        return kept(folder / self._scores_name, measure)

    def rule(self, name: str, rule: Rule) -> Scores:
        return kept(self.folder / name / self._scores_name, lambda: self._score(rule))

    @property
    def _scores_name(self) -> str:
        return f"scores-{self.elections}-{'-'.join(map(str, self.args.dispersions))}.json"

    def _score(self, rule: Rule) -> Scores:
        """Every method meets the same test elections."""
        means = []
        for dispersion in self.args.dispersions:
            data = MallowsDataModule(
                self.items,
                num_references=self.references,
                dispersion=dispersion,
                val_elections=0,
                test_elections=self.elections,
            )
            parts = [
                _measures(rule, batch.inputs, batch.target) for batch in data.test_dataloader()
            ]
            means.append(torch.cat(parts).mean(0).tolist())
        return dict(
            zip(["accuracy", "recall", "kemeny"], np.transpose(means).tolist(), strict=True)
        )


def _measures(rule: Rule, inputs: Tensor, target: Tensor) -> Tensor:
    """Each election's accuracy and recall, and whether the best score is on a Kemeny ranking."""
    counts = inputs[..., 0].numpy()
    scores, exact = torch.from_numpy(rule(counts)), torch.from_numpy(kemeny(counts))
    agrees = exact.gather(1, scores.argmax(1, keepdim=True))[:, 0] == exact.amax(1)
    return torch.stack([*recovery(scores, target), agrees], 1)


def _curve(folder: Path) -> list[float]:
    """By epoch. Each part of a resumed run has its own log."""
    points = {}
    for log in sorted(folder.glob("logs/*/metrics.csv"), key=lambda log: log.stat().st_mtime):
        rows = csv.DictReader(log.read_text().splitlines())
        points |= {int(row["epoch"]): float(row["val/bce"]) for row in rows if row.get("val/bce")}
    return [points.get(epoch, math.nan) for epoch in range(max(points, default=-1) + 1)]


def percent(runs: Sequence[Scores], measure: str, place: int) -> str:
    """A table's cell: the mean over the runs, and with several their standard deviation."""
    return spread((100 * scores[measure][place] for scores in runs), ".1f")


def nothing_predicted(items: int, references: int = 1) -> float:
    """The binary cross-entropy of a model that ignores the votes."""
    share = references / math.factorial(items)
    return -share * math.log(share) - (1 - share) * math.log1p(-share)


def draw(
    axes: Axes, results: Results, styles: Mapping, measure: str, x: Sequence[float] = ()
) -> None:
    """One line a styled method, the mean over its runs. Without ``x`` it runs over the epochs."""
    for title, runs in results.items():
        if title in styles and measure in runs[0]:
            values = np.mean([scores[measure] for scores in runs], 0)
            axes.plot(x or range(1, len(values) + 1), values, label=title, ms=3, **styles[title])
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(figure: Figure, columns: int) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)


def report(folder: Path, sections: Sequence[str]) -> None:
    with create_text(folder / "tables.md") as file:
        file.write("\n\n".join(sections) + "\n")
    print(*sections, sep="\n\n")
