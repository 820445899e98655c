import json
from dataclasses import replace
from functools import partial

import pytest
import torch

from poset_sol import Poset
from poset_sol.datamodules import TableDataModule
from poset_sol.encoders import NoisyMLP
from poset_sol.heads import FlatHead
from poset_sol.tasks import TableTask, load_model, table
from tests import table_files
from tests.miniature import CONFIGS, QUIET, cli


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return {
        split: table_files.write_csv(folder / f"{split}.csv", table_files.rows(count, seed))
        for seed, (split, count) in enumerate({"train": 60, "val": 20, "test": 30}.items())
    }


def fitted(name, folder, files, *extra):
    flags = [f"--config={CONFIGS / 'table' / name}.yaml", f"--trainer.default_root_dir={folder}"]
    flags += [*QUIET, *(f"--data.{split}={path}" for split, path in files.items()), *extra]
    cli("fit", *flags)
    cli("test", *flags)
    return load_model(folder / "best.ckpt"), json.loads((folder / "metrics.json").read_text())


def test_the_recipe_refits_on_validation_rows_and_still_has_a_threshold(files, tmp_path):
    model, scores = fitted("hierarchy", tmp_path, files)
    assert len(model.vote.rows) == 80
    assert scores["test/auprc"] > 0.95
    assert scores["test/inconsistency"] == 0
    assert scores["test/threshold"] == pytest.approx(model.thresholds["labels"])
    assert scores["test/f1"] > 0.9
    rows = table_files.rows(30, 2)
    one_by_one = torch.cat([model.predict([row]) for row in rows])
    torch.testing.assert_close(model.predict(rows), one_by_one)


def test_validation_rows_do_not_vote_when_they_are_scored(files, tmp_path):
    flags = "--data.train_on_val=false", "--trainer.max_epochs=1"
    assert len(fitted("hierarchy", tmp_path, files, *flags)[0].vote.rows) == 60


def test_without_a_vote_the_checkpoint_holds_no_row(files, tmp_path):
    model, _ = fitted("hierarchy", tmp_path, files, "--model.vote=0", "--trainer.max_epochs=1")
    assert not len(model.vote.rows)


def test_regularisation_falls_as_rows_grow(files):
    schema = TableDataModule(files["train"]).schema
    few, many = (TableTask(replace(schema, training_size=n), NoisyMLP) for n in (9, 16 * 2048))
    assert many.encoder.noise == pytest.approx(few.encoder.noise / 2)
    assert many.encoder.layers[2].p == pytest.approx(few.encoder.layers[2].p / 2)


def test_a_small_table_is_cut_into_more_batches_for_training_only(files):
    data = TableDataModule(**files, min_batches=6)
    assert (len(data.train_dataloader()), len(data.test_dataloader())) == (6, 1)


def test_the_baseline_learns(files, tmp_path):
    assert fitted("flat", tmp_path, files)[1]["test/auprc"] > 0.95


@pytest.mark.parametrize("consistency", ["min", "none"])
def test_a_rare_label_has_its_share_of_its_rarest_learned_ancestor(files, consistency, monkeypatch):
    monkeypatch.setattr(table, "_ALWAYS_LEARNED", 1)
    counts = {"d": 2, "r": 90, "a": 40, "c": 5, "b": 20, "alone": 3, "unseen": 0}
    edges = [("r", "a"), ("r", "b"), ("a", "c"), ("b", "c"), ("c", "d"), ("a", "unseen")]
    schema = replace(
        TableDataModule(files["train"]).schema,
        poset=Poset.from_edges(edges, list(counts)),
        frequencies=torch.tensor(list(counts.values())) / 100,
        training_size=100,
    )
    task = TableTask(schema, NoisyMLP, partial(FlatHead, consistency=consistency)).eval()
    assert list(task.head.poset.elements) == ["r", "a", "b"]
    torch.nn.init.zeros_(task.head.linear.weight)
    torch.nn.init.zeros_(task.head.linear.bias)
    task.head.prior.copy_(torch.tensor([0.9, 0.1, 0.8]).logit())
    # With the order, c would have a quarter of b's score, but its other parent caps it.
    d, c = (0.08, 0.1) if consistency == "min" else (0.02, 0.05)
    expected = torch.tensor([[d, 0.9, 0.1, c, 0.8, 0.03, 0]])
    torch.testing.assert_close(task(torch.zeros(1, schema.inputs.in_features)), expected)


def test_bad_arguments(files):
    schema = TableDataModule(files["train"]).schema
    with pytest.raises(ValueError, match="between 0 and 1"):
        TableTask(schema, NoisyMLP, vote=2)
    with pytest.raises(ValueError, match="at least 2"):
        TableTask(schema, NoisyMLP, neighbours=1)
