import json
from importlib.resources import files

import pytest

from tests import miniature
from tests.miniature import CONFIGS, QUIET, cli

# The configs that need more than a FASTA file and an ontology are run beside the code for that.
SEQUENCE_CONFIGS = ["quick.yaml", "frequency.yaml"]


@pytest.mark.parametrize("name", SEQUENCE_CONFIGS)
def test_cafa3_configs_fit_test_and_predict(name, tmp_path):
    data = miniature.write_cafa3(tmp_path / "data", suffix=".gz")
    given = ["--config", CONFIGS / "cafa3" / name, "--trainer.default_root_dir", tmp_path, *QUIET]
    given += ["--data.root", data, "--data.ontology", data / "go.obo.gz"]
    cli("fit", *given, "--trainer.max_epochs=1")
    cli("test", *given, "--ckpt_path", tmp_path / "best.ckpt")
    assert json.loads((tmp_path / "metrics.json").read_text())["test/fmax"] > 0.5
    fasta, output = data / "uniprot_sprot_exp.fasta.gz", tmp_path / "p.tsv"
    cli("predict", "--ckpt_path", tmp_path / "best.ckpt", "--input", fasta, "--output", output)
    assert miniature.read_scores(output)["P00089", "GO:0003674"] > 0.9


def test_the_demo_learns_predicts_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo", "--proteins", 600)
    folder = tmp_path / "runs" / "demo"
    assert json.loads((folder / "metrics.json").read_text())["test/fmax"] > 0.8
    assert len({name for name, _ in miniature.read_scores(folder / "predictions.tsv")}) == 60
    assert (folder / "prediction.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_config_is_the_packaged_one_and_needs_no_paths(tmp_path, monkeypatch):
    config = CONFIGS / "demo.yaml"
    assert config.read_text() == (files("poset_sol.cli") / "demo.yaml").read_text()
    monkeypatch.chdir(tmp_path)
    cli("fit", "--config", config, "--trainer.max_steps=1")
    cli("test", "--config", config)
    assert (tmp_path / "runs" / "demo" / "metrics.json").exists()
