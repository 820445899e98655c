import subprocess
import sys
from functools import partial

import pytest
import torch
from torch.nn import functional as F

from poset_sol.heads import (
    ConvolutionalHead,
    FlatHead,
    FrequencyHead,
    LatticeHead,
    ResidualLatticeHead,
    TailGNNHead,
)
from poset_sol.order import Poset

POSET = Poset.from_edges(map(tuple, ["ra", "rb", "ac", "bc", "ad"]), elements=list("cadrb"))
FREQUENCIES = torch.tensor([0.1, 0.5, 0.25, 1.0, 0.2])
TARGET = torch.tensor([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1]]).float()
HEADS = [
    FlatHead,
    partial(FlatHead, consistency="conditional", class_weighting=0.5),
    LatticeHead,
    partial(LatticeHead, operation="join", domain="lattice", depth=2, width=9),
    partial(LatticeHead, operation="both", hops=1, consistency="conditional"),
    ResidualLatticeHead,
    TailGNNHead,
    partial(TailGNNHead, aggregation="attention", depth=2),
]


@pytest.mark.parametrize("make", HEADS)
def test_no_child_scores_above_a_parent(make):
    torch.manual_seed(0)
    head = make(4, POSET)
    probabilities = head.probabilities(head(10 * torch.randn(200, 4)))
    lower, upper = POSET.edge_index
    assert (probabilities[:, upper] <= probabilities[:, lower]).all()


@pytest.mark.parametrize("make", HEADS)
def test_a_plain_loop_fits_the_labels_with_every_parameter(make):
    torch.manual_seed(0)
    head, features = make(3, POSET), torch.eye(3)
    optimizer = torch.optim.Adam(head.parameters(), 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        head.loss(head(features), TARGET).backward()
        optimizer.step()
    assert all(parameter.grad is not None for parameter in head.parameters())
    assert torch.equal(head.probabilities(head(features)).round(), TARGET)


def test_unknown_cells_are_neither_positive_nor_negative():
    head, logits = FlatHead(1, POSET, "none"), torch.randn(3, 5, requires_grad=True)
    known = torch.tensor([[True], [False], [True]]).expand(3, 5)
    loss = head.loss(logits, TARGET, known)
    torch.testing.assert_close(loss, F.binary_cross_entropy_with_logits(logits[::2], TARGET[::2]))
    assert not torch.autograd.grad(loss, logits)[0][1].any()


def test_class_weights_balance_the_rare_labels():
    head, logits = FlatHead(1, POSET, "none", class_weighting=1), torch.randn(3, 5)
    head.set_frequencies(FREQUENCIES)
    weights = torch.tensor([9.0, 1, 3, 1, 4])
    expected = F.binary_cross_entropy_with_logits(logits, TARGET, pos_weight=weights)
    torch.testing.assert_close(head.loss(logits, TARGET), expected)


def test_the_baseline_gives_the_frequencies():
    head = FrequencyHead(4, POSET)
    head.set_frequencies(FREQUENCIES)
    assert not list(head.parameters())
    torch.testing.assert_close(head.probabilities(head(torch.randn(2, 4)))[1], FREQUENCIES)


def test_the_conditional_prior_gives_a_trees_frequencies():
    head = FlatHead(1, Poset.from_edges(map(tuple, ["ra", "ab"])), "conditional")
    head.set_frequencies(torch.tensor([0.8, 0.4, 0.1]))
    torch.testing.assert_close(head.probabilities(head.prior), torch.tensor([0.8, 0.4, 0.1]))


def test_any_layer_fits_in_and_the_skip_path_survives_a_dead_one():
    class Dead(torch.nn.Linear):
        def forward(self, x):
            return 0 * super().forward(x)

    head, features = ConvolutionalHead(4, POSET, Dead, channels=3, width=3), torch.randn(2, 4)
    expected = head.readout(head.project(features).view(2, 5, 3))[..., 0]
    torch.testing.assert_close(head(features), expected)


@pytest.mark.parametrize("depth", [1, 3])
def test_the_head_is_its_formula(depth):
    head, features = ConvolutionalHead(4, POSET, torch.nn.Linear, depth=depth), torch.randn(2, 3, 4)
    x = head.project(features).view(2, 3, 5, 9)
    for layer, skip in zip(head.layers, head.skips, strict=True):
        x = skip(x) + layer(x).relu()
    torch.testing.assert_close(head(features), head.readout(x)[..., 0])


@pytest.mark.parametrize(("operation", "reached"), [("meet", "acd"), ("join", "ar")])
def test_the_residual_head_starts_flat_and_then_follows_the_order(operation, reached):
    torch.manual_seed(0)
    head, flat = ResidualLatticeHead(5, POSET, operation, width=16), FlatHead(5, POSET)
    head.linear.weight.data = torch.eye(5)
    flat.linear, features = head.linear, torch.randn(5)
    assert torch.equal(head(features), flat(features))
    head.readout.data.normal_()
    head.conv.weight.data.normal_()
    moved = (head(features + torch.eye(5)[POSET.index("a")]) - head(features)).abs() > 1e-4
    assert {POSET.elements[i] for i in moved.nonzero()[:, 0].tolist()} == set(reached)


def test_importing_heads_and_encoders_loads_neither_lightning_nor_pyg():
    code = "import sys, poset_sol.heads, poset_sol.encoders; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pytorch_lightning", "lightning", "torch_geometric", "torchmetrics"} & set(loaded)
