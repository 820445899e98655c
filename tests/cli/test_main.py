import fractions
import json
import subprocess
import sys

import pytest
import torch

from tests import miniature
from tests.miniature import MF, cli, write


def modules_loaded_by(*args):
    code = "import sys\nfrom poset_sol.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code, *args], text=True).split()


def test_help_loads_nothing_heavy():
    assert not {"torch", "numpy", "jsonargparse"} & set(modules_loaded_by("--help"))


def test_evaluate_needs_no_torch(tmp_path):
    loaded = modules_loaded_by(
        "evaluate",
        *("--ontology", write(tmp_path / "go.obo", miniature.obo())),
        *("--truth", write(tmp_path / "truth.tsv", "P1\tGO:0000013\n")),
        *("--predictions", write(tmp_path / "p.tsv", "P1\tGO:0000011\t0.9\n")),
        *("--output", tmp_path / "metrics.json", "--include_roots"),
    )
    assert not {"torch", "pytorch_lightning"} & set(loaded)
    assert json.loads((tmp_path / "metrics.json").read_text())[MF]["fmax"] == pytest.approx(0.4)


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "demo"])
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as stop:
        cli(command, "--help")
    assert not stop.value.code
    assert "usage: poset-sol" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["fit"], "--config"),
        (["fit", "--config", "absent.yaml"], "absent.yaml"),
        (["fit", "--config", "CONFIG", "--data.rot", "x"], "--data: Option 'rot' is not"),
        (["fit", "--config", "CONFIG", "--data.root", "absent"], "absent is not a folder"),
        (["fit", "--config", "CONFIG", "--data.ontology", "absent.obo"], "absent.obo"),
        (["fit", "--config", "CONFIG", "--model.head.depth", "0"], "depth"),
        (["fit", "--config", "CONFIG", "--model.head", "Absent"], "Absent"),
        (["fit", "--config", "CONFIG", "--trainer.devices", "0"], "devices"),
        (["test", "--config", "CONFIG", "--ckpt_path", "absent.ckpt"], "no such checkpoint"),
        (["fit", "--config", "CONFIG", "--model.head.depth=x"], "--model.head.depth: Expected"),
        (["predict", "--input", "in.fasta"], "output"),
        (["evaluate", "--truth", "truth.tsv"], "ontology"),
    ],
)
def test_a_users_error_takes_a_line_or_two(run, refusal, args, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = refusal(*(run.config if arg == "CONFIG" else arg for arg in args))
    assert cause in message
    assert len(message) < 200


def test_a_file_that_is_not_our_checkpoint_is_refused(run, refusal, tmp_path):
    path, good = tmp_path / "model.ckpt", torch.load(run.best, weights_only=True)

    def refused():
        return refusal(
            "predict", "--ckpt_path", path, "--input", run.fasta, "--output", path.with_name("p")
        )

    for content in (b"", b"text", run.best.read_bytes()[:5000]):
        path.write_bytes(content)
        assert "damaged" in refused()
    foreign = {"class_path": "fractions.Fraction", "init_args": {}}
    for content, cause in [
        (good | {"object": fractions.Fraction(1)}, "unsafe"),
        (good["state_dict"], "not a checkpoint of poset_sol"),
        (good | {"poset_sol": {"format_version": 99}}, "format 99"),
        (good | {"poset_sol": good["poset_sol"] | {"model": foreign}}, "not a subclass of Task"),
    ]:
        torch.save(content, path)
        assert cause in refused()
