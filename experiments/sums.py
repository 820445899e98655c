"""Redraw the thesis's Figure 1: sums on a powerset, by one MeetConv and by a dense layer.

python -m experiments.sums

It trains the models of configs/sums/ on fresh samples at every step, with all runs side by side.
Adam treats each weight by itself, so they stay independent. It resumes at the next size.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from matplotlib.figure import Figure
from torch import Tensor, nn

from experiments.runs import CONFIGS, table
from poset_sol import powerset
from poset_sol.datamodules.generated_signals import SumsDataModule
from poset_sol.io.atomic import atomic_path
from poset_sol.io.text import create_text
from poset_sol.nn import MeetConv
from poset_sol.plot.saving import save_figure
from poset_sol.tasks.optimizer import _cosine

MODELS = {
    "lattice": ("MeetConv, lattice domain", "tab:red"),
    "spectral": ("MeetConv, spectral domain", "tab:orange"),
    "fully_connected": ("Fully connected", "tab:blue"),
}
EVERY = 10  # Steps from one recorded error to the next.


class DenseRuns(nn.Module):
    """A dense layer for each channel, less the columns that only ever multiply zeros."""

    def __init__(self, items: int, runs: int) -> None:
        super().__init__()
        self.singletons, bound = 1 << torch.arange(items), 2 ** (-items / 2)
        self.weight = nn.Parameter(torch.empty(runs, items, 2**items).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return (x[:, self.singletons].permute(2, 0, 1).contiguous() @ self.weight).permute(1, 2, 0)


def side_by_side(model: str, items: int, runs: int) -> nn.Module:
    """A layer in which each channel is one run, started as that run's own layer would be."""
    if model == "fully_connected":
        return DenseRuns(items, runs)
    layer = MeetConv(powerset(items), runs, runs, model, bias=False, weights="depthwise")
    nn.init.uniform_(layer.base, -(3**0.5), 3**0.5)
    return layer


def train(items: int, runs: int, steps: int, seed: int) -> dict[str, np.ndarray]:
    """For each model, every run's mean absolute error on batches that it has not yet seen."""
    torch.manual_seed(seed)
    data, rng = SumsDataModule(items), np.random.default_rng([seed, items])
    layers = {model: side_by_side(model, items, runs) for model in MODELS}
    groups = [{"params": layers[model].parameters(), "lr": _rate(model)} for model in MODELS]
    optimizer = torch.optim.Adam(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, _cosine(steps))
    errors: dict[str, list[Tensor]] = {model: [] for model in MODELS}
    for step in range(steps + 1):
        pair = data.draw(rng, data.batch_size * runs)
        x, y = (torch.from_numpy(a).view(data.batch_size, runs, -1).mT.contiguous() for a in pair)
        optimizer.zero_grad()
        for model, layer in layers.items():
            values = layer(x)
            error = values.detach() - y
            if step % EVERY == 0:
                errors[model].append(error.abs().mean((0, 1)))
            values.backward(error.mul_(2 * runs / y.numel()))  # Of each run's mean squared error.
        optimizer.step()
        schedule.step()
    return {model: torch.stack(curve).numpy() for model, curve in errors.items()}


def draw(path: Path, results: dict[int, Any]) -> None:
    columns = min(3, len(results))
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(1 + 2.4 * columns, 0.8 + 1.9 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes, (items, curves) in zip(grid.flat, results.items(), strict=False):
        axes.set(title=f"n = {items}", yscale="log", ylim=(1e-9, 10))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        for model, (label, colour) in MODELS.items():
            mean = curves[model].mean(1)
            axes.plot(EVERY * np.arange(len(mean)), mean, color=colour, lw=1.3, label=label)
    figure.supxlabel("Training steps", size=10)
    figure.supylabel(f"Mean absolute error, {curves['lattice'].shape[1]} runs", size=10)
    lines = grid[0, 0].lines
    figure.legend(handles=lines, loc="outside upper center", ncols=columns, frameon=False)
    save_figure(figure, path)


def _rate(model: str) -> float:
    config = yaml.safe_load((CONFIGS / "sums" / f"{model}.yaml").read_text())
    return config["model"]["init_args"]["lr"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=range(3, 9))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--steps", type=int, default=2000, help=f"a multiple of {EVERY}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("runs/sums"))
    args = parser.parse_args(arguments)
    results, rates = {}, "-".join(str(_rate(model)) for model in MODELS)
    for items in args.items:
        path = args.output / f"n{items}_runs{args.runs}_steps{args.steps}_lr{rates}_{args.seed}.npz"
        if not path.exists():
            curves = train(items, args.runs, args.steps, args.seed)
            with atomic_path(path) as temporary, open(temporary, "wb") as file:
                np.savez(file, **curves)
        with np.load(path) as saved:
            results[items] = dict(saved)
    draw(args.output / "sums.png", results)
    rows = [
        [str(items), *(f"{c[m][-1].mean():.1e} ({c[m][-1].max():.1e})" for m in MODELS)]
        for items, c in results.items()
    ]
    title = f"Mean absolute error after {args.steps} steps: mean (worst) of {args.runs} runs."
    text = title + "\n\n" + table(["n", *(label for label, _ in MODELS.values())], rows)
    with create_text(args.output / "tables.md") as file:
        file.write(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
