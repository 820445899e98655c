import json

import pytest

from poset_sol.tasks import load_model
from tests import miniature
from tests.miniature import CONFIGS, QUIET, cli

FOLDER = CONFIGS / "cafa3" / "thesis"


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    miniature.write_cafa3(tmp_path / "data" / "cafa3")
    return ["--data.min_count=8", "--trainer.max_steps=1", *QUIET]


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.yaml")))
def test_each_config_fits_and_tests_with_the_full_size_labeller(name, flags, tmp_path):
    if name == "frozen":
        cli("fit", "--config", FOLDER / "labeller.yaml", *flags)
    for command in "fit", "test":
        cli(command, "--config", FOLDER / f"{name}.yaml", *flags)
    run = tmp_path / "runs" / "cafa3" / "thesis" / name
    assert json.loads((run / "metrics.json").read_text())["test/fmax"] > 0.5
    encoder = load_model(run / "best.ckpt").encoder
    assert [conv.out_channels for conv in encoder.convs] == [32, 64, 128, 256, 512, 512]
    if name == "frozen":
        trained = load_model(run.with_name("labeller") / "best.ckpt").encoder
        assert encoder.convs[0].weight.equal(trained.convs[0].weight)
