import numpy as np
import pytest
import torch
from scipy import sparse

from poset_sol.nn.neighbour_vote import NeighbourVote


def remembering(rows, target, unknown=None, neighbours=64):
    vote = NeighbourVote(rows.shape[1], target.shape[1], neighbours)
    cells = (None if each is None else sparse.csr_array(each) for each in (target, unknown))
    vote.remember(torch.tensor(rows), *cells)
    return vote


@pytest.mark.parametrize(("count", "neighbours"), [(40, 7), (5, 64)])
def test_the_vote_is_its_definition(count, neighbours):
    rng = np.random.default_rng(count)
    rows, queries, fallback = rng.normal(size=(count, 3)), rng.normal(size=(9, 3)), rng.random(6)
    target, unknown = rng.random((count, 6)) < 0.4, rng.random((count, 6)) < 0.2
    gates = np.array([2, 1, 0.1])

    def direction(row):
        lifted = np.append(row * gates, 2)
        return lifted / np.linalg.norm(lifted)

    expected = []
    for query in queries:
        distances = np.array([np.linalg.norm(direction(query) - direction(row)) for row in rows])
        weights = (1 - distances / np.sort(distances)[:neighbours][-1]).clip(0) ** 3
        expected.append(weights @ np.where(unknown, fallback, target) / weights.sum())
    vote = remembering(rows, target, unknown, neighbours)
    fallback = torch.tensor(fallback).expand(9, 6)
    actual = vote(torch.tensor(queries), fallback, lambda x: x * torch.tensor(gates))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_rows_that_tie_or_are_absent_leave_the_fallback():
    fallback = torch.full((2, 3), 0.25)
    tied = remembering(np.ones((10, 2)), np.eye(10, 3, dtype=bool), neighbours=4)
    for vote in tied, NeighbourVote(2, 3):
        torch.testing.assert_close(vote(torch.tensor([[1.0, 1], [0, 5]]), fallback), fallback)
        assert vote(torch.ones(0, 2), fallback[:0]).shape == (0, 3)


def test_reliability_is_high_only_if_other_rows_tell_a_rows_labels():
    rng = np.random.default_rng(0)
    rows, half = rng.normal(size=(600, 3)), torch.full((3,), 0.5)
    assert remembering(rows, rows > 0).reliability(half) > 0.95
    assert remembering(rows, rng.random((600, 3)) < 0.5).reliability(half) < 0.2


def test_a_new_vote_loads_another_with_its_rows():
    saved, fresh = remembering(np.eye(3), np.eye(3, 2, dtype=bool)), NeighbourVote(3, 2)
    fresh.load_state_dict(saved.state_dict())
    shares = fresh.half()(torch.eye(3).half(), torch.full((3, 2), 0.5))
    torch.testing.assert_close(shares, torch.eye(3, 2), atol=1e-4, rtol=0)
