import json

import numpy as np
import pytest
import timm
import torch
from sklearn.metrics import average_precision_score

from poset_sol.tasks import load_model
from tests.miniature import CONFIGS, QUIET, cli, read_scores
from tests.pictures import COLOURS, TINY, miniature_run, scenes, write_voc

NAMES = [
    f"{kind}/{path.name}"
    for kind in ("voc", "images")
    for path in sorted((CONFIGS / kind).glob("*.yaml"))
]


def run(folder, name, *extra):
    flags, images = miniature_run(folder, name)
    flags += [f"--trainer.default_root_dir={folder}", "--data.num_workers=0", *QUIET, *extra]
    cli("fit", *flags)
    return flags, images


@pytest.mark.parametrize("name", NAMES)
def test_every_config_fits_and_its_checkpoint_stands_alone(name, tmp_path, monkeypatch):
    torch.save(timm.create_model(TINY).state_dict(), weights := tmp_path / "weights.pth")
    flags, images = run(tmp_path, name, f"--data.weights={weights}", "--trainer.max_epochs=1")
    weights.unlink()
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "another cache"))
    cli("test", *flags)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert 0 < metrics["test/map"] <= 1
    assert 0 <= metrics["test/subset_accuracy"] <= 1
    if name in ("images/frozen.yaml", "voc/thesis.yaml"):
        monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "a third cache"))
        output = tmp_path / "p.tsv"
        cli("predict", "--ckpt_path", tmp_path / "best.ckpt", "--input", images, "--output", output)
        assert len({name for name, _ in read_scores(output)}) == (31 if "voc" in name else 30)


def test_fine_tuning_learns_and_the_scores_leave_difficult_labels_out(tmp_path):
    options = ["--model.encoder.lr_scale=1", "--model.lr=0.01", "--trainer.max_epochs=8"]
    options += ["--data.augment=false", "--trainer.check_val_every_n_epoch=8"]
    flags, images = run(tmp_path, "voc/tresnet.yaml", *options)
    cli("test", *flags)
    made = scenes(7, 100)
    scores = load_model(tmp_path / "best.ckpt").predict([images / f"{name}.jpg" for name in made])
    truth = np.array([[scene.get(name, -1) for name in COLOURS] for scene in made.values()])
    columns = zip(truth.T, scores.numpy().T, strict=True)
    expected = [average_precision_score(t[t != 0] > 0, s[t != 0]) for t, s in columns if 1 in t]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["test/map"] == pytest.approx(np.mean(expected))
    assert min(metrics[f"test/map{kind}"] for kind in ("", "_11point", "_envelope")) > 0.9


def test_the_thesis_config_takes_a_step_with_tresnet_itself(tmp_path):
    flags, _ = miniature_run(tmp_path, "voc/thesis.yaml")
    flags = [flag for flag in flags if not flag.startswith("--data.backbone")]
    steps = ["--trainer.fast_dev_run=true", "--data.batch_size=2", "--data.num_workers=0"]
    inputs = []
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, x, _: (
            inputs.append(x[0].shape) if type(module).__name__ == "TResNet" else None
        )
    ):
        cli("fit", *flags, *steps, *QUIET, f"--trainer.default_root_dir={tmp_path}")
    assert (2, 3, 32, 32) in inputs


def test_a_test_table_alone_is_scored_with_the_models_labels(tmp_path):
    flags, table = run(tmp_path, "images/frozen.yaml", "--trainer.max_epochs=1")
    (test := table.with_name("test.csv")).write_text("file,labels\n000003,animal/dog\n")
    cli("test", *flags[:2], f"--data.test={test}", f"--trainer.default_root_dir={tmp_path}", *QUIET)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["test/samples"], metrics["test/map"]) == (1, 1)


@pytest.mark.parametrize("name", ["images/frozen.yaml", "images/fine_tune.yaml"])
def test_a_test_table_is_read_as_the_training_table_was(name, tmp_path):
    flags, table = miniature_run(tmp_path, name)
    rows = [line.split(",") for line in table.read_text().splitlines()[1:]]
    lines = [f"none.png,{file},person,{labels}" for file, labels in rows]
    table.write_text("\n".join(["file,scan,labels,checked", *lines]))
    options = ["--data.id=scan", "--data.labels=checked", "--data.hierarchy=none"]
    place = [f"--trainer.default_root_dir={tmp_path}", "--data.num_workers=0", *QUIET]
    cli("fit", *flags, *options, *place, "--trainer.max_epochs=1")
    metrics = []
    for given in options, []:
        cli("test", *flags[:2], f"--data.test={table}", *given, *place)
        metrics.append(json.loads((tmp_path / "metrics.json").read_text()))
    assert metrics[0] == metrics[1]


def test_a_model_of_trainval_is_not_scored_on_val(tmp_path, refusal):
    write_voc(tmp_path / "data", {"test": scenes(5, 200)})
    flags, _ = run(tmp_path, "voc/flat.yaml", "--trainer.max_epochs=1")
    cli("test", *flags)
    assert json.loads((tmp_path / "metrics.json").read_text())["test/samples"] == 5
    (tmp_path / "data/VOCdevkit/VOC2007/ImageSets/Main/test.txt").unlink()
    assert "has seen val's images" in refusal("test", *flags)


def test_an_encoder_that_does_not_fit_the_inputs(tmp_path, refusal):
    flags, _ = miniature_run(tmp_path, "voc/tresnet.yaml")
    flags += [f"--trainer.default_root_dir={tmp_path}"]
    assert "fine_tune" in refusal("fit", *flags, "--data.fine_tune=false")
