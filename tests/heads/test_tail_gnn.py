import copy

import pytest
import torch

import poset_sol as ps
from poset_sol.heads import TailGNNHead

POSET = ps.powerset(3)
AGGREGATIONS = ["sum", "mean", "max", "attention"]


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_a_samples_scores_do_not_depend_on_its_batch(aggregation):
    head, features = TailGNNHead(4, POSET, aggregation, depth=2), torch.randn(2, 3, 4)
    torch.testing.assert_close(head(features)[1, 2], head(features[1, 2]))
    assert head(features[0, :0]).shape == (0, 8)


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_it_trains_under_autocast_and_can_be_copied(aggregation):
    torch.manual_seed(0)
    head, features = TailGNNHead(4, POSET, aggregation), torch.randn(3, 4)
    with torch.autocast("cpu", torch.bfloat16):
        logits = head(features)
    logits.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
    torch.testing.assert_close(logits.float(), copy.deepcopy(head)(features), atol=0.05, rtol=0.05)


def test_the_saved_eigenvectors_replace_those_of_this_machine():
    there, here, features = TailGNNHead(4, POSET), TailGNNHead(4, POSET), torch.randn(3, 4)
    before = there(features)
    there.layers[0].features.neg_()
    here.load_state_dict(there.state_dict())
    assert torch.equal(here(features), there(features))
    assert not torch.allclose(here(features), before)


def test_only_the_first_layer_takes_eigenvectors():
    head = TailGNNHead(4, POSET, eigenvectors=3, depth=2)
    assert [layer.linear.in_features for layer in head.layers] == [9 + 3, 16]


@pytest.mark.parametrize("poset", [ps.chain(1), ps.Poset.from_edges([], "abc")])
@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_an_order_may_have_no_edges(poset, aggregation):
    assert TailGNNHead(4, poset, aggregation)(torch.ones(2, 4)).isfinite().all()


@pytest.mark.parametrize("options", [{"aggregation": "gat"}, {"eigenvectors": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TailGNNHead(4, POSET, **options)
