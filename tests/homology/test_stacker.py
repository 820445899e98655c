import pytest
import torch

from poset_sol.homology import stacker
from poset_sol.homology.evidence import Cells
from poset_sol.homology.stacker import MEMBERS, Stacker

PROTEINS, LABELS = 40, 4
ROWS = torch.arange(PROTEINS).repeat_interleave(LABELS)
FOLDS = torch.arange(PROTEINS) % MEMBERS


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(stacker, "_STEPS", 100)


def problem(seed):
    """The third feature says which of the first two is to be believed; the last is constant."""
    random = torch.Generator().manual_seed(seed)
    features = torch.randint(2, (len(ROWS), 4), generator=random).float()
    features[:, 3] = 7
    true = torch.where(features[:, 2] > 0, features[:, 0], features[:, 1]) > 0
    return Cells(ROWS, torch.arange(len(ROWS)) % LABELS, features), true


def fit(cells, true):
    return Stacker.fit(cells, true, torch.full([PROTEINS], 2), FOLDS)


def test_it_learns_what_no_fixed_weight_can_even_in_inference_mode():
    state = torch.get_rng_state()
    with torch.inference_mode():
        fitted = fit(*problem(0))
    cells, true = problem(1)
    assert torch.equal(fitted.scores(cells) > 0.5, true)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_proteins_labels_do_not_reach_its_own_scores():
    cells, true = problem(0)
    own = FOLDS[ROWS] == 1
    before, after = (fit(cells, labels).scores(cells, FOLDS) for labels in (true, true ^ own))
    assert torch.equal(before[own], after[own])
    assert (before - after)[~own].abs().max() > 0.1


def test_the_order_in_which_processes_deliver_proteins_does_not_matter():
    cells, true = problem(0)
    order = torch.arange(len(ROWS)).view(PROTEINS, LABELS).flip(0).flatten()
    shuffled = fit(Cells(*(tensor[order] for tensor in cells)), true[order])
    assert torch.equal(shuffled.scores(cells), fit(cells, true).scores(cells))
