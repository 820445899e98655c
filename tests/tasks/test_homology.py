import json
import os
import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from poset_sol.datamodules import ProteinDataModule
from poset_sol.encoders.language_model import LanguageModel
from poset_sol.homology import stacker
from poset_sol.tasks import homology, load_model
from tests import miniature
from tests.cli.test_processes import SCRIPT
from tests.homology.families import families, mutant, needs_diamond, protein, write_language_model
from tests.miniature import CC, CONFIGS, MF, QUIET, RARE, cli, read_scores


def recipe(folder, made):
    """The flags of best.yaml, shrunk, on both namespaces of these proteins."""
    root = miniature.write_cafa3(folder / "data", made)
    return [
        *("--config", CONFIGS / "cafa3" / "best.yaml", "--trainer.default_root_dir", folder),
        *("--data.root", root, "--data.ontology", root / "go.obo", "--data.namespace=all"),
        *("--data.language_model", write_language_model(folder / "model"), *QUIET),
        *("--data.fractions=[0.6,0.2,0.2]", "--trainer.max_epochs=2", "--trainer.accelerator=cpu"),
        *("--model.encoder.hidden=[8]", "--model.max_labels=7", "--model.sensitivity=default"),
    ]


def metrics(command, flags, folder):
    cli(command, *flags)
    name = {"test": "metrics.json", "validate": "val_metrics.json"}[command]
    return json.loads((folder / name).read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("homology"), families(20, 8)
    flags = recipe(folder, made)
    cli("fit", *flags)
    return SimpleNamespace(folder=folder, flags=flags, made=made, best=folder / "best.ckpt")


@needs_diamond
def test_validation_chooses_the_vote_where_only_homology_knows(run):
    found = metrics("test", run.flags, run.folder)
    assert found["test/fmax"] > 0.99
    assert found["test/inconsistency"] == 0
    assert min(found[f"test/homology_weight/{name}"] for name in (MF, CC)) > 0
    assert metrics("validate", run.flags, run.folder)["val/fmax"] > 0.99


@needs_diamond
def test_no_protein_votes_on_itself(tmp_path):
    # These proteins are unrelated, so anything like a perfect score would be a leak.
    flags = [*recipe(tmp_path, families(200, 1)), "--model.weight=1"]
    cli("fit", *flags)
    assert metrics("validate", flags, tmp_path)["val/fmax"] < 0.85
    assert metrics("test", flags, tmp_path)["test/fmax"] < 0.85
    data = ProteinDataModule(tmp_path / "data", fractions=[0.6, 0.2, 0.2], min_count=1)
    voters = load_model(tmp_path / "best.ckpt").reference.ids
    assert voters == data.sets["train"].ids + data.sets["val"].ids


def contrary_pairs():
    """Two relatives never share a function, which only a learned blend can turn to account."""
    made = families(150, 2)
    return {
        name: (text, [["GO:0000011"], ["GO:0000013"]][number % 2])
        for number, (name, (text, _)) in enumerate(made.items())
    }


@needs_diamond
def test_a_stacker_is_used_where_it_beats_the_formula(run, tmp_path, monkeypatch):
    monkeypatch.setattr(homology, "MIN_STACKED", 10)
    monkeypatch.setattr(stacker, "_STEPS", 100)
    made = contrary_pairs()
    flags = recipe(tmp_path, made)
    cli("fit", *flags)
    found = metrics("test", flags, tmp_path)
    assert found["test/stacked"] == 1
    assert found["test/fmax"] > 0.75
    assert found["test/inconsistency"] == 0

    model = load_model(tmp_path / "best.ckpt")
    name = next(name for name in model.reference.ids if name[:-1] + "1" not in model.reference.ids)
    [scores] = model.predict([made[name[:-1] + "1"][0]])
    assert scores[model.schema.poset.index("GO:0000013")] > 0.5
    assert scores[model.schema.poset.index("GO:0000011")] < 0.5
    assert model.predict([]).shape == (0, len(scores))

    cli("fit", *run.flags, "--trainer.default_root_dir", tmp_path / "perfect")
    assert not load_model(tmp_path / "perfect" / "best.ckpt").stackers


@needs_diamond
def test_the_checkpoint_alone_predicts_new_relatives(tmp_path, monkeypatch):
    rng, made = random.Random(1), families(20, 8)
    cli("fit", *recipe(tmp_path / "run", made), "--model.weight=1")
    best = shutil.move(tmp_path / "run" / "best.ckpt", tmp_path)
    shutil.rmtree(tmp_path / "run")
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "empty"))
    assert torch.load(best, weights_only=True)["poset_sol"]["reference"]

    new = {name: (mutant(rng, text), terms) for name, (text, terms) in list(made.items())[::8]}
    assert any(RARE in terms for _, terms in new.values())
    queries = new | {"long": (protein(rng, 5000), []), "short": ("M", [])}
    fasta = miniature.write(tmp_path / "new.fasta", miniature.fasta(queries))
    cli("predict", "--ckpt_path", best, "--input", fasta, "--output", tmp_path / "p.tsv")
    written, model = read_scores(tmp_path / "p.tsv"), load_model(best)
    functions = [term for term, (namespace, _) in miniature.TERMS.items() if namespace == MF]
    for name, (_, terms) in new.items():
        called = {term for term in functions if written.get((name, term), 0) > 0.5}
        assert called == miniature.ancestors(terms[0])

    scores, poset = model.predict([text for text, _ in queries.values()]), model.schema.poset
    lower, upper = poset.edge_index
    assert (scores[:, upper] <= scores[:, lower]).all()
    for (name, term), score in written.items():
        assert scores[list(queries).index(name), poset.index(term)] == pytest.approx(
            score, abs=1e-3
        )
    torch.testing.assert_close(model.predict([queries["F3_0"][0]]), scores[3:4])
    assert model.predict([]).shape == (0, len(poset))


@needs_diamond
def test_the_network_alone_needs_no_diamond(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    given = ["--input", run.folder / "data" / "uniprot_sprot_exp.fasta", "--ckpt_path", run.best]
    with pytest.raises(SystemExit):
        cli("predict", *given, "--output", tmp_path / "p.tsv")
    assert not (tmp_path / "p.tsv").exists()
    cli("predict", *given, "--output", tmp_path / "p.tsv", "--network_only")
    model = load_model(run.best)
    labels = {label for _, label in read_scores(tmp_path / "p.tsv")}
    assert labels == set(model.head.poset.elements)
    assert len(labels) == 7
    assert all(miniature.ancestors(label) <= labels for label in labels)


def test_a_missing_diamond_stops_a_fit_before_any_embedding(tmp_path, monkeypatch, capsys):
    flags = recipe(tmp_path, families(10, 4))
    monkeypatch.setenv("PATH", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.delattr(LanguageModel, "embed")
        with pytest.raises(SystemExit):
            cli("fit", *flags)
    assert "apt install diamond-aligner" in capsys.readouterr().err
    cli("fit", *flags, "--model.weight=0")
    assert metrics("test", flags, tmp_path)["test/fmax"] > 0.5


@needs_diamond
def test_a_sequence_encoder_takes_homology_too(tmp_path):
    miniature.write_cafa3(tmp_path / "families", families(20, 8))
    flags = ["--config", miniature.write_config(tmp_path), "--data.root", tmp_path / "families"]
    flags += ["--model=HomologyTask", "--model.sensitivity=default", "--trainer.max_epochs=1"]
    cli("fit", *flags)
    cli("fit", *flags, "--trainer.max_epochs=2", "--ckpt_path", tmp_path / "run" / "last.ckpt")
    assert metrics("test", flags, tmp_path / "run")["test/fmax"] > 0.99


@needs_diamond
def test_two_processes_give_the_results_of_one(tmp_path):
    flags = recipe(tmp_path, contrary_pairs())  # Some proteins have a hit, and some none.
    predict = ["predict", *flags, "--input", tmp_path / "data" / "uniprot_sprot_exp.fasta"]
    commands = [["fit", *flags], ["test", *flags], [*predict, "--output", tmp_path / "two.tsv"]]
    small = "from poset_sol.tasks import homology as h; from poset_sol.homology import stacker as s"
    small += "; h.MIN_STACKED, s._STEPS = 10, 100\n"
    script = miniature.write(tmp_path / "launch.py", small + SCRIPT)
    alone = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1", "POSET_SOL_CACHE": str(tmp_path)}
    launch = [sys.executable, script, json.dumps(commands, default=str)]
    subprocess.run(launch, check=True, timeout=300, env=os.environ | alone)

    found = json.loads((tmp_path / "metrics.json").read_text())
    assert found["test/stacked"] == 1
    assert found == pytest.approx(metrics("test", flags, tmp_path), rel=1e-4)
    cli(*predict, "--output", tmp_path / "one.tsv")
    expected = read_scores(tmp_path / "one.tsv")
    assert read_scores(tmp_path / "two.tsv") == pytest.approx(expected, abs=1.1e-3)
