"""Train every shipped config for some steps, in each precision, and print its throughput.

python -m benchmarks.configs --data FOLDER [--accelerator cpu] [--only voc mnist]

FOLDER is laid out as data/README.md says. Finished rows are kept in --output and skipped.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from experiments.runs import CONFIGS, QUIET, fit, kept, table

WARM_UP = 3


class Throughput(Callback):
    """Writes the training samples a second of all processes, after some steps of warming up."""

    def __init__(self, path: str) -> None:
        self.path, self.samples = path, 0

    def on_train_batch_end(self, trainer: Trainer, _: Any, out: Any, batch: Any, *__: Any) -> None:
        loss = float(out["loss"])  # This waits for the device.
        if trainer.global_step <= WARM_UP:
            self.start = time.perf_counter()
            return
        self.samples += len(batch.rows) * trainer.world_size
        self.row = {"samples/s": self.samples / (time.perf_counter() - self.start), "loss": loss}

    def on_train_end(self, trainer: Trainer, _: Any) -> None:
        if trainer.is_global_zero:
            Path(self.path).write_text(json.dumps(self.row))


def data_flags(config: Path, data: Path) -> list[str]:
    """Where the config's data lie."""
    kind = config.relative_to(CONFIGS).parts[0]
    if kind == "cafa3":
        flags = [f"--data.root={data / 'cafa3'}", f"--data.ontology={next(data.glob('go/*.obo*'))}"]
        vectors = [f"--data.embeddings={path}" for path in data.glob("cafa3/*.npz")]
        return flags + vectors * (config.stem == "best")
    if kind == "table":
        sets = "multilabel/yeast-train*" if "set" in config.stem else "hmc/eisen_GO.train*"
        return [f"--data.train={next(data.glob(sets))}"]
    return [f"--data.root={data / kind}"] if kind in ("voc", "mnist") else []


def measure(config: Path, precision: str, args: argparse.Namespace, extra: list[str]) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "row.json")
        timer = {"class_path": "benchmarks.configs.Throughput", "init_args": {"path": str(result)}}
        trainer = {
            "accelerator": args.accelerator,
            "precision": precision,
            "max_steps": args.steps,
            "max_epochs": args.steps,
            "check_val_every_n_epoch": args.steps,
            "limit_val_batches": 2,
            "logger": False,
            "callbacks": [timer],
        }
        flags = [f"--config={config}", *data_flags(config, args.data), "--encoder_from=null"]
        fit(Path(folder), [*flags, *QUIET, f"--trainer={json.dumps(trainer)}", *extra])
        return json.loads(result.read_text())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--data", type=Path, required=True)
    add("--only", nargs="+", default=[""], help="the configs whose path holds one of these")
    add("--precisions", nargs="+", default=["32-true", "bf16-mixed", "16-mixed"])
    add("--accelerator", choices=["gpu", "cpu"], default="gpu")
    add("--steps", type=int, default=23)
    add("--output", type=Path, default=Path("runs/benchmarks/configs"))
    args, extra = parser.parse_known_args(arguments)
    device = torch.cuda.get_device_name() if args.accelerator == "gpu" else "CPU"
    rows = []
    for config, precision in product(sorted(CONFIGS.rglob("*.yaml")), args.precisions):
        name = config.relative_to(CONFIGS).as_posix()
        # The first are added to another config. The second need your own table of images.
        if name.startswith(("cluster/", "images/")) or not any(p in name for p in args.only):
            continue
        path = args.output / device / precision / f"{name}.json"
        try:
            row = kept(path, partial(measure, config, precision, args, extra))
            rows.append([name, precision, f"{row['samples/s']:,.0f}", f"{row['loss']:.4f}"])
        except SystemExit:  # It has said why; the other configs may still have what they need.
            rows.append([name, precision, "failed", ""])
    print(device, table(["Config", "Precision", "Samples a second", "Last loss"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
