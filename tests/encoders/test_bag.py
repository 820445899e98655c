import pytest
import torch

from poset_sol.encoders.bag import BagScaling


def table(words, numbers):
    """Rows of very different lengths: their words, and the standardised table."""
    torch.manual_seed(0)
    present = (torch.rand(200, words) < torch.linspace(0.15, 0.7, 200)[:, None]).float()
    rows = torch.cat([present, torch.randn(200, numbers)], dim=1)
    return present, (rows - rows.mean(0)) / rows.std(0)


def test_words_get_one_length_and_numbers_stay():
    (present, rows), bag = table(120, 3), BagScaling(123)
    bag.fit(rows)
    expected = present / present.norm(dim=1, keepdim=True) * present.sum(1).mean().sqrt()
    torch.testing.assert_close(
        bag(rows), torch.cat([expected - expected.mean(0), rows[:, 120:]], 1)
    )
    assert bag(rows.amin(0)).isfinite().all()


@pytest.mark.parametrize(("words", "numbers"), [(99, 0), (120, 120)])
def test_other_tables_are_left_alone(words, numbers):
    rows, bag = table(words, numbers)[1], BagScaling(words + numbers)
    bag.fit(rows)
    assert torch.equal(bag(rows), rows)
