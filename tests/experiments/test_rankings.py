import pytest

from experiments import election_runs, mallows, mixtures

SHORT = ["--elections=20", "--seeds=0", "--dispersions", "0", "0.5", "--trainer.max_epochs=1"]
SHORT += ["--data.train_elections=8", "--data.val_elections=8"]


def test_the_mallows_experiment_reports_draws_and_resumes(tmp_path, monkeypatch):
    monkeypatch.delitem(mallows.NETWORKS, "Single layer")
    flags = [f"--output={tmp_path}", "--items=3", *SHORT]
    mallows.main(flags)
    tables = (tmp_path / "tables.md").read_text("utf-8")
    assert "| Kemeny | 100.0 |" in tables
    assert "| Fully connected |" in tables
    assert (tmp_path / "mallows.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(election_runs, "fit", None)
    monkeypatch.setattr(mallows, "save_figure", lambda *_: None)
    mallows.main(flags)
    assert (tmp_path / "tables.md").read_text("utf-8") == tables
    with pytest.raises(SystemExit, match="other settings"):
        mallows.main([*flags, "--model.lr=0.5"])


def test_the_mixtures_experiment_reports_and_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(mixtures, "NETWORKS", {})
    monkeypatch.delitem(mixtures.HEADS, "Single layer, powerset head")
    mixtures.main([f"--output={tmp_path}", "--items=4", "--references=1", *SHORT])
    tables = (tmp_path / "tables.md").read_text("utf-8")
    assert tables.count("| EM, best of 30 | 100.0 / 100.0 |") == 2
    assert "| Mixture network |" in tables
    assert (tmp_path / "mixtures.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmark_runs(capsys):
    pytest.importorskip("prefsampling")
    from benchmarks import rankings

    rankings.main(["--items=3", "--elections=2", "--seconds=1e-6"])
    assert capsys.readouterr().out.count("x)") == 6
