import pytest

from poset_sol import load_model
from poset_sol.heads import FlatHead
from tests import own_classes
from tests.miniature import QUIET, cli, read_scores, write


class ConditionalHead(FlatHead):
    def __init__(self, in_features, poset, consistency: str = "conditional"):
        super().__init__(in_features, poset, consistency)


def fitted_head(run, folder, *flags):
    given = ["--config", run.config, "--trainer.default_root_dir", folder, "--trainer.max_steps=1"]
    cli("fit", *given, *flags)
    return load_model(folder / "best.ckpt").head


@pytest.mark.parametrize(
    ("flags", "expected"), [([], "conditional"), (["--model.head.consistency=max"], "max")]
)
def test_a_head_keeps_its_own_defaults_unless_told_otherwise(run, tmp_path, flags, expected):
    text = f"model: {{init_args: {{head: {{class_path: {__name__}.ConditionalHead}}}}}}"
    overlay = write(tmp_path / "head.yaml", text)
    assert fitted_head(run, tmp_path, "--config", overlay, *flags).consistency == expected
    assert f"consistency: {expected}" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize("flags", [["--model.head.hops", "null"], ["--model.head.hops=null"]])
def test_a_flag_sets_an_option_of_the_head_to_null(run, tmp_path, flags):
    [layer] = fitted_head(run, tmp_path, "--model.head.hops=1", *flags).layers
    assert (layer.hops, layer.out_channels) == (None, 3)


def test_a_users_own_encoder_and_data_module_plug_in(tmp_path):
    flags, samples = own_classes.miniature_run(tmp_path)
    flags += ["--trainer.default_root_dir", tmp_path, "--data.held_out=40", *QUIET]
    cli("fit", *flags, "--trainer.max_epochs=10", "--model.encoder.width=6")
    cli("predict", *flags, "--input", samples, "--output", tmp_path / "p.tsv", "--min_score=0")
    scores = read_scores(tmp_path / "p.tsv")
    assert scores["low", "positive"] < 0.5 < scores["high", "large"]
    assert load_model(tmp_path / "best.ckpt").encoder.out_features == 6
