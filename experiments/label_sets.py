"""Compare the label-set heads with the flat head on emotions, yeast and birds.

python -m experiments.label_sets --root data/multilabel

The folder holds Mulan's NAME-train.arff, NAME-test.arff and NAME.xml, gzipped or not. All heads
have the encoder and schedule of configs/table/label_set.yaml. It resumes where it was stopped.
Unknown flags go to every fit.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import torch
import yaml

from experiments.runs import CONFIGS, QUIET, claim, fit, kept, score, spread, table
from poset_sol.datamodules import TableDataModule
from poset_sol.io.text import create_text
from poset_sol.tasks import load_model

# Each head's task, class and further arguments of the task.
HEADS = {
    "flat": ("MultiLabelTask", "FlatHead", {}),
    "label_set": ("LabelSetTask", "LabelSetHead", {}),
    "thesis": ("LabelSetTask", "PowersetHead", {"family": "closure"}),
}
FLAT_THRESHOLD = 0.45  # The best of 0.3, 0.4, 0.45 and 0.5 in cross-validation on training rows.


def settings(root: Path, name: str, head: str, seed: int, split: str) -> dict:
    config = yaml.safe_load((CONFIGS / "table" / "label_set.yaml").read_text())
    config["seed_everything"] = seed
    data, model = config["data"]["init_args"], config["model"]["init_args"]
    for part in ["train", "test"] if split == "test" else ["train"]:
        if not (files := sorted(root.glob(f"{name}-{part}.arff*"))):
            raise SystemExit(f"{root} has no {name}-{part}.arff")
        data[part] = str(files[0])
    if split == "val":  # Scored like a test split, so that it chooses no epoch.
        data |= {"test_fraction": 0.25, "split_seed": seed}
    task, head_class, options = HEADS[head]
    config["model"]["class_path"] = f"poset_sol.tasks.{task}"
    if head != "label_set":
        model |= {"head": {"class_path": f"poset_sol.heads.{head_class}"}, **options}
    return config


def run(folder: Path, config: dict, extra: list[str]) -> dict[str, float]:
    claim(folder, [config, extra])
    with create_text(folder / "recipe.yaml") as file:
        yaml.safe_dump(config, file)
    fit(folder, [f"--config={folder / 'recipe.yaml'}", *QUIET, "--trainer.logger=false", *extra])
    results = {key.removeprefix("test/"): value for key, value in score(folder).items()}
    if "subset_accuracy_at_half" in results:
        results["subset_accuracy"] = kept(folder / "thresholded.json", lambda: thresholded(folder))
    return results


@torch.no_grad()
def thresholded(folder: Path) -> float:
    """A flat model's subset accuracy at its tuned threshold."""
    data = yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]
    rows = TableDataModule(**data).sets["test"]
    batch = rows[range(len(rows))]
    predicted = load_model(folder / "best.ckpt")(batch.inputs) >= FLAT_THRESHOLD
    return float((predicted == batch.target).all(1).float().mean())


def cells(values: np.ndarray, sign: str = "") -> list[str]:
    """From ``[data sets, seeds]`` to each data set's mean and deviation, and their mean's."""
    return [spread(row, f"{sign}.1f") for row in 100 * np.vstack([values, values.mean(0)])]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--root", type=Path, required=True)
    add("--output", type=Path, default=Path("runs/table/label_sets"))
    add("--names", nargs="+", default=["emotions", "yeast", "birds"])
    add("--heads", nargs="+", choices=HEADS, default=list(HEADS))
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    add("--validation_only", action="store_true", help="score a quarter of training instead")
    args, extra = parser.parse_known_args(arguments)
    split = "val" if args.validation_only else "test"
    results = {}
    for head, name, seed in product(args.heads, args.names, args.seeds):
        folder = args.output / split / name / head / f"seed{seed}"
        results[head, name, seed] = run(folder, settings(args.root, name, head, seed, split), extra)

    def grid(head: str, key: str) -> np.ndarray:
        return np.array([[results[head, n, seed][key] for seed in args.seeds] for n in args.names])

    sections = []
    for key, title in ("subset_accuracy", "Subset accuracy"), ("map", "mAP"):
        rows = [[head, *cells(grid(head, key))] for head in args.heads]
        if "flat" in args.heads and key == "subset_accuracy":
            rows.append(["flat, cut at 0.5", *cells(grid("flat", "subset_accuracy_at_half"))])
        if {"flat", "label_set"} <= set(args.heads):
            gain = grid("label_set", key) - grid("flat", key)
            rows.append(["label_set less flat", *cells(gain, "+")])
        caption = f"{title} on {split}, in percent: mean and standard deviation over seeds."
        sections += [caption, table(["Head", *args.names, "Mean"], rows)]
    with create_text(args.output / split / "tables.md") as file:
        file.write("\n\n".join(sections) + "\n")
    print("\n\n".join(sections))


if __name__ == "__main__":
    main()
