"""Denoise generated signals with a multi-scale network and with a single-scale one of its size.

python -m experiments.multiscale

Each seed draws new weights, and the data stay the same. It resumes at the next run. Unknown flags
go to every fit.
"""

import argparse
import json
from pathlib import Path

import torch
import yaml

from experiments.thesis_runs import cell, table
from poset_sol import load_model
from poset_sol.cli import main as poset_sol
from poset_sol.datamodules import PosetDataModule
from poset_sol.io.text import create_text
from poset_sol.signals import zeta_matrix
from poset_sol.tasks.specs import build

CONFIGS = Path(__file__).parents[1] / "configs" / "denoising"
TASKS = ["powerset", "hierarchy"]
MODELS = {"multi_scale": "Multi-scale", "single_scale": "Single-scale"}
QUIET = ["--trainer.enable_progress_bar=false", "--trainer.enable_model_summary=false"]


def score(config: str, folder: Path, flags: list[str]) -> float:
    """The test error of one run, which is fitted and scored unless it has been."""
    stamp = folder / "flags.txt"
    settings = (CONFIGS / f"{config}.yaml").read_text() + " ".join(flags)
    if not stamp.exists() or stamp.read_text() != settings:
        given = [f"--config={CONFIGS / config}.yaml", f"--trainer.default_root_dir={folder}"]
        for command in "fit", "test":
            poset_sol([command, *given, *QUIET, *flags])
        with create_text(stamp) as file:
            file.write(settings)
    return json.loads((folder / "metrics.json").read_text())["test/mse"]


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
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--output", type=Path, default=Path("runs/denoising"))
    args, extra = parser.parse_known_args(arguments)
    rows = []
    for task in args.tasks:
        for model, title in MODELS.items():
            errors = []
            for seed in args.seeds:
                folder = args.output / f"{task}_{model}" / f"seed{seed}"
                flags = [f"--seed_everything={seed}", *extra]
                errors.append(score(f"{task}_{model}", folder, flags))
            weights = sum(each.numel() for each in load_model(folder / "best.ckpt").parameters())
            rows.append([task, title, f"{weights:,}", cell(errors, len(errors))])
        rows.append([task, "Best possible", "", f"{best_possible(folder):.3f}"])
    title = f"Test mean squared error: mean and standard deviation over {len(args.seeds)} seeds."
    text = table(title, ["Order", "Model", "Weights", "Error"], rows)
    with create_text(args.output / "tables.md") as file:
        file.write(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
