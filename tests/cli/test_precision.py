import json

import pytest

from tests import own_classes
from tests.miniature import QUIET, cli

# On a CPU, Lightning would turn --trainer.precision=16-mixed into bf16.
FP16 = ["=MixedPrecision", ".precision=16-mixed", ".device=cpu"]


def test_mixed_precision_trains_to_the_float32_scores(tmp_path):
    flags = [*own_classes.miniature_run(tmp_path)[0], *QUIET, "--trainer.accelerator=cpu"]
    flags += ["--model.head=LatticeHead", "--data.held_out=300", "--trainer.max_epochs=8"]
    flags += ["--trainer.default_root_dir", tmp_path, "--model.schedule=cosine"]

    def scores(*precision):
        cli("fit", *flags, *precision)
        cli("test", *flags, *precision)
        return json.loads((tmp_path / "metrics.json").read_text())

    exact = scores()
    assert exact["test/auprc"] > 0.95
    fp16, clipped = [f"--trainer.plugins{end}" for end in FP16], "--trainer.gradient_clip_val=1"
    for half in ["--trainer.precision=bf16-mixed", clipped], [*fp16, clipped], fp16:
        found = scores(*half)
        assert found["test/loss"] != exact["test/loss"]
        assert found["test/auprc"] == pytest.approx(exact["test/auprc"], abs=0.005)
        assert found["test/inconsistency"] == 0
