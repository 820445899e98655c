import csv
import json
import re

import numpy as np
import pytest
import torch

from poset_sol.datamodules.mallows import MallowsDataModule
from poset_sol.encoders import ConsensusNetwork
from poset_sol.io.preflib import read_preflib
from poset_sol.metrics.recovery import recovery
from poset_sol.rankings.consensus import kemeny
from poset_sol.tasks import load_model
from poset_sol.tasks.ranking import RankingTask
from tests.elections import BALLOTS, CONSENSUS, NAMES, preflib, rankings, renumbering
from tests.miniature import CONFIGS, QUIET, cli, write


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """Those of a finished fit of the shipped config, on a quarter of its schedule."""
    folder = tmp_path_factory.mktemp("mallows")
    given = ["--config", CONFIGS / "mallows/lattice.yaml", *QUIET, "--trainer.max_epochs=1"]
    given += ["--trainer.default_root_dir", folder]
    cli("fit", *given)
    return given


@pytest.fixture(scope="module")
def best(flags):
    return flags[-1] / "best.ckpt"


def predicted(best, source, folder, *options):
    cli("predict", "--ckpt_path", best, "--input", source, "--output", folder / "p.tsv", *options)
    with open(folder / "p.tsv", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert header == ["id", "label", "score"]
    return rows


def test_it_learns_its_way_from_chance_to_kemeny(flags, best):
    cli("test", *flags, "--data.dispersion=0.8", "--data.batch_size=999")
    accuracy = json.loads((flags[-1] / "metrics.json").read_text())["test/accuracy"]
    data = MallowsDataModule(dispersion=0.8)
    batch = data.sets["test"][range(10_000)]
    exact = recovery(torch.from_numpy(kemeny(batch.inputs[..., 0].numpy())), batch.target)[0]
    assert accuracy == pytest.approx(exact.mean().item(), abs=0.01)
    untrained = RankingTask(data.schema, ConsensusNetwork)(batch.inputs)
    assert recovery(untrained, batch.target)[0].mean().item() == pytest.approx(1 / 24)


def test_its_confidence_matches_its_accuracy_on_elections_like_those_of_training(best):
    batch = MallowsDataModule(dispersion=(0.5, 0.95)).sets["test"][range(4000)]
    confidence, picks = load_model(best).predict(batch.inputs[..., 0].numpy()).max(1)
    right = batch.target.gather(1, picks[:, None]).float().mean().item()
    assert confidence.mean().item() == pytest.approx(right, abs=0.07)


def test_predict_names_the_same_rankings_for_any_numbering_or_number_of_voters(
    best, tmp_path, capsys
):
    write(tmp_path / "votes/a.soc", preflib())
    swapped = {order.translate(str.maketrans("1234", "4123")): n for order, n in BALLOTS.items()}
    write(tmp_path / "votes/b.soc", preflib(swapped, NAMES[1:] + NAMES[:1]))
    write(tmp_path / "votes/c.soc.gz", preflib({k: n * 10**9 for k, n in BALLOTS.items()}))
    write(tmp_path / "votes/d.soi", preflib({"2,4,1": 1}, kind="soi"))
    write(tmp_path / "votes/info.txt", "Not an election.")
    rows = predicted(best, tmp_path / "votes", tmp_path, "--top_k=99")
    a, b, c, d = np.array(rows).reshape(4, 24, 3)
    assert [each[0, 0] for each in (a, b, c, d)] == ["a.soc", "b.soc", "c.soc.gz", "d.soi"]
    assert a[0, 1] == d[0, 1] == CONSENSUS
    assert a[:, 1].tolist() == b[:, 1].tolist()
    assert c[:5, 1].tolist() == a[:5, 1].tolist()
    assert c[0, 2] == "1"
    np.testing.assert_allclose(a[:, 2].astype(float), b[:, 2].astype(float), 1e-3)
    assert a[:, 2].astype(float).sum() == pytest.approx(1, abs=1e-4)
    assert not [label for _, label, _ in rows if label.startswith("=")]
    assert re.search(rf"a.soc, 23 voters:\n  0\.\d+  {CONSENSUS}\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("names", "option", "cause"),
    [
        (
            NAMES[:3],
            "--top_k=1",
            "has 3 items, but the model ranks 4; fit one with --data.num_items 3",
        ),
        (NAMES, "--format=cafa", "only --top_k and --min_score"),
    ],
)
def test_a_refusal_leaves_no_output(best, names, option, cause, tmp_path, capsys):
    source = write(tmp_path / "votes.soi", preflib({"1,2,3": 5}, names, "soi"))
    with pytest.raises(SystemExit):
        predicted(best, source, tmp_path, option)
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


def test_an_exact_tie_among_millions_stays_a_tie(best, tmp_path):
    source = write(tmp_path / "tie.soc", preflib({"1,2,3,4": 10**6, "2,1,3,4": 10**6}))
    assert [score for *_, score in predicted(best, source, tmp_path, "--top_k=2")] == ["0.5"] * 2


def test_all_four_dots_elections_are_recovered_in_all_numberings(best, shared_data):
    model, files = load_model(best), sorted(shared_data.glob("preflib/dots/*.soc"))
    counts = model.schema.inputs.collate([read_preflib(file) for file in files])[..., 0]
    for numbering in rankings(4):
        moved = renumbering(4, numbering)
        scores = model.predict(counts[:, np.argsort(moved)].numpy())
        assert scores.argmax(1).tolist() == [moved[0]] * 4


@pytest.mark.parametrize("config", ["single", "dense", "mixture", "powerset"])
def test_the_other_configs_fit_test_and_predict(config, tmp_path):
    given = ["--config", CONFIGS / f"mallows/{config}.yaml", "--trainer.default_root_dir", tmp_path]
    given += [*QUIET, "--trainer.max_epochs=1", "--data.num_items=3", "--data.dispersion=0.2"]
    given += ["--data.fit_dispersion=0.2", "--data.train_elections=1280", "--data.batch_size=32"]
    given += ["--data.val_elections=32", "--data.test_elections=64"]
    cli("fit", *given)
    cli("test", *given)
    assert json.loads((tmp_path / "metrics.json").read_text())["test/recall"] > 0.6
    ballots = {"2,3,1": 67, "3,2,1": 14, "2,1,3": 13, "1,2,3": 3, "3,1,2": 3}
    source = write(tmp_path / "votes.soc", preflib(ballots, list("abc")))
    rows = predicted(tmp_path / "best.ckpt", source, tmp_path)
    assert rows[0][1] == "b > c > a"
