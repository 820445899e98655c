import copy
import pickle
from itertools import combinations

import pytest
import torch

from poset_sol import permutations, powerset
from poset_sol.encoders.votes import ConsensusNetwork, MeetJoinLayer, MixtureNetwork
from poset_sol.nn.subset_conv import SubsetConv
from tests.elections import distances, rankings, renumbering

NETWORKS = [ConsensusNetwork, lambda poset: MixtureNetwork(poset, 2, width=3, rounds=1)]


def scrambled(module):
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    return module


@pytest.mark.parametrize(("items", "size"), [(2, 3), (3, 3), (4, 2), (5, 3), (6, 3), (5, 4)])
def test_it_is_the_mean_of_both_convolutions_over_all_subsets_and_numberings(items, size):
    layer = scrambled(SubsetConv(permutations(items), 2, size)).double()
    size, x = min(size, items), torch.randn(3, len(rankings(items)), 2, dtype=torch.float64)
    small, terms = rankings(size), []
    for subset in combinations(range(items), size):
        kept = [[subset.index(i) for i in ranking if i in subset] for ranking in rankings(items)]
        images = torch.tensor([small.index(tuple(ranking)) for ranking in kept])
        for numbering in small:
            index = torch.tensor(renumbering(size, numbering))[images]
            pooled = x.new_zeros(3, len(small), 2).index_add(1, index, x)
            terms.append((layer.meet(pooled) + layer.join(pooled))[:, index] / 2)
    torch.testing.assert_close(layer(x), torch.stack(terms).mean(0))


def test_it_can_express_the_kendall_distance_and_the_single_layer_cannot():
    def residual(layer):
        names, shapes = zip(*((n, p.shape) for n, p in layer.named_parameters()), strict=True)
        eye = torch.eye(24, dtype=torch.float64)[..., None]

        def matrix(*values):
            return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), eye)

        parts = torch.autograd.functional.jacobian(matrix, tuple(map(eye.new_zeros, shapes)))
        basis = torch.cat([part.reshape(576, -1) for part in parts], 1)
        wanted = torch.tensor(6.0 - distances(4)).flatten()
        return (basis @ basis.pinverse(1e-10) @ wanted - wanted).abs().max()

    assert residual(SubsetConv(permutations(4), 1).double()) < 1e-8
    assert residual(MeetJoinLayer(permutations(4)).double()) > 1


@pytest.mark.parametrize("network", NETWORKS)
def test_renumbering_the_items_renumbers_the_logits(network):
    model, counts = scrambled(network(permutations(5))).double(), torch.rand(2, 120, 1).double()
    for numbering in (1, 0, 2, 3, 4), (1, 2, 3, 4, 0):  # These two generate all.
        moved = renumbering(5, numbering)
        assert model(counts).std(1).min() > 1e-4
        torch.testing.assert_close(model(counts[:, moved]), model(counts)[:, moved])


def test_with_every_ranking_shortlisted_the_answer_is_the_posterior_of_a_mixture():
    model, counts = MixtureNetwork(permutations(3), 2), torch.tensor([9.0, 3, 1, 4, 0, 6])
    judge = model.decide.judge[-1]
    with torch.no_grad():  # A dispersion of 1/e, full trust and no doubt.
        judge.weight.zero_()
        judge.bias.copy_(torch.tensor([0, 50, -50]))
    pairs = torch.tensor(list(combinations(range(6), 2)))
    densities = (-torch.tensor(distances(3))[pairs].float()).exp().sum(1)
    posterior = (densities.log() @ counts).softmax(0)
    expected = torch.stack([posterior[(pairs == i).any(1)].sum() / 2 for i in range(6)])
    torch.testing.assert_close(model(counts[:, None])[:, 1].exp(), expected)


def test_more_voters_sharpen_the_consensus_and_never_reorder_it():
    model, counts = scrambled(ConsensusNetwork(permutations(4))), torch.rand(24, 1)
    few, many = model(counts), model(counts * 1e9)
    assert torch.equal(few.argsort(0), many.argsort(0))
    assert many.std() > 1e4 * few.std()


@pytest.mark.parametrize("network", [*NETWORKS, lambda poset: SubsetConv(poset, 1), MeetJoinLayer])
def test_it_survives_what_other_projects_do(network):
    model, x = scrambled(network(permutations(5))), torch.rand(4, 120, 2)[..., :1]
    expected = model(x)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert torch.equal(twin(x), expected)
    assert model(x[:0]).shape == (0, *expected.shape[1:])
    torch.testing.assert_close(model(x.view(2, 2, 120, 1)).flatten(0, 1), expected)
    gradients = torch.autograd.grad(expected.square().sum(), model.parameters(), create_graph=True)
    sum(gradient.square().sum() for gradient in gradients).backward()
    expected = expected[..., 0]  # Rounding may change which rankings reach a shortlist.
    loose = {"atol": 0.05 * expected.abs().max().item(), "rtol": 0, "check_dtype": False}
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(model(x)[..., 0], expected, **loose)
    torch.testing.assert_close(model.half()(x.half())[..., 0], expected, **loose)


@pytest.mark.parametrize("network", NETWORKS)
def test_it_compiles_whole_and_exports(network):
    model, x = scrambled(network(permutations(4))), torch.rand(4, 24, 1)
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(model, fullgraph=True, backend="eager")(x), model(x))
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.testing.assert_close(exported.module()(x[:3]), model(x[:3]))


def test_other_posets_shapes_and_weights_are_refused():
    with pytest.raises(ValueError, match="permutations"):
        SubsetConv(powerset(3), 1)
    with pytest.raises(ValueError, match="24, 1"):
        SubsetConv(permutations(4), 1)(torch.ones(6, 1))
    with pytest.raises(ValueError, match="another poset"):
        SubsetConv(permutations(4), 1).load_state_dict(SubsetConv(permutations(5), 1).state_dict())
