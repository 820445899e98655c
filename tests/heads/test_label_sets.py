import copy
import itertools
import math
import pickle
from functools import partial
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from benchmarks import label_sets
from poset_sol.heads.label_set import LabelSetHead
from poset_sol.heads.powerset import PowersetHead
from poset_sol.order import Poset

FLAT = Poset(range(5), [])
DAG = Poset.from_edges(map(tuple, ["ra", "rb", "ac", "bc", "ad"]), elements=list("cadrb"))
FOREST = Poset.from_edges(map(tuple, ["ra", "ac", "ad"]), elements=list("cadrb"))
EVERY = torch.tensor(list(itertools.product([False, True], repeat=5)))
SEEN = torch.tensor([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1]])
FAMILIES = {
    "full": {},
    "cap1": {"max_size": 1},
    "cap2": {"max_size": 2},
    "cap4": {"max_size": 4},
    "closure": {"sets": SEEN},
    "unseen label": {"sets": SEEN[1:]},
}
HEADS = {
    "pairs": LabelSetHead,
    "triples": partial(LabelSetHead, order=3),
    "convolved": partial(LabelSetHead, convolutions=2, channels=2),
    "thesis": PowersetHead,
}


def each(name, options):
    return pytest.mark.parametrize(name, options.values(), ids=options)


def shaken(make, poset, family):
    torch.manual_seed(0)
    head = make(3, poset, **family)
    head.set_frequencies(torch.tensor([0.1, 0.5, 0.25, 0.9, 0.2]))
    for parameter in head.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return head.double()


def plain(logits, poset):
    """The probability of each of EVERY when a label is drawn only once its parents are true."""
    result = torch.ones(len(logits), len(EVERY), dtype=logits.dtype)
    for place, labels in enumerate(EVERY):
        for label, true in enumerate(labels):
            p = logits[:, label].sigmoid()
            if not all(labels[lower] for lower, upper in poset.covers.T if upper == label):
                p = 0 * p
            result[:, place] *= p if true else 1 - p
    return result


def distribution(head, logits):
    weights = plain(logits, head.poset) * (not head.family.complete)
    for name, column in zip(head.family.poset.elements, head.set_logits(logits).T, strict=True):
        weights[:, sum(16 >> label for label in name)] += column.exp()
    return weights / weights.sum(1, keepdim=True)


@each("poset", {"flat": FLAT, "dag": DAG})
@each("family", FAMILIES)
@each("make", HEADS)
def test_every_answer_is_that_of_enumeration(make, family, poset):
    head, logits = shaken(make, poset, family), 2 * torch.randn(6, 5).double()
    p = distribution(head, logits).detach()
    possible = plain(logits, poset)[0] > 0
    assert torch.equal(p[0] > 0, possible)
    marginals = head.probabilities(logits)
    torch.testing.assert_close(marginals, p @ EVERY.double())
    assert (marginals[:, poset.edge_index[1]] <= marginals[:, poset.edge_index[0]]).all()

    sets = EVERY[possible].expand(6, -1, -1)
    rows = logits[:, None].expand(sets.shape)
    torch.testing.assert_close(head.log_prob(rows, sets).exp(), p[:, possible])
    for cells in [1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0]:
        known = torch.tensor(cells).bool()
        agree = ((EVERY[:, None] == sets[0]) | ~known).all(-1).double()
        torch.testing.assert_close(head.log_prob(rows, sets, known).exp(), p @ agree)

    for k in 1, 4, 40:
        best, chances = head.top_sets(logits, k)
        own = p.gather(1, (best * (16 >> torch.arange(5))).sum(-1))
        torch.testing.assert_close(chances, own * (chances > 0))
        if poset is FLAT or head.family.complete or k == 40:
            torch.testing.assert_close(chances, p.topk(min(k, 32)).values)


@each("family", {"cap1": {"max_size": 1}, "only the empty set": {"sets": SEEN[:0]}})
@each("poset", {"forest": FOREST, "dag": DAG})
def test_the_search_outside_the_family_follows_the_hierarchy(poset, family):
    head, logits = shaken(LabelSetHead, poset, family), 2 * torch.randn(200, 5).double()
    head.interactions.data[0] = -1  # The plain model has nearly all the weight.
    p = distribution(head, logits).detach()
    for k in 1, 2, 5, 12:
        best, chances = head.top_sets(logits, k)
        numbers = (best * (16 >> torch.arange(5))).sum(-1)
        assert ((chances > 0).sum(1) == (p > 0).sum(1).clamp(max=k)).all()
        own = torch.zeros_like(p).scatter_add(1, numbers, chances)  # A repeat would add up.
        torch.testing.assert_close(own, p * (own > 0))
        if poset is FOREST:
            torch.testing.assert_close(chances, p.topk(k).values)


@each("poset", {"flat": FLAT, "dag": DAG})
def test_a_new_head_is_the_plain_model(poset):
    head, logits = LabelSetHead(3, poset), torch.randn(4, 5)
    torch.testing.assert_close(distribution(head, logits), plain(logits, poset))
    if poset is FLAT:
        expected = F.binary_cross_entropy_with_logits(logits[:3], SEEN.float())
        torch.testing.assert_close(head.loss(logits[:3], SEEN), expected)


@each("family", FAMILIES)
def test_set_logits_are_centred_pair_interactions(family):
    head, logits = shaken(LabelSetHead, FLAT, family), torch.randn(2, 5).double()
    sets = torch.tensor([[i in name for i in range(5)] for name in head.family.poset]).double()
    centred = sets - head.prior.sigmoid()
    expected = logits @ sets.T - F.softplus(logits).sum(1, keepdim=True)
    for group, weight in zip(head.groups.tolist(), head.interactions, strict=True):
        expected = expected + 10 * weight * centred[:, [i for i in group if i < 5]].prod(1)
    torch.testing.assert_close(head.set_logits(logits), expected)


def test_the_most_probable_set_is_not_a_threshold_of_the_marginals():
    torch.manual_seed(0)
    target = torch.tensor([[1, 1, 0]] * 4 + [[0, 0, 1]] * 3 + [[0, 1, 1]] * 2 + [[1, 0, 1]] * 2)
    head, features = LabelSetHead(1, 3, order=3), torch.zeros(11, 1)
    optimizer = torch.optim.Adam(head.parameters(), 0.03)
    for _ in range(100):
        optimizer.zero_grad()
        head.loss(head(features), target).backward()
        optimizer.step()
    logits = head(features[0])
    assert (head.probabilities(logits) > 0.5).all()
    assert head.most_probable(logits).tolist() == [True, True, False]


@each("family", {name: FAMILIES[name] for name in ("full", "cap2", "closure")})
@each("make", {name: HEADS[name] for name in ("pairs", "convolved", "thesis")})
class TestAsAModule:
    def test_gradients_of_both_orders_reach_every_parameter(self, make, family):
        head, logits = shaken(make, FLAT, family), torch.randn(3, 5).double().requires_grad_()
        for known in None, torch.tensor([1, 1, 0, 1, 1]):
            loss = partial(head.loss, target=SEEN, known=known)
            assert torch.autograd.gradcheck(loss, logits, fast_mode=True)
            assert torch.autograd.gradgradcheck(loss, logits, fast_mode=True)
        head.loss(head(torch.randn(3, 3).double()), SEEN).backward()
        assert all(parameter.grad.isfinite().all() for parameter in head.parameters())

    def test_copies_precisions_and_odd_batches(self, make, family):
        head, x = shaken(make, FLAT, family).float(), torch.randn(3, 3).T

        def answers(head, x):
            logits = head(x)
            loss = head.loss(logits, SEEN[: len(x)])
            return head.probabilities(logits), loss, head.top_sets(logits, 2)[1]

        expected = answers(head, x.contiguous())
        torch.testing.assert_close(answers(pickle.loads(pickle.dumps(head)), x), expected)
        close = partial(torch.testing.assert_close, atol=0.03, rtol=0.03)
        close(answers(copy.deepcopy(head).half(), x.half()), expected)
        with torch.autocast("cpu"), torch.inference_mode():
            close(answers(head, x), expected)
        assert [list(a.shape) for a in answers(head, x[:0])] == [[0, 5], [], [0, 2]]
        assert all(a.isfinite().all() for a in answers(head, 1e4 * x))


@each("poset", {"flat": FLAT, "forest": FOREST})
def test_the_factored_sums_and_the_top_sets_export_for_any_batch(poset):
    class Everything(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = LabelSetHead(3, poset, max_size=2)

        def forward(self, x, target):
            head, logits = self.head, self.head(x)
            losses = head.loss(logits, target), head.loss(logits, target, target > 0)
            return *losses, head.probabilities(logits), *head.top_sets(logits, 3)

    model, inputs = Everything(), (torch.randn(3, 3), SEEN)
    batch = {0: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(model, inputs, dynamic_shapes=(batch, batch)).module()
    inputs = torch.randn(6, 3), SEEN.repeat(2, 1)
    torch.testing.assert_close(exported(*inputs), model(*inputs))


def test_weights_for_another_family_of_the_same_size_are_refused():
    saved = LabelSetHead(3, 3, sets=[[1, 1, 0]]).state_dict()
    with pytest.raises(ValueError, match="the label sets 2 with the checksum"):
        LabelSetHead(3, 3, sets=[[0, 1, 1]]).load_state_dict(saved)


@each("options", {"20": {"poset": 20}, "80": {"poset": 80, "max_size": 3}})
def test_large_families_start_as_independent_labels(options):
    head = LabelSetHead(1, **options)
    logits = torch.full((1, options["poset"]), -12.0)
    logits[0, [2, 11, 19]] = torch.tensor([1.0, 2.0, -1.0])
    torch.testing.assert_close(head.probabilities(logits), logits.sigmoid(), atol=1e-3, rtol=0)
    sets, chances = head.top_sets(logits, 2)
    assert sets[0, 0].nonzero().flatten().tolist() == [2, 11]
    assert math.isclose(chances[0, 0].item(), 0.7311 * 0.8808 * 0.7311, rel_tol=5e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"poset": 21}, "2,097,152 sets; the limit is 1,048,576"),
        ({"poset": 5000, "max_size": 2500}, "more than 1e24 sets"),
        ({"poset": 5, "max_size": 0}, "max_size must be positive"),
        ({"poset": 4, "sets": SEEN}, r"shape \[rows, 4\]"),
        ({"poset": 2, "sets": [[0, 3]]}, "zeros and ones"),
        ({"poset": 40, "sets": ~torch.eye(40).bool()}, "closure has .* sets or more"),
        ({"poset": 5, "order": 0}, "must be positive"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        LabelSetHead(1, **options)


def test_the_benchmarks_peer_is_the_same_model(capsys):
    label_sets.main(["--cases", "6", "7/2", "9/closure", "--seconds", "1e-6"])  # Raises if not.
    assert capsys.readouterr().out.count("x) |") == 6


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs" / "label-sets.md").read_text("utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["sets"].shape == (32, 3, 20)
