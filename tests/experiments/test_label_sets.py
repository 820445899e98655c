import json

import pytest

from experiments import label_sets
from poset_sol.tasks.checkpoint import read_checkpoint


def test_the_heads_share_a_recipe_and_validation_needs_no_test_file(tmp_path):
    header = ["@relation toy", "@attribute x numeric", "@attribute a {0,1}", "@attribute b {0,1}"]
    rows = [f"{row % 2 + row / 100},{row % 2},{1 - row % 2}" for row in range(24)]
    (tmp_path / "toy-train.arff").write_text("\n".join([*header, "@data", *rows]) + "\n")
    (tmp_path / "toy.xml").write_text('<labels><label name="a"/><label name="b"/></labels>')
    given = [f"--root={tmp_path}", f"--output={tmp_path}", "--names=toy", "--seeds=1"]
    given += ["--validation_only", "--trainer.max_epochs=1"]
    label_sets.main(given)

    folders = [tmp_path / "val" / "toy" / head / "seed1" for head in label_sets.HEADS]
    models = [read_checkpoint(f / "best.ckpt")["poset_sol"]["model"]["init_args"] for f in folders]
    assert len({model["head"]["class_path"] for model in models}) == 3
    assert len({str([model[key] for key in ("encoder", "lr")]) for model in models}) == 1
    flat = json.loads((folders[0] / "thresholded.json").read_text())
    ours = json.loads((folders[1] / "metrics.json").read_text())["test/subset_accuracy"]
    gain = 100 * (ours - flat)
    assert f"less flat | {gain:+.1f} |" in (tmp_path / "val" / "tables.md").read_text()
    with pytest.raises(SystemExit, match="other settings"):
        label_sets.main([*given, "--model.lr=1"])
