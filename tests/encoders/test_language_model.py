import random
import sys

import numpy as np
import pytest
import torch

from poset_sol.encoders.language_model import LanguageModel, find_model, model_digest
from tests.homology.families import protein, write_language_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_language_model(tmp_path_factory.mktemp("model"))


def tokens_by_transformers(folder):
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    return lambda text: model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach()


def test_a_batch_gives_what_transformers_gives_each_alone(folder):
    rng, plain = random.Random(0), tokens_by_transformers(folder)
    sequences = ["UOBZX", *(protein(rng, length) for length in (1, 300, 40, 41, 700, 7))]
    expected = torch.stack([plain(sequence).mean(0) for sequence in sequences])
    with torch.autocast("cpu"):
        np.testing.assert_allclose(LanguageModel(folder).embed(sequences), expected, atol=1e-5)


def test_a_long_protein_is_the_mean_over_its_pieces(folder):
    sequence, model = protein(random.Random(0), 100), LanguageModel(folder, window=40)
    pieces = map(tokens_by_transformers(folder), (sequence[:34], sequence[34:67], sequence[67:]))
    np.testing.assert_allclose(model.embed([sequence])[0], torch.cat([*pieces]).mean(0), atol=1e-5)
    np.testing.assert_array_equal(model.embed(["MJK"]), model.embed(["MXK"]))
    assert model.embed([]).shape == (0, 16)


def test_a_window_must_fit_learned_positions(tmp_path):
    write_language_model(tmp_path, position_embedding_type="absolute")
    assert np.isfinite(LanguageModel(tmp_path, 62).embed(["A" * 124])).all()
    with pytest.raises(ValueError, match="at most 62 residues, not 63"):
        LanguageModel(tmp_path, 63)


def test_the_digest_follows_the_weights_and_not_the_place(folder, tmp_path):
    assert model_digest(write_language_model(tmp_path / "same")) == model_digest(folder)
    assert model_digest(write_language_model(tmp_path / "other", seed=1)) != model_digest(folder)


def test_unusable_folders_are_named(tmp_path):
    config = write_language_model(tmp_path / "m") / "config.json"
    with pytest.raises(FileNotFoundError, match=r"needs a config\.json"):
        find_model(str(tmp_path))
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        find_model(str(tmp_path / "absent"))  # No hub name looks like this, so none is asked for.
    config.write_text(config.read_text().replace('norm_before": null', 'norm_before": true'))
    with pytest.raises(ValueError, match=r"weights lack embeddings\.layer_norm"):
        LanguageModel(config.parent)
    (config.parent / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(ValueError, match="not a usable language model"):
        LanguageModel(config.parent)


def test_without_transformers_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ValueError, match=r"extra \[plm\]"):
        find_model(str(tmp_path))
