import pytest
import torch

from poset_sol.metrics import InconsistencyRate
from poset_sol.order import Poset

DIAMOND = Poset.from_edges([("r", "a"), ("r", "b"), ("a", "c"), ("b", "c"), ("r", "c")], "rabc")


def test_covers_are_counted_and_ties_are_consistent():
    metric = InconsistencyRate(DIAMOND)
    metric.update(torch.tensor([[0.5, 0.5, 0.5, 0.5], [0.1, 0.2, 0.1, 0.9]]))
    assert metric.compute() == 3 / 8
    assert not metric.state_dict()


def test_the_width_is_checked():
    with pytest.raises(ValueError, match=r"\[\.\.\., 4\], got \[1, 5\]"):
        InconsistencyRate(DIAMOND).update(torch.ones(1, 5))
