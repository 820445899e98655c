import numpy as np
import pytest

from poset_sol.order import Poset
from poset_sol.plot.layout import layered_layout


@pytest.mark.parametrize("seed", range(4))
def test_boxes_keep_apart_and_no_line_passes_behind_one(seed):
    edges = np.argwhere(np.triu(np.random.default_rng(seed).random((20, 20)) < 0.15, 1))
    poset = Poset(range(20), edges.T)
    centres, routes = layered_layout(poset)
    assert centres[:, 1].tolist() == poset.ranks.tolist()
    for x, y in centres:
        assert (np.abs(centres[centres[:, 1] == y, 0] - x) < 0.999).sum() == 1
    for cover, route in zip(poset.covers.T, routes, strict=True):
        assert np.array_equal(route[[0, -1]], centres[cover])
        for x, y in route[1:-1]:
            assert (np.abs(centres[centres[:, 1] == y, 0] - x) > 0.5).all()


def test_a_tree_has_no_crossing():
    centres, _ = layered_layout(Poset.from_edges([((i - 1) // 2, i) for i in range(1, 15)]))
    leaves = 7 + centres[7:, 0].argsort()
    assert (np.diff(centres[(leaves - 1) // 2, 0]) >= 0).all()
