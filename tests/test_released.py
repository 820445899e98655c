"""Checkpoints as earlier releases wrote them. Never regenerate one; add to them."""

import shutil
from pathlib import Path

import pytest
import torch

from poset_sol import load_model, tasks
from poset_sol.tasks.checkpoint import FORMAT_VERSION
from tests.miniature import cli, read_scores, write_config
from tests.released.make import predict

RELEASED = Path(__file__).parent / "released"
FOLDERS = sorted(path.parent for path in RELEASED.glob("*/*/model.ckpt"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_it_still_predicts_the_same(folder, tmp_path):
    if folder.name == "homology" and not shutil.which("diamond"):
        pytest.skip("diamond is not installed")
    predict(folder, tmp_path / "found.tsv")
    expected = read_scores(folder / "expected.tsv")
    assert read_scores(tmp_path / "found.tsv") == pytest.approx(expected, abs=2e-4)


def test_every_task_has_one_and_so_has_every_format():
    kinds = [getattr(tasks, name) for name in tasks.__all__ if name.endswith("Task")]
    assert {type(load_model(f / "model.ckpt")) for f in FOLDERS} == set(kinds) - {tasks.Task}
    formats = {folder.parent.name for folder in FOLDERS}
    assert formats == {f"format{number + 1}" for number in range(FORMAT_VERSION)}


def test_a_run_of_the_first_format_resumes_with_its_optimizer(tmp_path):
    old = RELEASED / "format1/lattice/model.ckpt"
    cli("fit", "--config", write_config(tmp_path), "--ckpt_path", old, "--trainer.max_epochs=4")
    before, after = torch.load(old), torch.load(tmp_path / "run/last.ckpt")
    assert after["global_step"] > before["global_step"] > 0
    assert after["optimizer_states"][0]["state"][0]["step"] == after["global_step"]
