"""Run every row of the three tables of Bruna et al. (2014), and print them beside its errors.

python -m experiments.mnist --root data/mnist

It resumes where it was stopped. Unknown flags go to every fit, so --trainer.max_epochs=30
--trainer.limit_train_batches=1.0 replaces the sphere's short schedules.
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

from experiments.runs import CONFIGS, QUIET, claim, fit, kept, score, spread, table
from poset_sol.datamodules import PosetDataModule, SampledMNISTDataModule, SphereMNISTDataModule
from poset_sol.io.text import create_text
from poset_sol.tasks import load_model


class Row(NamedTuple):
    title: str
    config: str
    published: tuple[float, ...] = ()  # Error in percent; on the sphere mild, then uniform.
    flags: tuple[str, ...] = ()


def encoder(**arguments: Any) -> tuple[str, ...]:
    return (f"--model.encoder={json.dumps({'init_args': arguments})}",)


def schedule(epochs: int, share: float = 1.0) -> tuple[str, ...]:
    """The rate falls to zero, so the last weights are the ones to keep, and a glance validates."""
    flags = {"max_epochs": epochs, "limit_train_batches": share, "limit_val_batches": 4}
    flags |= {"check_val_every_n_epoch": epochs}
    return tuple(f"--trainer.{key}={value}" for key, value in flags.items())


def local(published: float, title: str, **shape: Any) -> Row:
    return Row(title, "locally_connected", (published,), PLAIN + encoder(centres=[], **shape))


def spectral(published: float | None, filters: int, coefficients: int | None, *more: str) -> Row:
    shape = encoder(channels=[filters], centres=[], hidden=[], frequencies=300)
    flags = (*PLAIN, *shape, *encoder(coefficients=coefficients), "--model.lr=0.01", *more)
    title = f"SP{400 * filters}, d = 300, q = {coefficients or 'n'}"
    return Row(title, "smooth_spectral", (published,) if published else (), flags)


def sphere(title: str, config: str, published: tuple[float, ...], *flags: str) -> Row:
    return Row(title, f"sphere_{config}", published, flags)


NEAREST = "Nearest neighbour"
PLAIN, SHORT = ("--data.jitter=0", *schedule(10)), schedule(2)
PIXELS = {
    "local": Row("`locally_connected.yaml`, with jitter", "locally_connected"),
    "spectral": Row("`smooth_spectral.yaml`, with jitter", "smooth_spectral"),
    "dense": Row("`fully_connected.yaml`, with jitter", "fully_connected"),
    "nearest": Row(NEAREST, "fully_connected", (4.11,)),
    "fc": Row("FC800-FC50", "fully_connected", (1.8,), PLAIN),
    "lrf1600": local(1.8, "LRF1600-MP800", channels=[4], clusters=[200]),
    "lrf3200": local(1.3, "LRF3200-MP800-LRF800-MP400", channels=[8, 8], clusters=[100, 50]),
    "sp1600": spectral(2.6, 4, None),
    "sp1600_smooth": spectral(2.3, 4, 32),
    "sp4800": spectral(1.8, 12, 20),
    "sp4800_short": spectral(None, 12, 20, *SHORT),
    "chebyshev": Row("ChebConv4800, K = 20", "chebyshev", (), SHORT),
}
LRF = encoder(channels=[4], centres=[1155], clusters=[500], hidden=[300])
LRF_DEEP = encoder(channels=[4, 2], centres=[1155, 250], clusters=[500, 125], hidden=[])
# An epoch of this one takes 14 TFLOP, five times as much as the fully connected network's.
SP = encoder(channels=[8], centres=[], clusters=[375], hidden=[300], frequencies=2048)
SP += (*schedule(1, 0.25), "--data.batch_size=64", "--model.lr=0.005")
SPHERE = {
    "nearest": sphere(NEAREST, "fully_connected", (19, 80)),
    "fc": sphere("FC2048-FC512", "fully_connected", (5.6, 52), *SHORT),
    "lrf4620": sphere("LRF4620-MP2000-FC300", "locally_connected", (6, 61), *SHORT, *LRF),
    "lrf4620_deep": sphere(
        "LRF4620-MP2000-LRF500-MP250", "locally_connected", (6.5, 63), *SHORT, *LRF_DEEP
    ),
    "sp32k": sphere(
        "SP32K-MP3000-FC300, d = 2,048, q = n",
        "spectral",
        (7, 56),
        *SP,
        *encoder(coefficients=None),
    ),
    "sp32k_smooth": sphere("The same, q = 64", "spectral", (6, 50), *SP, *encoder(coefficients=64)),
    "local": sphere("`sphere_locally_connected.yaml`", "locally_connected", (), *SHORT),
    "spectral": sphere("`sphere_spectral.yaml`", "spectral", (), *SHORT),
    "local_long": sphere("`sphere_locally_connected.yaml`", "locally_connected", (), *schedule(6)),
}
PARTS = {"pixels": PIXELS, "mild": SPHERE, "uniform": SPHERE}


def nearest_neighbour_error(data: PosetDataModule) -> float:
    """The test error of the nearest training sample, in Euclidean distance."""
    (known, labels), (queries, truth) = (
        (torch.from_numpy(np.asarray(samples.samples)), samples.target.indices)
        for samples in (data.sets["train"], data.sets["test"])
    )
    queries, blocks = queries.float(), []
    for block in known.split(2048):
        block = block.float()
        blocks.append(torch.addmm(block.square().sum(1), queries, block.T, alpha=-2).min(1))
    distances, rows = (torch.stack(column) for column in zip(*blocks, strict=True))
    best = distances.argmin(0)
    return float(np.mean(labels[best * 2048 + rows[best, range(len(best))]] != truth))


def run(folder: Path, row: Row, flags: list[str]) -> dict[str, Any]:
    """Fit and test a row."""
    config = CONFIGS / "mnist" / f"{row.config}.yaml"
    claim(folder, {"config": yaml.safe_load(config.read_text()), "flags": flags})

    def result() -> dict[str, Any]:
        best = fit(folder, [f"--config={config}", *QUIET, "--trainer.logger=false", *flags])
        return {
            "error": 1 - score(folder)["test/accuracy"],
            "weights": sum(weight.numel() for weight in load_model(best).parameters()),
            "epochs": _epochs(yaml.safe_load((folder / "config.yaml").read_text())["trainer"]),
        }

    return kept(folder / "result.json", result)


def tables(output: Path) -> Iterator[str]:
    titles = ["400 sampled pixels", "Sphere, mild rotations", "Sphere, uniform rotations"]
    for title, (part, rows) in zip(titles, PARTS.items(), strict=True):
        lines = []
        for name, row in rows.items():
            paths = sorted((output / part / name).glob("seed*/result.json"))
            results = [json.loads(path.read_text()) for path in paths]
            error = spread((100 * result["error"] for result in results), ".2f")
            error += f" ({len(results)} seeds)" if len(results) > 1 else ""
            first = results[0] if results else {}
            weights = f"{first['weights']:,}" if "weights" in first else ""
            published = str(row.published[part == "uniform"]) if row.published else ""
            lines.append([row.title, weights, first.get("epochs", ""), error, published])
        yield f"**{title}**"
        yield table(["Model", "Weights", "Epochs", "Error %", "Published"], lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add, names = parser.add_argument, list(PIXELS | SPHERE)
    add("--root", type=Path, required=True, help="the MNIST folder")
    add("--output", type=Path, default=Path("runs/mnist/tables"))
    add("--tables", nargs="+", choices=list(PARTS), default=list(PARTS))
    add("--rows", nargs="+", choices=names, default=names)
    add("--seeds", type=int, nargs="+", default=[0])
    add("--report_only", action="store_true", help="train nothing; print what is finished")
    args, extra = parser.parse_known_args(arguments)
    for part in [] if args.report_only else args.tables:
        data = [f"--data.root={args.root}"] + [f"--data.rotations={part}"] * (part != "pixels")
        for name in filter(PARTS[part].__contains__, args.rows):
            row = PARTS[part][name]
            folder = args.output / part / name
            if row.title == NEAREST:
                kept(folder / "seed0" / "result.json", partial(_nearest, args.root, part))
                continue
            for seed in args.seeds:
                flags = [*data, *row.flags, f"--seed_everything={seed}", *extra]
                run(folder / f"seed{seed}", row, flags)
    text = "\n\n".join(tables(args.output)) + "\n"
    with create_text(args.output / "tables.md") as file:
        file.write(text)
    print(text)


def _epochs(trainer: dict[str, Any]) -> str:
    limit = trainer["limit_train_batches"]
    if isinstance(limit, int):
        return f"{trainer['max_epochs'] * limit} batches"
    return f"{trainer['max_epochs'] * (limit or 1):g}"


def _nearest(root: Path, part: str) -> dict[str, float]:
    kind = (
        SampledMNISTDataModule
        if part == "pixels"
        else partial(SphereMNISTDataModule, rotations=part)
    )
    return {"error": nearest_neighbour_error(kind(root))}


if __name__ == "__main__":
    main()
