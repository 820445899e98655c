import json

import pytest

from experiments import thesis, thesis_runs
from poset_sol.tasks import MultiLabelTask, load_model
from tests import miniature


@pytest.fixture
def run(tmp_path):
    root = miniature.write_cafa3(tmp_path / "data")
    given = ["--root", root, "--ontology", root / "go.obo", "--output", tmp_path / "out"]
    given += ["--reduced", 15, "--full", 2, "--folds", 0, *miniature.QUIET]

    def run(*flags):
        thesis.main([str(flag) for flag in [*given, *flags]])
        return (tmp_path / "out" / "tables.md").read_text()

    return run


def test_the_tables_hold_what_is_finished_and_nothing_is_fitted_twice(run, tmp_path, monkeypatch):
    flags = ["--embeddings", miniature.write_embeddings(tmp_path / "e.npz"), "--epochs", 20]
    flags += ["--rows", "frozen", "sweep", "--depths", 2, "--widths", 3, "--ontologies", "full"]
    text, out = run(*flags), tmp_path / "out" / "full"
    assert text.startswith("Embeddings (e.npz), not the labeller, on a short schedule of 20 epochs")
    scores = json.loads((out / "frozen/fold0/scores.json").read_text())
    assert scores["test/reduced+root"] > scores["test/reduced"] > 0.5
    keys = "val/reduced", "test/reduced", "test/reduced+root"
    cells = " | ".join(f"{scores[key]:.3f} (1 of 5)" for key in keys)
    assert f"| Frozen labeller, lattice | {cells} | 0.635 ± 0.002 |" in text
    assert "| Tail-GNN-sum | not run | not run | not run | 0.600 ± 0.003 |" in text

    swept = out / "lattice_domain/depth2-width3"
    layers = load_model(swept / "best.ckpt").head.layers
    assert [(layer.domain, layer.out_channels) for layer in layers] == [("lattice", 3)] * 2
    assert "test" not in (swept / "scores.json").read_text()

    monkeypatch.delattr(thesis_runs, "poset_sol")
    assert run(*flags) == text
    with pytest.raises(SystemExit, match="other settings"):
        run(*flags, "--epochs", 21)


def test_the_full_size_labeller_resumes_within_a_run(run, tmp_path, monkeypatch):
    steps, training_step = [], MultiLabelTask.training_step

    def failing_once(self, batch):
        steps.append(self.global_step)
        if steps == [0, 1, 2]:
            raise RuntimeError("power cut")
        return training_step(self, batch)

    monkeypatch.setattr(MultiLabelTask, "training_step", failing_once)
    flags = ["--rows", "labeller", "--ontologies", "reduced", "--trainer.max_epochs=2"]
    with pytest.raises(RuntimeError, match="power cut"):
        run(*flags)
    assert run(*flags).startswith("The full-size labeller")
    assert steps == [0, 1, 2, 2, 3]
    assert load_model(tmp_path / "out/reduced/labeller/fold0/best.ckpt").encoder.out_features == 512


def test_differences_pair_the_folds_that_both_sides_have():
    class Runs:
        def values(self, names, key):
            return {"a0": 0.5, "a1": 0.9, "a2": 0.7, "b0": 0.4, "b2": 0.4}

    cell = thesis_runs.difference(Runs(), ["a0", "a1", "a2"], ["b0", "b1", "b2"], "")
    assert cell == "+0.200 ± 0.141 (2 of 3)"
