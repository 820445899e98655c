import json

import numpy as np
import pytest
import torch

from poset_sol import load_model, powerset
from poset_sol.datamodules.generated_signals import NoisyHierarchyDataModule, SumsDataModule
from poset_sol.datamodules.signals import signal_splits
from tests.miniature import CONFIGS, QUIET, cli, read_scores

SMALL = ["--data.samples=64", "--data.held_out=5", "--trainer.logger=false", *QUIET]


def miniature_run(folder):
    """The flags of a short fit, and a file to predict."""
    path, signals = folder / "signals.npz", np.zeros((3, 8))
    signals[:, [1, 2, 4]] = [[0.5, 0.3, 0.2], [0, 0, 1], [-2, 1, 2]]
    np.savez(path, ids=["a", "=b", "c"], embeddings=signals)
    flags = ["--config", CONFIGS / "sums" / "spectral.yaml", "--data.num_items=3", *SMALL]
    return [*flags, "--trainer.max_epochs=2", "--model.lr=0.3"], path


def test_one_filter_learns_the_sums_and_predicts_them(tmp_path):
    flags, signals = miniature_run(tmp_path)
    flags += ["--trainer.default_root_dir", tmp_path, "--data.samples=4800"]
    cli("fit", *flags)
    cli("test", *flags)
    assert json.loads((tmp_path / "metrics.json").read_text())["test/mae"] < 2e-3
    predict = ["predict", "--ckpt_path", tmp_path / "best.ckpt", "--input", signals, "--output"]
    cli(*predict, tmp_path / "p.tsv")
    scores = read_scores(tmp_path / "p.tsv")
    assert len(scores) == 3 * 8
    assert scores["a", "(0, 2)"] == pytest.approx(0.7, abs=0.01)
    assert scores["c", "(0, 1)"] == pytest.approx(-1, abs=0.05)
    with pytest.raises(SystemExit):
        cli(*predict, tmp_path / "q.tsv", "--top_k=1")


@pytest.mark.parametrize("config", ["sums/lattice.yaml", "sums/fully_connected.yaml"])
def test_the_errors_are_means_over_samples_and_elements(config, tmp_path):
    flags = ["--config", CONFIGS / config, "--trainer.default_root_dir", tmp_path, *SMALL]
    flags += ["--data.num_items=3", "--data.batch_size=2", "--trainer.max_steps=1"]
    cli("fit", *flags)
    cli("test", *flags)
    test = SumsDataModule(3, held_out=5).sets["test"]
    errors = load_model(tmp_path / "best.ckpt").predict(test.samples).numpy() - test.target
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    for key in "test/mse", "test/loss":
        assert metrics[key] == pytest.approx((errors**2).mean(), 1e-5)
    assert metrics["test/mae"] == pytest.approx(np.abs(errors).mean(), 1e-5)


def test_sums_are_as_the_thesis_defines_them():
    data = SumsDataModule(4, samples=9, held_out=9)
    batch = data.sets["train"][range(9)]
    member = (torch.arange(16) >> torch.arange(4)[:, None] & 1).float()
    torch.testing.assert_close(batch.target, batch.inputs[:, [1, 2, 4, 8], 0] @ member)
    torch.testing.assert_close(batch.inputs.abs().sum((1, 2)), torch.ones(9))
    assert len({samples.samples[0, 1] for samples in data.sets.values()}) == 3
    assert data.sets["val"][[]].inputs.shape == (0, 16, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SumsDataModule(25), "the limit is"),
        (lambda: SumsDataModule(0), "must be positive"),
        (lambda: NoisyHierarchyDataModule(depth=60, branching=9), "the limit is"),
        (lambda: signal_splits(powerset(1), {"val": ([[0, 1]], [[0]])}), r"\[samples, 2\]"),
        (lambda: signal_splits(powerset(1), {"val": ([[0, 1]], [[0, np.inf]])}), "finite"),
    ],
)
def test_bad_data(call, message):
    with pytest.raises(ValueError, match=message):
        call()
