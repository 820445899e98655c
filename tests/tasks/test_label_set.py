import csv
import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse

from poset_sol.datamodules.inputs import Vectors
from poset_sol.datamodules.label_sets import commonest_sets
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.encoders import Identity
from poset_sol.heads.label_set import LabelSetHead
from poset_sol.order import Poset
from poset_sol.tasks import load_model
from poset_sol.tasks.label_set import LabelSetTask
from tests.miniature import CONFIGS, QUIET, cli

SETS = ["", "pet/cat;a,b", "pet/dog", "pet/dog;pet/cat"]


def write_table(path, labels):
    with path.open("w", newline="") as file:
        rows = [["id", "x0", "x1", "x2", "x3", "labels"]]
        noise = np.random.default_rng(0).normal(0, 0.05, (len(labels), 4))
        rows += [[f"r{i}", *np.eye(4)[i % 4] + noise[i], cell] for i, cell in enumerate(labels)]
        csv.writer(file).writerows(rows)
    return path


def miniature_run(folder):
    """The flags of a short fit, and a file to predict. One test row has a set of its own."""
    train = write_table(folder / "train.csv", SETS * 32)
    test = write_table(folder / "test.csv", [*SETS, *SETS[:3], "pet/dog;a,b"])
    flags = ["--config", CONFIGS / "table/label_set.yaml", "--data.train", train]
    flags += ["--data.val", train.with_name("val.csv"), "--data.test", test]
    write_table(folder / "val.csv", SETS * 2)
    return [*flags, "--data.label_separator=;", "--trainer.max_epochs=2"], test


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    flags, table = miniature_run(folder)
    flags += ["--trainer.default_root_dir", folder, *QUIET]
    cli("fit", *flags, "--trainer.max_epochs=8", "--model.lr=0.01")
    cli("test", *flags)

    def predict(*options):
        output = folder / "out.tsv"
        cli("predict", "--ckpt_path", best, "--input", table, "--output", output, *options)
        with output.open(newline="") as file:
            return [row[:3] for row in csv.reader(file, delimiter="\t")]

    best, metrics = folder / "best.ckpt", json.loads((folder / "metrics.json").read_text())
    return SimpleNamespace(best=best, metrics=metrics, predict=predict)


def test_a_row_outside_the_family_is_counted_and_scored(run):
    assert run.metrics["test/samples"] == 8
    assert run.metrics["test/subset_accuracy"] == 7 / 8
    assert run.metrics["test/outside_family"] == 1 / 8
    assert run.metrics["test/inconsistency"] == 0
    assert 0 < run.metrics["test/loss"] < 2


def test_the_checkpoint_holds_the_family(run):
    model = load_model(run.best)
    assert (model.settings["family"], model.settings["commonest"]) == ("closure", 4)
    assert len(model.head.family) == 6  # With {pet} and {pet, cat}.


def test_the_written_sets_add_up_to_the_written_marginals(run):
    header, *sets = run.predict("--sets", "--top_k=100")
    assert header == ["id", "label", "score"]
    assert len(sets) == 8 * 10  # Five sets of pets are consistent, with or without the other label.
    assert sets[0][:2] == ["r0", "{}"]
    for name, label, score in run.predict()[1:]:
        if label.endswith(("cat", "dog")):
            held = sum(float(row[2]) for row in sets if row[0] == name and label in row[1])
            assert held == pytest.approx(float(score), abs=3e-4)


def test_the_best_set_by_its_most_specific_labels(run):
    rows = run.predict("--sets", "--top_k=1", "--most_specific")
    assert rows[3][1] == "{pet/dog}"
    assert rows[2][1] in ('{"a,b", pet/cat}', '{pet/cat, "a,b"}')


def task(target, **options):
    count, sets = target.shape[1], commonest_sets(sparse.csr_array(target))
    frequencies = torch.tensor(target.mean(0))
    schema = Schema(Poset(range(count), []), Vectors(2), frequencies, label_sets=sets)
    return LabelSetTask(schema, Identity, **options)


def test_the_default_family_fits_any_number_of_labels():
    rng = np.random.default_rng(0)
    assert task(rng.random((9, 16)) < 0.5).head.family.complete
    assert task(np.eye(30, dtype=bool)).settings["head"]["init_args"]["max_size"] == 2
    dense = rng.random((300, 80)) < 0.5
    assert len(task(dense).head.family) == 1  # No set comes twice, which leaves the plain model.
    assert 1000 < len(task(np.tile(dense, (2, 1))).head.family) <= 4096
    assert len(task(dense, head=partial(LabelSetHead, max_size=1)).head.family) == 81
    assert len(task(dense[:2], family="closure").head.family) == 4


def test_ignored_cells_do_not_move_the_loss():
    target = np.eye(3, dtype=bool)
    model, ignored = task(target), sparse.csr_array(np.roll(target, 1, 1))
    model.head.interactions.data.normal_()

    def loss(labels, ignored):
        samples, labels = np.ones((3, 2), np.float32), sparse.csr_array(labels)
        rows = LabelledSet("abc", samples, Vectors(2), labels, ignored=ignored)
        return model.logits_and_loss(rows[[0, 1, 2]])[1]

    flipped = target | ignored.toarray()
    assert loss(target, ignored) == loss(flipped, ignored)
    assert loss(target, None) != loss(flipped, None)
