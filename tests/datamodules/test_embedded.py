import random
import shutil

import numpy as np
import pytest

from poset_sol.datamodules import EmbeddedSequences, Inputs, ProteinDataModule, embedded
from poset_sol.encoders.language_model import LanguageModel
from tests import miniature
from tests.homology.families import protein, write_language_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "cache"))
    return write_language_model(tmp_path / "model")


@pytest.fixture
def computed(monkeypatch):
    """The sequences that reach a language model. One called STQP interrupts it."""
    seen, embed = [], LanguageModel.embed

    def spy(self, sequences, device="cpu"):
        if "STQP" in sequences:
            raise KeyboardInterrupt
        seen.extend(sequences)
        return embed(self, sequences, device)

    monkeypatch.setattr(LanguageModel, "embed", spy)
    return seen


def test_an_interrupted_job_resumes(folder, computed):
    rng = random.Random(0)
    sequences = [protein(rng, 20) for _ in range(150)]
    with pytest.raises(KeyboardInterrupt):
        EmbeddedSequences.load(str(folder)).prepare([*sequences, "STQP"])
    assert 0 < len(computed) < 150
    vectors = EmbeddedSequences.load(str(folder)).prepare([s.lower() for s in sequences])
    assert sorted(computed) == sorted(sequences)
    np.testing.assert_allclose(vectors, LanguageModel(folder).embed(sequences), atol=1e-5)


def test_the_cache_keeps_models_and_settings_apart(folder, tmp_path):
    sequence, other = protein(random.Random(0)), write_language_model(tmp_path / "other", seed=1)
    cases = [(folder, 50, False), (folder, 50, True), (folder, 200, False), (other, 50, False)]
    for place, window, truncate in cases:
        expected = LanguageModel(place, window).embed([sequence[: window if truncate else None]])
        found = EmbeddedSequences.load(str(place), window, truncate).prepare([sequence])
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_small_model_travels_and_a_large_one_is_checked(folder, monkeypatch):
    expected = LanguageModel(folder).embed(["MKV", "WWW"])
    small = EmbeddedSequences.load(str(folder)).to_dict()
    monkeypatch.setattr(embedded, "MAX_BUNDLED_BYTES", 0)
    large = EmbeddedSequences.load(str(folder)).to_dict()
    np.testing.assert_allclose(Inputs.from_dict(large).prepare(["MKV"]), expected[:1], atol=1e-6)
    write_language_model(folder, seed=1)
    with pytest.raises(ValueError, match="has changed"):
        Inputs.from_dict(large).prepare(["WWW"])
    shutil.rmtree(folder)
    np.testing.assert_allclose(Inputs.from_dict(small).prepare(["WWW"]), expected[1:], atol=1e-6)


def test_a_file_spares_the_model_only_if_it_is_the_models(folder, tmp_path, computed):
    made, file = miniature.proteins(), tmp_path / "e.npz"
    vectors = LanguageModel(folder).embed([sequence for sequence, _ in made.values()])
    root = miniature.write_cafa3(tmp_path / "data")

    def prepared(embeddings):
        np.savez(file, ids=list(made)[:80], embeddings=embeddings[:80])
        data = ProteinDataModule(root, embeddings=file, language_model=str(folder))
        return {i: v for s in data.sets.values() for i, v in zip(s.ids, s.prepare(), strict=True)}

    computed.clear()
    found = prepared(vectors.astype(np.float16))
    assert len(computed) == 10 + 4  # Those that the file lacks, and those that check it.
    np.testing.assert_allclose([found[name] for name in made], vectors, atol=2e-3)
    for wrong in (vectors[:, ::-1], vectors[:, :8]):
        with pytest.raises(ValueError, match="is not that of"):
            prepared(wrong)
