"""Add the checkpoints of a new format: python -m tests.released.make"""

import shutil
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

from poset_sol.tasks.checkpoint import FORMAT_VERSION
from tests import miniature
from tests.miniature import CONFIGS, QUIET, cli
from tests.runs import RUNS


def proteins(folder):
    few = miniature.fasta(miniature.proteins(6))
    return RUNS["proteins"](folder)[0], miniature.write(folder / "few.fasta", few)


def rankings(folder):
    flags, votes = RUNS["rankings"](folder)
    return flags, votes / "partial.toi"


def digits(folder, config):
    np.save(folder / "few.npy", np.random.default_rng(0).integers(0, 256, (3, 28, 28), np.uint8))
    return RUNS["digits"](folder, config)[0], folder / "few.npy"


NARROW = ["--model.encoder.hidden=[8]"]
FEW_ITEMS = ["--data.num_items=4", "--trainer.max_epochs=1"]
FEW_PIXELS = ["--data.pixels=60", "--model.encoder.channels=[2]", "--model.encoder.centres=[20]"]
MODELS = {
    "proteins": (proteins, ["--model.head=ResidualLatticeHead"]),
    "homology": (proteins, ["--model=HomologyTask", "--model.max_evalue=10"]),
    "table": (RUNS["table"], NARROW),
    "label_sets": (RUNS["label_sets"], NARROW),
    "rankings": (rankings, []),
    "mixture": (rankings, ["--config", CONFIGS / "mallows/mixture.yaml", *FEW_ITEMS]),
    "locally_connected": (
        partial(digits, config="locally_connected"),
        [*FEW_PIXELS, "--model.encoder.clusters=[10]"],
    ),
    "smooth_spectral": (
        partial(digits, config="smooth_spectral"),
        [*FEW_PIXELS, *NARROW, "--model.encoder.frequencies=20"],
    ),
    "sums": (RUNS["sums"], []),
}


def predict(folder, output):
    [samples] = folder.glob("input.*")
    given = ["--ckpt_path", folder / "model.ckpt", "--input", samples, "--output", output]
    every_score = ["--min_score=0"] * (folder.name != "sums")  # A signal is always written whole.
    cli("predict", *given, *every_score, "--trainer.accelerator=cpu")


if __name__ == "__main__":
    for name, (make, small) in MODELS.items():
        folder = Path(__file__).parent / f"format{FORMAT_VERSION}" / name
        if not folder.exists():
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                flags, samples = make(Path("."))
                cli("fit", *flags, *small, *QUIET, "--trainer.default_root_dir=run")
                folder.mkdir(parents=True)
                shutil.copy("run/best.ckpt", folder / "model.ckpt")
                shutil.copy(samples, folder / f"input{samples.suffix}")
                predict(folder, folder / "expected.tsv")
