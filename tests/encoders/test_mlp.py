import pytest
import torch

from poset_sol.encoders import MLP


@pytest.mark.parametrize(("hidden", "width"), [([], 5), ([7, 3], 3)])
def test_rows_are_encoded_apart_at_the_stated_width(hidden, width):
    model, x = MLP(5, hidden).eval(), torch.randn(4, 5)
    assert model(x).shape == (4, model.out_features) == (4, width)
    torch.testing.assert_close(model(x)[:1], model(x[:1]))


def test_sequences_are_refused():
    with pytest.raises(ValueError, match=r"--data\.embeddings"):
        MLP(22)(torch.ones(2, 22, dtype=torch.int64))
