from itertools import permutations

import pytest
import torch

from poset_sol.metrics.recovery import recovery


def test_it_is_the_mean_over_all_ways_to_break_ties():
    torch.manual_seed(0)
    scores, target = torch.randint(-1, 2, (40, 5)).float(), torch.rand(40, 5) < 0.3
    target[:, 2] = True
    for row, true, *found in zip(scores.tolist(), target.tolist(), *recovery(scores, target)):  # noqa: B905
        orders = [sorted(order, key=lambda i: -row[i]) for order in permutations(range(5))]
        shares = [sum(true[i] for i in order[: sum(true)]) / sum(true) for order in orders]
        assert found == pytest.approx([shares.count(1) / 120, sum(shares) / 120])


def test_scores_within_the_tolerance_tie():
    scores, target = torch.tensor([[0.5, 0.49999, 0.1]]), torch.tensor([[False, True, False]])
    assert recovery(scores, target)[0] == 0
    assert recovery(scores, target, 1e-3)[0] == pytest.approx(0.5)
