"""Compare the heads on Pascal VOC: on random subsets of ten classes, and on all of them.

python -m experiments.voc --root data/voc

Every row meets the same subsets, splits and seeds. A finished run is not repeated. The thesis's own
protocol, for a GPU, is --rows tresnet thesis --subsets 100.
"""

import argparse
import logging
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import torch
import yaml
from pytorch_lightning import Trainer, seed_everything

from experiments.runs import CONFIGS, claim, kept, spread, table
from poset_sol.datamodules import VOCDataModule
from poset_sol.io.text import create_text
from poset_sol.metrics import SubsetAccuracy
from poset_sol.tasks import MultiLabelTask, Task
from poset_sol.tasks.seeding import SeedEachEpoch
from poset_sol.tasks.specs import build

ROWS = {
    "flat": "Flat",
    "asymmetric": "Flat, asymmetric loss",
    "powerset": "The thesis's head",
    "label_set": "Label sets",
    "flat_hidden": "Hidden layer, flat",
    "label_set_hidden": "Hidden layer, label sets",
    "tresnet": "TResNet-L, asymmetric loss",
    "thesis": "TResNet-L, the thesis's head",
}
COLUMNS = {
    "map": "mAP",
    "map_11point": "11-point mAP",
    "subset_accuracy": "Subset accuracy",
    "tuned": "Best threshold",
    "never_empty": "Never empty",
}
PAIRS = [("label_set", "flat"), ("powerset", "flat"), ("label_set_hidden", "flat_hidden")]
PAIRS += [("label_set", "flat_hidden"), ("thesis", "tresnet")]
Scores = dict[str, float]


def better_decisions(model: Task, data: VOCDataModule, split: str) -> Scores:
    """A flat head's subset accuracy at validation's best threshold, and with its top class true."""

    def curves(name: str) -> torch.Tensor:
        part = data.sets[name]
        plain = model.predict(part.samples)
        rules = plain, plain.scatter(1, plain.argmax(1, keepdim=True), 1.0)
        target, ignored = (torch.from_numpy(x.toarray()) for x in (part.target, part.ignored))
        metrics = [SubsetAccuracy(step / 20) for step in range(1, 20)]
        return torch.tensor([[at(x, target, ignored=ignored) for at in metrics] for x in rules])

    chosen = curves(split).gather(1, curves("val").argmax(1, keepdim=True)).flatten()
    return dict(zip(("tuned", "never_empty"), chosen.tolist(), strict=True))


def fit_and_score(config: dict, data: VOCDataModule, split: str) -> Scores:
    """The scores of the last weights, by when every config's rate has fallen to zero."""
    seed, epochs = seed_everything(config["seed_everything"], verbose=False), config["epochs"]
    model = build(config["model"], Task, data.schema)
    trainer = Trainer(
        devices=1,
        max_epochs=epochs,
        check_val_every_n_epoch=epochs,
        callbacks=[SeedEachEpoch(seed)],
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, data)
    [results] = (trainer.test if split == "test" else trainer.validate)(model, data, verbose=False)
    scores = {key.removeprefix(f"{split}/"): value for key, value in results.items()}
    if isinstance(model, MultiLabelTask):
        model.to(trainer.strategy.root_device)
        scores |= better_decisions(model, data, split)
    return scores


def run(args: argparse.Namespace, seed: int, classes: int | None) -> dict[str, Scores]:
    """Each row's scores for one seed, which also numbers the subset and the validation split."""
    print(f"Seed {seed}, {classes or 'all'} classes", flush=True)
    results, loaded = {}, {}
    for row in args.rows:
        config = yaml.safe_load((CONFIGS / "voc" / f"{row}.yaml").read_text())
        options = config["data"]["init_args"] | {"root": args.root} | args.data
        options |= {"num_classes": classes, "subset": seed, "split_seed": seed}
        epochs = args.epochs or config["trainer"]["max_epochs"]
        recipe = {
            "seed_everything": seed,
            "epochs": epochs,
            "data": options,
            "model": config["model"],
        }
        folder = args.output / f"{classes or 'all'}-classes" / f"{row}-{seed}"
        claim(folder, recipe)
        data = loaded.setdefault(repr(options), VOCDataModule(**options))
        scores = partial(fit_and_score, recipe, data, args.split)
        results[row] = kept(folder / f"{args.split}.json", scores)
    return results


def difference(first: list[float], second: list[float]) -> str:
    """The mean of the differences, run by run, and its standard error."""
    values = [a - b for a, b in zip(first, second, strict=True)]
    error = f" ± {stdev(values) / math.sqrt(len(values)):.1f}" if len(values) > 1 else ""
    return f"{fmean(values):+.1f}{error}"


def lines(runs: list[dict[str, Scores]]) -> Iterator[list[str]]:
    def values(row: str, key: str) -> list[float]:
        # A head of sets keeps its own prediction.
        return [100 * each[row].get(key, each[row]["subset_accuracy"]) for each in runs]

    for row in runs[0]:
        yield [ROWS[row], *(spread(values(row, key), ".1f") for key in COLUMNS)]
    for first, second in PAIRS:
        if {first, second} <= set(runs[0]):
            cells = (difference(values(first, key), values(second, key)) for key in COLUMNS)
            yield [f"`{first}` less `{second}`", *cells]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--root", required=True, help="the VOC folder")
    add("--output", type=Path, default=Path("runs/voc/heads"))
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS)[:6], help="configs under configs/voc")
    add("--subsets", type=int, default=20, help="how many subsets are drawn")
    add("--classes", type=int, default=10, help="in each subset")
    add("--seeds", type=int, default=5, help="how many runs have all the classes")
    add("--split", choices=["val", "test"], default="test", help="val leaves the test unscored")
    add("--epochs", type=int, help="in place of each config's own")
    add("--data", type=yaml.safe_load, default={}, help="data options, such as '{year: 2012}'")
    args = parser.parse_args(arguments)
    parts = {
        f"{args.subsets} subsets of {args.classes} classes": (args.subsets, args.classes),
        f"All classes, {args.seeds} seeds": (args.seeds, None),
    }
    tables = [
        f"{title}:\n\n" + table(["Head", *COLUMNS.values()], lines(runs))
        for title, (count, classes) in parts.items()
        if (runs := [run(args, seed, classes) for seed in range(count)])
    ]
    with create_text(args.output / f"{args.split}.md") as file:
        print(*tables, sep="\n\n", file=file)
    print(*tables, sep="\n\n")


if __name__ == "__main__":
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    main()
