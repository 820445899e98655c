"""Fit configs/cafa3/best.yaml and its ablations, and score them on the CAFA3 targets.

Each step is a poset-sol command, and is skipped if its result is there, so the script resumes.
Use a new --output after changing the config or the flags. Unknown flags go to every fit.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import torch

from poset_sol.cli import main as poset_sol
from poset_sol.io.annotations import read_annotations
from poset_sol.io.atomic import atomic_path
from poset_sol.io.fasta import read_fasta
from poset_sol.io.text import create_text
from poset_sol.tasks.checkpoint import read_checkpoint

CONFIG = Path(__file__).parents[1] / "configs" / "cafa3" / "best.yaml"
UNTRAINED = [
    "--model.encoder=poset_sol.encoders.Identity",
    "--model.head=FrequencyHead",
    "--model.max_labels=null",
    "--model.stack=false",
    "--trainer.max_steps=1",
    "--trainer.check_val_every_n_epoch=1",
]
MODELS: dict[str, list[str]] = {
    "lattice": [],
    "flat": ["--model.head=FlatHead"],
    "formula": ["--model.stack=false"],
    "diamond": [*UNTRAINED, "--model.neighbour_share=0"],
    "votes": [*UNTRAINED, "--model.neighbour_share=1"],
}
SEEDED = ("lattice", "flat", "formula")  # The others have nothing random.


class Row(NamedTuple):
    title: str
    model: str
    network_only: bool = False


ROWS = [
    Row("Term frequency", "diamond", network_only=True),
    Row("Network alone, flat head", "flat", network_only=True),
    Row("Network alone, lattice head", "lattice", network_only=True),
    Row("DIAMOND vote, blended with term frequency", "diamond"),
    Row("DIAMOND vote and embedding neighbours, no network", "votes"),
    Row("Everything by the formula, lattice head", "formula"),
    Row("Everything stacked, flat head", "flat"),
    Row("Everything stacked, lattice head (best.yaml)", "lattice"),
]


def make(result: Path, *command: object) -> Path:
    """Run the command that writes ``result``, unless it has been run."""
    if not result.exists():
        poset_sol([str(part) for part in command])
    return result


def fit(args: argparse.Namespace, extra: list[str], model: str, seed: int) -> Path:
    folder = args.output / f"{model}-{seed}"
    flags = ["--config", CONFIG, "--data.root", args.root, "--data.ontology", args.ontology]
    flags += [*extra, *MODELS[model], "--seed_everything", seed]
    flags += ["--trainer.default_root_dir", folder]
    if model == "formula" and not (folder / "best.ckpt").exists():
        unstack(fit(args, extra, "lattice", seed) / "best.ckpt", folder / "best.ckpt")
    resume = ["--ckpt_path", folder / "last.ckpt"] if (folder / "last.ckpt").exists() else []
    make(folder / "best.ckpt", "fit", *flags, *resume)
    make(folder / "val_metrics.json", "validate", *flags)
    return folder


def unstack(source: Path, target: Path) -> None:
    """The same network and votes without the stackers, so that nothing else differs."""
    checkpoint = read_checkpoint(source)
    checkpoint["poset_sol"] |= {"stackers": {}, "thresholds": {}}
    checkpoint["poset_sol"]["model"]["init_args"]["stack"] = False
    with atomic_path(target) as temporary:
        torch.save(checkpoint, temporary)


def write_targets(args: argparse.Namespace) -> Path:
    """The targets that are scored; embedding the others would triple the time."""
    scored = {protein for protein, _ in read_annotations(args.root / args.truth)}
    with create_text(args.output / "targets.fasta") as file:
        for name, sequence in read_fasta(args.root / args.targets):
            if name in scored:
                file.write(f">{name}\n{sequence}\n")
    return args.output / "targets.fasta"


def score(args: argparse.Namespace, folder: Path, fasta: Path, network_only: bool) -> list[float]:
    """Fmax on all targets, and on the no-knowledge ones."""
    name = "network" if network_only else "blend"
    table = folder / f"{name}.tsv.gz"
    flags = ["--ckpt_path", folder / "best.ckpt", "--network_only", str(network_only).lower()]
    make(table, "predict", *flags, "--input", fasta, "--output", table)
    flags = ["--ontology", args.ontology, "--truth", args.root / args.truth, "--predictions", table]
    subsets = {"all": [], "no-knowledge": ["--targets", args.root / args.no_knowledge]}
    scores = []
    for subset, targets in subsets.items():
        result = folder / f"{name}-{subset}.json"
        make(result, "evaluate", *flags, *targets, "--output", result)
        scores.append(json.loads(result.read_text())["molecular_function"]["fmax"])
    return scores


def cell(values: list[float]) -> str:
    if not values:
        return ""
    return f"{fmean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--root", type=Path, required=True, help="the CAFA3 folder")
    parser.add_argument("--ontology", type=Path, required=True, help="an OBO file")
    parser.add_argument("--output", type=Path, default=Path("runs/cafa3/ablation"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--validation_only", action="store_true", help="leave the targets unread")
    parser.add_argument("--targets", default="cafa3_targets.fasta.gz", help="a file in --root")
    parser.add_argument("--truth", default="leafonly_MFO.txt.gz", help="a file in --root")
    parser.add_argument("--no_knowledge", default="mfo_all_type1.txt.gz", help="a file in --root")
    args, extra = parser.parse_known_args(arguments)

    fasta = None if args.validation_only else write_targets(args)
    lines = ["| Fmax, no root | Validation | All targets | No-knowledge |", "|---|---|---|---|"]
    for row in ROWS:
        columns: list[list[float]] = [[], [], []]
        for seed in args.seeds if row.model in SEEDED else [0]:
            folder = fit(args, extra, row.model, seed)
            if not row.network_only:
                columns[0].append(json.loads((folder / "val_metrics.json").read_text())["val/fmax"])
            if fasta:
                scores = score(args, folder, fasta, row.network_only)
                for column, value in zip(columns[1:], scores, strict=True):
                    column.append(value)
        lines.append(f"| {' | '.join([row.title, *map(cell, columns)])} |")
    with create_text(args.output / "table.md") as file:
        file.write("\n".join(lines) + "\n")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
