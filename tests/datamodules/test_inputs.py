import numpy as np
import pytest

from poset_sol.datamodules import Inputs, Sequences, Vectors
from tests.miniature import write, write_embeddings


def test_every_residue_letter_has_a_token_in_either_case():
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ*"
    upper, lower = Sequences().collate([letters, letters.lower()]).tolist()
    assert upper == lower
    assert set(upper) == set(range(1, Sequences().in_features))


@pytest.mark.parametrize("text", ["", "AC1", "ACé"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="not a sequence of amino acids"):
        Sequences().collate([text])


def test_vectors_of_another_width_are_refused(tmp_path):
    with pytest.raises(ValueError, match="width 3, not 26"):
        list(Vectors(3).read(write_embeddings(tmp_path / "vectors.npz")))
    with pytest.raises(ValueError, match="width 3"):
        Vectors(3).collate([np.ones(4)])


def test_a_file_of_the_other_kind_is_told_what_the_model_reads(tmp_path):
    with pytest.raises(ValueError, match="holds embeddings, but this model reads sequences"):
        list(Sequences().read(write_embeddings(tmp_path / "vectors.npz")))
    with pytest.raises(ValueError, match=r"reads embeddings .* not sequences"):
        list(Vectors(26).read(write(tmp_path / "proteins.fasta.gz", ">P1\nMK\n")))


def test_a_file_can_name_only_a_kind_of_inputs():
    assert Inputs.from_dict(Vectors(3).to_dict()) == Vectors(3)
    with pytest.raises(ValueError, match="not a subclass of Inputs"):
        Inputs.from_dict({"class_path": "fractions.Fraction", "init_args": {}})
