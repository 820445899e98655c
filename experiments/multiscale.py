"""Denoise generated signals with a multi-scale network and with a single-scale one of its size.

python -m experiments.multiscale

Each seed draws new weights, and the data stay the same. It resumes where it was stopped.
Unknown flags go to every fit.
"""

import argparse
from pathlib import Path

import torch
import yaml

from experiments.runs import CONFIGS, QUIET, claim, fit, score, spread, table
from poset_sol import load_model
from poset_sol.datamodules import PosetDataModule
from poset_sol.io.text import create_text
from poset_sol.signals import zeta_matrix
from poset_sol.tasks.specs import build

TASKS = ["powerset", "hierarchy"]
MODELS = {"multi_scale": "Multi-scale", "single_scale": "Single-scale"}


def best_possible(folder: Path) -> float:
    """The test error of the posterior mean, which knows how a run's data were generated."""
    data = build(yaml.safe_load((folder / "config.yaml").read_text())["data"], PosetDataModule)
    mixing = zeta_matrix(data.poset, dtype=torch.float64) * torch.from_numpy(data.effect_sizes)
    covariance, test = mixing @ mixing.T, data.sets["test"]
    gain = torch.linalg.solve(covariance + data.noise**2 * torch.eye(len(mixing)), covariance)
    return float(((test.samples @ gain.numpy() - test.target) ** 2).mean())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--output", type=Path, default=Path("runs/denoising"))
    args, extra = parser.parse_known_args(arguments)
    rows = []
    for task in args.tasks:
        for model, title in MODELS.items():
            config, errors = CONFIGS / "denoising" / f"{task}_{model}.yaml", []
            for seed in args.seeds:
                folder = args.output / config.stem / f"seed{seed}"
                flags = [f"--seed_everything={seed}", *extra]
                claim(folder, [config.read_text(), *flags])
                best = fit(folder, [f"--config={config}", *QUIET, *flags])
                errors.append(score(folder)["test/mse"])
            weights = sum(each.numel() for each in load_model(best).parameters())
            rows.append([task, title, f"{weights:,}", spread(errors)])
        rows.append([task, "Best possible", "", f"{best_possible(folder):.3f}"])
    title = f"Test mean squared error: mean and standard deviation over {len(args.seeds)} seeds."
    text = title + "\n\n" + table(["Order", "Model", "Weights", "Error"], rows)
    with create_text(args.output / "tables.md") as file:
        file.write(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
