import json

import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import graph_layers
from experiments import mnist, mnist_figures
from poset_sol.datamodules import SphereMNISTDataModule
from poset_sol.datamodules.digits import SampledPixels, SpherePoints
from poset_sol.tasks import load_model
from tests.datamodules.digits import bars, miniature_run, write_mnist
from tests.miniature import CONFIGS, cli, read_scores


@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("mnist/*.yaml")))
def test_each_config_learns_and_predicts_from_its_checkpoint_alone(name, tmp_path):
    flags, images = miniature_run(tmp_path, name)
    flags += ["--trainer.default_root_dir", tmp_path]
    cli("fit", *flags)
    cli("test", *flags)
    accuracy = json.loads((tmp_path / "metrics.json").read_text())["test/accuracy"]
    best, output = tmp_path / "best.ckpt", tmp_path / "p.tsv"
    cli("predict", "--ckpt_path", best, "--input", images, "--output", output)
    expected = load_model(best).predict(list(bars(30, 30)[0])).numpy()
    for (row, digit), score in read_scores(output).items():
        assert score == pytest.approx(expected[int(row), int(digit)], abs=2e-3)
    if not name.startswith("sphere"):  # There a turned bar does not tell its place.
        assert accuracy == pytest.approx((expected.argmax(1) == bars(30)[1]).mean())
        assert accuracy > 0.7


def test_the_nearest_neighbour_is_scikit_learns(tmp_path):
    data = SphereMNISTDataModule(write_mnist(tmp_path, 2700, 100), points=50)
    train, test = ((s.samples / 1, s.target.indices) for s in map(data.sets.get, ("train", "test")))
    expected = 1 - KNeighborsClassifier(1).fit(*train).score(*test)
    assert mnist.nearest_neighbour_error(data) == pytest.approx(expected)


def test_rows_are_run_once_and_then_tabled_and_drawn(tmp_path, monkeypatch):
    given = ["--root", str(write_mnist(tmp_path / "mnist"))]
    command = [*given, f"--output={tmp_path}", "--tables=pixels", "--trainer.max_epochs=1"]
    command += ["--rows", "nearest", *mnist_figures.FILTERS]
    mnist.main(command)
    monkeypatch.setattr(mnist, "fit", None)
    mnist.main(command)
    text = (tmp_path / "tables.md").read_text("utf-8")
    assert "| Nearest neighbour |  |  | 0.00 | 4.11 |" in text
    assert f"q = 20 | {20 * 12 + 2 * 4800 + 4801 * 10:,} | 1 |" in text
    with pytest.raises(SystemExit, match="other settings"):
        mnist.main([*command, "--model.lr=1"])
    figure = mnist_figures.filters(tmp_path, SampledPixels(400, 8, 0).domain)
    assert sum(len(axes.images) for axes in figure.axes) == 18


def test_the_benchmarks_peers_compute_what_the_layer_does():
    x = torch.randn(5, 30, 2, requires_grad=True)
    steps = graph_layers.local_steps(SpherePoints(30, 4, 0).domain, x, 3)  # It raises if not.
    assert [step()[0].shape for step in steps.values()] == [x.shape] * 4
