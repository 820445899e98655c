import csv
import json
import shutil
import signal

import pytest
import torch

from poset_sol.order import Poset
from poset_sol.tasks import MultiLabelTask, load_model, run_folder
from tests import miniature
from tests.miniature import CC, MF, cli


def flags(run, folder):
    return ["--config", run.config, "--trainer.default_root_dir", folder]


def saved(path):
    return torch.load(path, weights_only=True)


def history(folder, key):
    files = sorted(folder.rglob("metrics.csv"))
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    return [float(row[key]) for row in rows if row.get(key)]


def same_weights(first, second, prefix=""):
    first, second = saved(first)["state_dict"], saved(second)["state_dict"]
    return all(torch.equal(first[key], second[key]) for key in first if key.startswith(prefix))


def fail_in_epoch(monkeypatch, epoch):
    def fail(model):
        if model.current_epoch == epoch:
            raise OSError("the disk is gone")

    monkeypatch.setattr(MultiLabelTask, "on_train_epoch_start", fail)


def test_the_checkpoint_is_plain_and_complete(run):
    checkpoint = saved(run.best)
    ours = checkpoint["poset_sol"]
    assert ours["format_version"] == 2
    assert Poset.from_dict(ours["schema"]["poset"]).leq("GO:0003674", "GO:0000012")
    assert "name of GO:0000012" in ours["schema"]["names"]
    assert ours["schema"]["release"] == "releases/2020-01-01"
    assert set(ours["thresholds"]) == {MF, CC}
    assert "hyper_parameters" not in checkpoint
    assert str(run.data) not in repr(ours)


def test_the_threshold_and_weights_are_those_of_the_best_epoch(run, tmp_path):
    # The highest loss is an early epoch's, so best and last are sure to differ.
    highest = ["--checkpoint.monitor=val/loss", "--checkpoint.mode=max"]
    cli("fit", *flags(run, tmp_path), *highest, "--patience", 1)
    losses = history(tmp_path, "val/loss")
    assert len(losses) == 2
    assert losses[0] > losses[1]
    cli("validate", "--config", tmp_path / "config.yaml")
    results = json.loads((tmp_path / "val_metrics.json").read_text())
    for key in ("val/loss", "val/f1", f"val/threshold/{MF}", f"val/threshold/{CC}"):
        assert results[key] == pytest.approx(history(tmp_path, key)[0])


def test_the_best_loss_is_the_lowest(run, tmp_path):
    cli("fit", *flags(run, tmp_path), "--checkpoint.monitor=val/loss")
    losses = history(tmp_path, "val/loss")
    assert saved(tmp_path / "best.ckpt")["epoch"] == losses.index(min(losses)) > 0


def test_a_second_fit_keeps_the_earlier_model_and_the_users_config(run, tmp_path):
    config = shutil.copy(run.config, tmp_path / "config.yaml")
    shutil.copy(run.best, tmp_path)
    cli("fit", *flags(run, tmp_path), "--data.namespace", MF, "--trainer.max_epochs=1")
    assert (tmp_path / "best-previous-run.ckpt").read_bytes() == run.best.read_bytes()
    assert config.read_text() == run.config.read_text()
    cli("test", "--config", tmp_path / "config-of-fit.yaml")
    assert "test/threshold" in json.loads((tmp_path / "metrics.json").read_text())


def test_the_saved_config_does_not_undo_a_checkpoint_named_before_it(run, tmp_path, refusal):
    given = ["--config", run.folder / "config.yaml", "--trainer.default_root_dir", tmp_path]
    assert "absent.ckpt" in refusal("test", "--ckpt_path", "absent.ckpt", *given)


def test_a_failed_run_keeps_the_earlier_result_and_resumes_to_the_same_weights(
    run, tmp_path, refusal, monkeypatch
):
    cli("fit", *flags(run, tmp_path), "--trainer.logger=false", "--trainer.max_epochs=1")
    before = {name: (tmp_path / name).read_bytes() for name in ("best.ckpt", "config.yaml")}
    before["last-previous-run.ckpt"] = (tmp_path / "last.ckpt").read_bytes()
    with monkeypatch.context() as patch:
        fail_in_epoch(patch, 2)
        assert "disk is gone" in refusal("fit", *flags(run, tmp_path), "--trainer.logger=false")
    assert before == {name: (tmp_path / name).read_bytes() for name in before}
    cli("fit", *flags(run, tmp_path), "--ckpt_path", tmp_path / "last.ckpt")
    assert same_weights(tmp_path / "last.ckpt", run.folder / "last.ckpt")
    assert same_weights(tmp_path / "best.ckpt", run.best)
    assert not (tmp_path / "best-so-far.ckpt").exists()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_resumed_inside_an_epoch_draws_the_batches_that_were_left(
    run, tmp_path, refusal, monkeypatch, workers
):
    drawn, failing, step = [], [7], MultiLabelTask.training_step

    def record(model, batch):
        if model.global_step in failing:
            raise OSError("the disk is gone")
        drawn.append(batch.rows.tolist())
        return step(model, batch)

    monkeypatch.setattr(MultiLabelTask, "training_step", record)
    given = [f"--data.num_workers={workers}", "--trainer.val_check_interval=2", "--ckpt_path=last"]
    given += ["--model.schedule=cosine"]  # It has Lightning start the loader before it resumes.
    refusal("fit", *flags(run, tmp_path / "stopped"), *given)
    del drawn[saved(tmp_path / "stopped" / "last.ckpt")["global_step"] :]
    assert len(drawn) == 6  # Half of the second epoch.
    failing.clear()
    cli("fit", *flags(run, tmp_path / "stopped"), *given)
    resumed, drawn[:] = drawn.copy(), []
    cli("fit", *flags(run, tmp_path / "whole"), *given)
    assert resumed == drawn


@pytest.mark.parametrize("name", ["best.ckpt", "last.ckpt"])
def test_a_finished_run_goes_on_elsewhere_and_remembers_its_best(run, tmp_path, name):
    # This measure never improves, so the first epoch stays the best.
    constant = ["--checkpoint.monitor=val/samples", "--data.batch_size=64"]
    cli("fit", *flags(run, tmp_path / "a"), *constant, "--trainer.max_epochs=1", "--patience=1")
    cli("fit", *flags(run, tmp_path / "b"), *constant, "--ckpt_path", tmp_path / "a" / name)
    assert saved(tmp_path / "b" / "last.ckpt")["epoch"] == 2
    assert same_weights(tmp_path / "a" / "best.ckpt", tmp_path / "b" / "best.ckpt")


def test_a_large_checkpoint_skips_brief_epochs_but_never_the_last(
    run, tmp_path, monkeypatch, refusal
):
    monkeypatch.setattr(run_folder, "_LARGE", 0)
    monkeypatch.setattr(run_folder, "_WRITING_SHARE", 1e-9)
    with monkeypatch.context() as patch:
        fail_in_epoch(patch, 2)
        refusal("fit", *flags(run, tmp_path))
    assert saved(tmp_path / "last.ckpt")["epoch"] == 0
    cli("fit", *flags(run, tmp_path), "--ckpt_path=last")
    assert same_weights(tmp_path / "last.ckpt", run.folder / "last.ckpt")
    assert same_weights(tmp_path / "best.ckpt", run.best)


def test_divergence_is_an_error(run, tmp_path, refusal):
    assert "lower --model.lr" in refusal("fit", *flags(run, tmp_path), "--model.lr=1e30")
    assert not (tmp_path / "best.ckpt").exists()


def test_a_run_cut_short_by_max_steps_is_validated(run, tmp_path):
    cli("fit", *flags(run, tmp_path), "--trainer.max_steps=2", "--model.schedule=cosine")
    assert saved(tmp_path / "best.ckpt")["global_step"] == 2
    assert load_model(tmp_path / "best.ckpt").thresholds


@pytest.mark.parametrize("limit", ["--trainer.max_epochs=2", "--trainer.max_steps=6"])
def test_the_last_epoch_is_validated_even_out_of_turn(run, tmp_path, limit):
    cli("fit", *flags(run, tmp_path), "--trainer.check_val_every_n_epoch=5", limit)
    assert len(history(tmp_path, "val/fmax")) == 1
    assert load_model(tmp_path / "best.ckpt").thresholds


def test_without_validation_the_last_weights_are_kept(run, tmp_path, capsys):
    cli("fit", *flags(run, tmp_path), "--data.fractions=[0.8, 0, 0.2]")
    assert same_weights(tmp_path / "best.ckpt", tmp_path / "last.ckpt")
    assert not load_model(tmp_path / "best.ckpt").thresholds
    files = ["--input", run.fasta, "--output", tmp_path / "p.tsv"]
    cli("predict", *flags(run, tmp_path), *files, "--threshold")
    assert "cut at 0.5" in capsys.readouterr().err


def test_a_frozen_encoder_from_another_checkpoint_serves_a_new_head(run, tmp_path, refusal):
    warm = [*flags(run, tmp_path), "--encoder_from", run.best, "--model.freeze_encoder=true"]
    cli("fit", *warm, "--model.head.depth=2", "--data.namespace", MF, "--trainer.max_epochs=1")
    assert same_weights(run.best, tmp_path / "best.ckpt", "encoder.")
    assert not load_model(tmp_path / "best.ckpt").train().encoder.training
    assert "encoder.dilation_base = 2" in refusal("fit", *warm, "--model.encoder.dilation_base=3")


def test_test_writes_metrics_for_the_saved_model_and_says_what_flags_it_overrules(
    run, tmp_path, capsys
):
    given = [*flags(run, tmp_path), "--ckpt_path", run.best]
    cli("test", *given)
    assert not capsys.readouterr().err
    results = json.loads((tmp_path / "metrics.json").read_text())
    assert 0.5 < results["test/fmax"] <= 1
    assert 0.5 < results["test/f1"] <= 1
    assert (results["test/inconsistency"], results["test/samples"]) == (0, 13)
    cli("test", *given, "--model.head.width=5", "--data.split_seed=1")
    warnings = capsys.readouterr().err
    assert "model.head.width is 3, not 5" in warnings
    assert "trained on another split" in warnings


@pytest.mark.parametrize("command", ["test", "fit"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("GO:0000021", "GO:0000022"), ("is_a: GO:0000010\nis_a: GO:0000011", "is_a: GO:0000011")],
)
def test_as_many_other_labels_are_refused(run, tmp_path, refusal, command, old, new):
    data = shutil.copytree(run.data, tmp_path / "data")
    for path in data.iterdir():
        path.write_text(path.read_text().replace(old, new))
    message = refusal(command, *flags(run, tmp_path), "--ckpt_path", run.best, "--data.root", data)
    assert "differ" in message
    assert "GO:00000" in message
    assert not (tmp_path / "metrics.json").exists()


def test_a_model_of_embeddings_predicts_from_embeddings(run, tmp_path, refusal):
    vectors = miniature.write_embeddings(tmp_path / "vectors.npz")
    config = miniature.CONFIGS / "cafa3" / "frequency.yaml"
    given = ["--config", config, "--trainer.default_root_dir", tmp_path, "--data.root", run.data]
    given += ["--data.min_count=8", "--data.embeddings", vectors, *miniature.QUIET]
    bare = refusal("fit", *given, "--data.embeddings=null", "--model.head=FlatHead")
    assert "FlatHead cannot read bare sequences" in bare
    model = [
        "--model.encoder=poset_sol.encoders.MLP",
        "--model.encoder.hidden=[8]",
        "--model.head=FlatHead",
    ]
    cli("fit", *given, *model, "--trainer.precision=bf16-mixed")
    predict = ["predict", "--ckpt_path", tmp_path / "best.ckpt", "--output", tmp_path / "p.tsv"]
    cli(*predict, "--input", vectors)
    assert len({name for name, _ in miniature.read_scores(tmp_path / "p.tsv")}) == 90
    assert "not sequences" in refusal(*predict, "--input", run.fasta)
    assert "the model reads Vectors" in refusal("test", *given, "--data.embeddings=null")


def test_a_terminated_run_does_not_exit_as_a_finished_one(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        MultiLabelTask, "on_train_epoch_end", lambda _: signal.raise_signal(signal.SIGTERM)
    )
    with pytest.raises(SystemExit) as stop:
        cli("fit", *flags(run, tmp_path))
    assert stop.value.code == 143
    assert load_model(tmp_path / "last.ckpt").thresholds
    assert not (tmp_path / "best.ckpt").exists()
