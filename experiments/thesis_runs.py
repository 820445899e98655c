"""A folder of runs of ``poset-sol fit``, each trained once and scored once."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev

import torch
import yaml

from experiments.thesis_scores import measure
from poset_sol.cli import main as poset_sol
from poset_sol.datamodules import ProteinDataModule
from poset_sol.io.text import create_text
from poset_sol.tasks import load_model

CONFIGS = Path(__file__).parents[1] / "configs" / "cafa3" / "thesis"
# With the rate falling to zero the last weights are the ones to keep, so one validation is enough.
SHORT_SCHEDULE = [
    "--model.encoder=poset_sol.encoders.MLP",
    "--model.encoder.hidden=[256]",
    "--model.encoder.dropout=0",
    "--model.lr=0.01",
    "--model.weight_decay=0.01",
    "--model.schedule=cosine",
    "--data.batch_size=128",
    "--trainer.logger=false",
    "--trainer.num_sanity_val_steps=0",
    "--trainer.enable_progress_bar=false",
    "--trainer.enable_model_summary=false",
]


def argument_parser(description: str, output: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("--root", type=Path, required=True, help="the CAFA3 folder")
    add("--ontology", type=Path, required=True, help="an OBO file")
    add("--embeddings", type=Path, help="learn from these, on a short schedule")
    add("--epochs", type=int, default=8, help="of that short schedule")
    add("--output", type=Path, default=Path(output))
    add("--reduced", type=int, default=500, help="the reduced ontology's minimum count")
    add("--full", type=int, default=10, help="the full ontology's minimum count")
    add("--rare", type=int, default=50, help="a rare term has fewer training proteins than this")
    add("--report_only", action="store_true", help="train nothing; print what is finished")
    return parser


class Runs:
    """The runs under ``args.output``. A finished one is skipped, and an interrupted one resumed.

    Args:
        args: From :func:`argument_parser`.
        extra: Flags for every fit. They come last, so they override the others.
    """

    def __init__(self, args: argparse.Namespace, extra: list[str]) -> None:
        self.args, self.extra = args, extra
        self.flags = [f"--data.root={args.root}", f"--data.ontology={args.ontology}"]
        self.flags += ["--trainer.devices=1"]
        if args.embeddings:
            self.flags += [f"--data.embeddings={args.embeddings}", *SHORT_SCHEDULE]
            self.flags += [f"--trainer.max_epochs={args.epochs}"]
            self.flags += [f"--trainer.check_val_every_n_epoch={args.epochs}"]

    @property
    def label(self) -> str:
        """What was trained, for the head of a table."""
        args = self.args
        short = f"Embeddings ({args.embeddings and args.embeddings.name}), not the labeller, on a"
        text = f"{short} short schedule of {args.epochs} epochs."
        text = text if args.embeddings else "The full-size labeller, on sequences."
        return text + (f" Further flags: `{' '.join(self.extra)}`." if self.extra else "")

    def run(self, name: str, config: str, flags: Sequence[str], splits: list[str]) -> None:
        """Fit ``configs/cafa3/thesis/<config>.yaml`` in the folder ``name``, and score it."""
        folder, args = self.args.output / name, self.args
        command = [*self.flags, *flags, *self.extra]
        settings = {"config": config, "flags": command, "reduced": args.reduced, "rare": args.rare}
        if (folder / "last.ckpt").exists() or (folder / "scores.json").exists():
            if _read(folder / "settings.json") != settings:
                raise SystemExit(f"{folder} was made with other settings; use another --output")
        else:
            _write(folder / "settings.json", settings)
        scores = _read(folder / "scores.json")
        splits = [split for split in splits if f"{split}/all" not in scores]
        if not splits:
            return
        # The config is the last thing that a fit writes.
        if not (folder / "config.yaml").exists():
            print(f"Fitting {name}", flush=True)
            command = ["fit", f"--config={CONFIGS / config}.yaml", *command]
            if (folder / "last.ckpt").exists():
                command += [f"--ckpt_path={folder / 'last.ckpt'}"]
            poset_sol([*command, f"--trainer.default_root_dir={folder}"])
        saved = yaml.safe_load((folder / "config.yaml").read_text())
        data = ProteinDataModule(**saved["data"]["init_args"])
        model = load_model(folder / "best.ckpt").to("cuda" if torch.cuda.is_available() else "cpu")
        scores |= measure(model, data, splits, args.reduced, args.rare)
        _write(folder / "scores.json", scores)

    def values(self, names: Iterable[str], key: str) -> dict[str, float]:
        """One score of each of these runs that has it."""
        found = {name: _read(self.args.output / name / "scores.json") for name in names}
        return {name: scores[key] for name, scores in found.items() if key in scores}

    def report(self, sections: Iterable[str]) -> None:
        text = "\n\n".join([self.label, *sections]) + "\n"
        with create_text(self.args.output / "tables.md") as file:
            file.write(text)
        print(text)


def cell(values: Iterable[float], expected: int, sign: str = "") -> str:
    """Mean and standard deviation, with the count if some runs are missing."""
    values = list(values)
    if not values:
        return "not run"
    text = f"{fmean(values):{sign}.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")
    return text + (f" ({len(values)} of {expected})" if len(values) < expected else "")


def difference(runs: Runs, first: Sequence[str], second: Sequence[str], key: str) -> str:
    """The cell for ``first`` less ``second``, run by run."""
    values = runs.values([*first, *second], key)
    pairs = zip(first, second, strict=True)
    return cell([values[a] - values[b] for a, b in pairs if {a, b} <= set(values)], len(first), "+")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join([title, "", *lines])


def _read(path: Path) -> dict:
    return json.loads(path.read_text()) if path.exists() else {}


def _write(path: Path, content: dict) -> None:
    with create_text(path) as file:
        file.write(json.dumps(content, indent=2) + "\n")
