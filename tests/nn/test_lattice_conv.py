import copy
import dataclasses
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import poset_sol as ps
from poset_sol.nn import JoinConv, MeetConv
from tests import oracles

WEIGHTS = ["full", "depthwise", "low_rank", "by_rank"]
filters = st.sampled_from([{}, {"domain": "lattice"}, {"hops": 1}, {"hops": 2}])
TREE = ps.Poset.from_edges([(i // 3, i + 1) for i in range(39)])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randomised(conv):
    for parameter in conv.parameters():
        torch.nn.init.normal_(parameter)
    return conv


def output_and_gradients(function, conv, x):
    x = x.detach().to(conv.weight).requires_grad_()
    y = function(conv, x)
    grad = torch.randn(y.shape, generator=torch.Generator().manual_seed(1))
    return y, *torch.autograd.grad(y, [x, *conv.parameters()], grad.to(y))


def assert_same_with_gradients(conv, x, definition, tolerance=1e-9):
    """``definition(conv, x)`` is computed in float64 and leaves the bias out."""

    def with_bias(conv, x):
        return definition(conv, x) + (0 if conv.bias is None else conv.bias)

    actual = output_and_gradients(type(conv).__call__, conv, x)
    expected = output_and_gradients(with_bias, copy.deepcopy(conv).double(), x)
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape
        assert (a - b).norm() <= tolerance * (1 + b.norm())


def spectral_definition(leq):
    zeta = torch.tensor(leq.T, dtype=torch.float64)
    moebius = zeta.inverse().round()
    return lambda conv, x: (
        zeta @ torch.einsum("bni,nio->bno", moebius @ x, conv.frequency_response())
    )


@pytest.mark.parametrize("weights", WEIGHTS)
@given(order=oracles.semilattices, options=filters, join=st.booleans())
def test_on_a_semilattice_it_is_the_sum_of_shifts(weights, order, options, join):
    size, edges = order
    poset = ps.Poset.from_edges([edge[::-1] for edge in edges] if join else edges, range(size))
    layer, outputs = JoinConv if join else MeetConv, 3 if weights == "depthwise" else 2
    conv = randomised(layer(poset, 3, outputs, weights=weights, **options)).double()
    leq = oracles.leq_matrix(size, edges)
    x = torch.randn(2, size, 3, dtype=torch.float64)
    assert_same_with_gradients(
        conv, x, lambda conv, x: oracles.meet_convolution(leq, conv.filter(), x)
    )


@pytest.mark.parametrize("backend", ["numba", "torch", "dense"])
@given(order=oracles.orders, options=filters, weights=st.sampled_from(WEIGHTS), join=st.booleans())
def test_on_any_poset_it_is_the_spectral_product(backend, order, options, weights, join):
    size, edges = order
    poset, leq = ps.Poset.from_edges(edges, range(size)), oracles.leq_matrix(size, edges)
    layer, leq = (JoinConv, leq.T) if join else (MeetConv, leq)
    conv = randomised(layer(poset, 2, 2, weights=weights, backend=backend, **options)).double()
    x = torch.randn(3, size, 2, dtype=torch.float64)
    assert_same_with_gradients(conv, x, spectral_definition(leq))
    response = torch.einsum("pq,qio->pio", torch.tensor(leq).double(), conv.filter())
    torch.testing.assert_close(conv.frequency_response(), response)
    if "hops" in options:
        assert not conv.filter()[~oracles.hop_support(leq, options["hops"])].any()


@pytest.mark.parametrize("poset", [ps.powerset(7), ps.permutations(5)], ids=repr)
@pytest.mark.parametrize(
    ("dtype", "error", "tolerance"),
    [(torch.float32, 0, 1e-4), (torch.float32, 1, 2e-6), (torch.float64, 0, 1e-9)],
    ids=["float32", "float32 run in float64", "float64"],
)
@pytest.mark.parametrize("weights", ["full", "depthwise", "by_rank"])
@pytest.mark.parametrize("batch", [1, 2, 7, 37])
def test_awkward_shapes(poset, dtype, error, tolerance, weights, batch):
    leq = oracles.leq_matrix(len(poset), poset.covers.T)
    for inputs, outputs in (1, 1), (1, 5), (2, 4), (3, 1), (9, 16), (16, 16), (17, 33), (32, 8):
        inputs = outputs if weights == "depthwise" else inputs
        conv = MeetConv(poset, inputs, outputs, weights=weights, bias=batch != 2)
        conv = randomised(conv).to(dtype)
        x = torch.randn(batch, len(poset), inputs, dtype=dtype)
        conv.program = dataclasses.replace(conv.program, error=error)
        assert_same_with_gradients(conv, x, spectral_definition(leq), tolerance)


@pytest.mark.parametrize("channels", [1, 3, 16])
def test_a_batch_taken_in_chunks(channels, monkeypatch):
    monkeypatch.setattr("poset_sol.transform.cpu._CHUNK_BYTES", 1)
    conv = randomised(MeetConv(TREE, channels, channels)).double()
    definition = spectral_definition(oracles.leq_matrix(len(TREE), TREE.covers.T))
    assert_same_with_gradients(conv, torch.randn(131, len(TREE), channels).double(), definition)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("channels", [1, 3])
def test_only_some_gradients(backend, channels):
    conv = randomised(MeetConv(TREE, channels, channels, backend=backend))
    x = torch.randn(5, len(TREE), channels, requires_grad=True)
    both = torch.autograd.grad(conv(x).square().sum(), [x, conv.weight])
    (only_weight,) = torch.autograd.grad(conv(x.detach()).square().sum(), conv.weight)
    (only_input,) = torch.autograd.grad(conv.requires_grad_(False)(x).square().sum(), x)
    torch.testing.assert_close((only_input, only_weight), both)


@pytest.mark.parametrize("options", [{"weights": w} for w in WEIGHTS] + [{"hops": 1}])
def test_second_order_gradients(options):
    conv = randomised(JoinConv(ps.permutations(3), 2, 2, **options)).double()
    names, values = zip(*conv.named_parameters(), strict=True)

    def call(x, *values):
        return torch.func.functional_call(conv, dict(zip(names, values, strict=True)), x)

    x = torch.randn(2, 6, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(call, (x, *values), fast_mode=True)


@pytest.mark.parametrize(
    "options", [{}, {"domain": "lattice"}, {"hops": 1}, {"weights": "by_rank"}]
)
def test_it_starts_as_a_channel_map_and_a_small_step_stays_small(options):
    conv, x = MeetConv(ps.powerset(15), 2, 2, **options), torch.randn(4, 2**15, 2)
    with torch.no_grad():
        before = conv(x)
        assert (before - x @ conv.base).norm() < 1e-4 * before.norm()
        for signs in torch.randn_like(conv.weight).sign(), 1:
            conv.weight.copy_(1e-3 * signs * torch.ones_like(conv.weight))
            assert (conv(x) - before).std() < 5e-3


@pytest.mark.parametrize("channels", [1, 8, 16, 32, 33])
@pytest.mark.parametrize("error", [0, 1])
def test_results_too_large_for_the_cache(channels, error):
    poset = ps.permutations(6)
    conv = randomised(MeetConv(poset, channels, channels))
    conv.program = dataclasses.replace(conv.program, error=error)
    x = torch.randn(2000 // channels, len(poset), channels)
    leq = poset.close_down(np.eye(720)).toarray().T
    assert_same_with_gradients(conv, x, spectral_definition(leq), 1e-4)


def test_a_mask_holds_through_training():
    mask = torch.rand(len(TREE)) < 0.5
    conv = MeetConv(TREE, 2, 2, mask=mask)
    optimiser, start = torch.optim.AdamW(conv.parameters(), 0.1), conv.filter().detach()
    x = torch.randn(64, len(TREE), 2)
    assert 0.1 < conv(x).std() < 3
    conv(x).square().mean().backward()
    optimiser.step()
    assert torch.equal((conv.filter() != start).flatten(1).any(1), mask)
    assert not conv.filter()[~mask].any()


def test_shared_forms_count_their_weights():
    def count(poset, **options):
        return sum(p.numel() for p in MeetConv(poset, 8, 8, bias=False, **options).parameters())

    assert count(ps.powerset(6)) == 65 * 64
    assert count(ps.powerset(6), weights="depthwise") == 65 * 8
    assert count(ps.powerset(6), weights="low_rank", components=2) == 64 * 2 + 2 * 16 + 64
    assert count(ps.powerset(6), weights="by_rank") == 8 * 64
    assert count(ps.chain(100), weights="by_rank") == count(ps.chain(9000), weights="by_rank")
    response = randomised(MeetConv(ps.powerset(3), 1, 1, weights="by_rank")).frequency_response()
    assert response[1] == response[2] == response[4] != response[3]


def test_layers_on_one_poset_share_its_program():
    poset = ps.permutations(4)
    layers = MeetConv(poset, 1, 1), JoinConv(poset, 2, 2), MeetConv(poset.dual(), 1, 1)
    assert len({id(layer.program.steps) for layer in [*layers, *copy.deepcopy(layers)]}) == 1


@pytest.mark.parametrize("layer", [MeetConv, JoinConv])
@pytest.mark.parametrize("poset", [ps.powerset(13), ps.powerset(20), ps.chain(10**5)], ids=repr)
def test_float32_signals_stay_accurate_however_much_the_order_amplifies(layer, poset):
    conv, x = layer(poset, 1, 1), torch.rand(1, len(poset), 1, requires_grad=True)
    y = conv(x)
    y.backward(x.detach())
    assert y.dtype == x.grad.dtype == torch.float32
    for result in y, x.grad:
        assert (result - x * conv.base).norm() < 1e-4 * (x * conv.base).norm()


@pytest.mark.parametrize("backend", ["numba", "torch", "dense"])
@pytest.mark.parametrize("weights", ["full", "low_rank"])
def test_autocast_does_not_lower_the_precision(backend, weights):
    conv = randomised(MeetConv(ps.powerset(8), 4, 4, backend=backend, weights=weights))
    x = torch.randn(2, 256, 4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        y = conv(x)
    assert torch.equal(y, conv(x.float()))


def test_a_half_precision_layer_returns_its_own_type():
    conv, x = randomised(MeetConv(TREE, 2, 3, hops=1)).half(), torch.randn(len(TREE), 2).half()
    y = conv(x)
    assert torch.equal(y, conv.float()(x.float()).half())


@pytest.mark.parametrize("backend", ["numba", "torch", "dense"])
def test_an_empty_batch(backend):
    conv, x = MeetConv(TREE, 2, 3, backend=backend), torch.ones(0, 40, 2, requires_grad=True)
    conv(x).sum().backward()
    assert conv(x).shape == (0, 40, 3)
    assert not any(parameter.grad.any() for parameter in conv.parameters())


def test_saving_and_copying():
    conv, x = randomised(JoinConv(TREE, 2, 3)), torch.randn(2, len(TREE), 2)
    fresh = JoinConv(TREE, 2, 3)
    fresh.scale = 123.0
    fresh.load_state_dict(conv.state_dict())
    for other in fresh, pickle.loads(pickle.dumps(conv)), copy.deepcopy(conv):
        assert torch.equal(other(x), conv(x))


def test_a_program_made_in_inference_mode_still_trains():
    poset, x = ps.chain(5), torch.ones(5, 1)
    with torch.inference_mode():
        ps.zeta(x, poset)
    ps.zeta(x.requires_grad_(), poset).sum().backward()
    assert x.grad.flatten().tolist() == [5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "options", [{}, {"hops": 1}, {"weights": "by_rank"}, {"weights": "low_rank"}]
)
def test_compile_and_export(options):
    conv, x = randomised(MeetConv(TREE, 2, 3, **options)), torch.randn(4, len(TREE), 2)
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    actual = output_and_gradients(lambda _, x: compiled(x), conv, x)
    torch.testing.assert_close(actual, output_and_gradients(MeetConv.__call__, conv, x))
    torch.testing.assert_close(torch.export.export(conv, (x,)).module()(x), conv(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": "time"}, "domain must be one of"),
        ({"weights": "depthwise"}, "2 -> 3"),
        ({"hops": 0}, "at least 1"),
        ({"mask": np.ones(3)}, r"\[40\], got \[3\]"),
        ({"mask": np.zeros(40)}, "no elements"),
        ({"mask": np.arange(40)}, "booleans"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        MeetConv(TREE, 2, 3, **options)


def test_a_filter_too_large_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"4,398,046,511,104 weights.*by_rank.*max_size"):
        MeetConv(ps.powerset(24), 512, 512)


@pytest.mark.parametrize("options", [{}, {"hops": 1}, {"weights": "by_rank"}])
def test_torch_func_agrees_with_autograd(options):
    conv, x = randomised(MeetConv(ps.permutations(3), 2, 2, **options)), torch.randn(3, 6, 2)

    def network(x):
        return ps.transform.max_above(conv(x), conv.poset)

    expected = torch.autograd.functional.jacobian(network, x)
    torch.testing.assert_close(torch.func.jacfwd(network)(x), expected)
    torch.testing.assert_close(torch.func.jacrev(network)(x), expected)
    torch.testing.assert_close(torch.vmap(network)(x), network(x))


@pytest.mark.parametrize("backend", ["numba", "torch", "dense"])
@pytest.mark.parametrize("batch", [1, 3])
def test_results_can_be_changed_in_place(backend, batch):
    conv = MeetConv(TREE, 1, 1, bias=False, backend=backend)
    x = torch.randn(batch, len(TREE), 1, requires_grad=True)
    for function in conv, lambda x: ps.zeta(x, TREE, backend=backend):
        results = function(x).relu_(), function(x).relu()
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in results))


def test_a_layer_built_without_memory_loads_whole():
    options = {"weights": "by_rank", "hops": 1}
    trained, x = randomised(MeetConv(TREE, 2, 2, **options)), torch.randn(len(TREE), 2)
    with torch.device("meta"):
        conv = MeetConv(TREE, 2, 2, **options)
    conv.to_empty(device="cpu").band.fill_(10**9)
    conv.load_state_dict(trained.state_dict())
    assert torch.equal(conv(x), trained(x))


@pytest.mark.parametrize("name", ["weight", "base", "bias"])
def test_a_parameter_of_the_wrong_shape_is_an_error(name):
    conv = MeetConv(TREE, 2, 2)
    setattr(conv, name, torch.nn.Parameter(getattr(conv, name)[:1]))
    with pytest.raises(ValueError, match="Expected a parameter of shape"):
        conv(torch.ones(len(TREE), 2))
