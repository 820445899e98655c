from pathlib import Path

import pytest
from transformers import AutoConfig

from examples import plain_torch, text_taxonomy

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_plain_loop_learns():
    assert plain_torch.main() > 0.97 > 0.8 > plain_torch.main(steps=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_either_lightning_trains_a_head(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, example = (EXAMPLES / "own_lightning.py").read_text(), {"__name__": "example"}
    exec(source.replace("lightning.pytorch", package), example)
    assert example["pl"].__name__ == package
    assert example["main"]() > 0.95


def test_a_text_encoder_sorts_new_tickets():
    try:
        AutoConfig.from_pretrained(text_taxonomy.MODEL)
    except OSError:
        pytest.skip("the model hub cannot be reached")
    chosen = [{label for label in row if row[label] > 0.5} for row in text_taxonomy.main()]
    assert chosen == [{"billing", "refund"}, {"technical", "login"}]
