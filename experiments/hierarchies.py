"""Run the table recipe on C-HMCNN's nine hierarchical benchmarks, with its ablation.

python -m experiments.hierarchies --root data/hmc

Every run trains on train plus validation and is scored on test. It resumes where it was stopped.
Unknown flags go to every fit.
"""

import argparse
import json
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import torch
import yaml

from experiments.runs import CONFIGS, QUIET, claim, fit, kept, score, spread, table
from poset_sol.datamodules import TableDataModule
from poset_sol.io.text import create_text
from poset_sol.metrics import AUPRC
from poset_sol.tasks import TableTask, load_model

# From the README of Giunchiglia and Lukasiewicz's C-HMCNN.
PUBLISHED = {
    "cellcycle_FUN": 0.255,
    "eisen_FUN": 0.306,
    "gasch1_FUN": 0.286,
    "seq_FUN": 0.292,
    "cellcycle_GO": 0.413,
    "eisen_GO": 0.455,
    "spo_GO": 0.382,
    "Enron": 0.756,
    "ImCLEF07A": 0.956,
}
_OTHER_FILES = {
    "Enron": {"train": "Enron_corr_trainvalid", "test": "Enron_corr_test"},
    "ImCLEF07A": {"train": "ImCLEF07A_Train", "test": "ImCLEF07A_Test"},
}
# Each fitted variant's config and flags.
FITTED = {
    "recipe": ("hierarchy", []),
    "flat": ("flat", ["--data.train_on_val=true"]),
    "max": ("hierarchy", ["--model.head.consistency=max"]),
    "conditional": ("hierarchy", ["--model.head.consistency=conditional"]),
}
# These differ from the recipe only after training, so they reuse its weights: (order, vote).
RESCORED = {"no order": (False, True), "no vote": (True, False), "neither": (False, False)}


def files(root: Path, name: str) -> dict[str, Path]:
    usual = {"train": f"{name}.train", "val": f"{name}.valid", "test": f"{name}.test"}
    paths = {split: root / f"{stem}.arff" for split, stem in _OTHER_FILES.get(name, usual).items()}
    return {split: p if p.exists() else p.with_suffix(".arff.gz") for split, p in paths.items()}


@torch.no_grad()
def rescored(folder: Path) -> dict[str, float]:
    """The test AU(PRC) of a run of the recipe, with the order or the vote taken away."""
    model = load_model(folder / "best.ckpt")
    settings = yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]
    batches, results = list(TableDataModule(**settings).test_dataloader()), {}
    for name, (order, vote) in RESCORED.items():
        changed = deepcopy(model.settings)
        if not order:
            changed["head"]["init_args"]["consistency"] = "none"
        if not vote:
            changed["vote"] = 0
        variant = TableTask(model.schema, **changed).eval()
        variant.load_state_dict(model.state_dict())
        metric = AUPRC(exclude=model.schema.unscored)
        for batch in batches:
            metric.update(variant(batch.inputs), batch.target, batch.missing.sum(dim=1))
        results[name] = float(metric.compute())
    return results


def results(output: Path, name: str, variant: str, key: str = "test/auprc") -> dict[str, float]:
    """By seed, for the runs that are finished."""
    if variant in RESCORED:
        paths, key = (output / name / "recipe").glob("*/rescored.json"), variant
    else:
        paths = (output / name / variant).glob("*/metrics.json")
    return {path.parent.name: json.loads(path.read_text())[key] for path in paths}


def tables(output: Path, names: list[str]) -> Iterator[str]:
    ours = {name: found for name in names if (found := results(output, name, "recipe"))}
    gains = {name: fmean(found.values()) - PUBLISHED[name] for name, found in ours.items()}
    rows = [
        [
            name,
            f"{PUBLISHED[name]:.3f}",
            spread(found.values(), ".4f"),
            f"{gains[name]:+.4f}",
            str(len(found)),
            f"{max(results(output, name, 'recipe', 'test/inconsistency').values()):g}",
        ]
        for name, found in ours.items()
    ]
    rows += [["Mean", "", "", f"{fmean(gains.values()):+.4f}", "", ""]] if gains else []
    yield table(["Set", "C-HMCNN", "Ours", "Gain", "Seeds", "Inconsistent"], rows)

    def change(name: str, variant: str) -> str:
        found = results(output, name, variant)
        return spread(
            (found[seed] - ours[name][seed] for seed in found & ours[name].keys()), "+.4f"
        )

    variants = [*RESCORED, *list(FITTED)[1:]]
    rows = [[name, *(change(name, variant) for variant in variants)] for name in ours]
    yield "Each variant less the recipe, seed by seed.\n\n" + table(["Set", *variants], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--root", type=Path, required=True, help="the folder of ARFF files")
    add("--output", type=Path, default=Path("runs/hierarchies"))
    add("--sets", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    add("--variants", nargs="*", choices=FITTED, default=list(FITTED), help="none only reports")
    args, extra = parser.parse_known_args(arguments)

    for variant, seed, name in product(args.variants, args.seeds, args.sets):
        folder, (config, own) = args.output / name / variant / f"seed{seed}", FITTED[variant]
        flags = [f"--data.{split}={path}" for split, path in files(args.root, name).items()]
        flags += [*QUIET, "--trainer.logger=false", f"--seed_everything={seed}", *own, *extra]
        claim(folder, {"config": config, "flags": flags})
        fit(folder, [f"--config={CONFIGS / 'table' / config}.yaml", *flags])
        score(folder)
        if variant == "recipe":
            kept(folder / "rescored.json", partial(rescored, folder))
    text = "\n\n".join(tables(args.output, args.sets)) + "\n"
    with create_text(args.output / "tables.md") as file:
        file.write(text)
    print(text)


if __name__ == "__main__":
    main()
