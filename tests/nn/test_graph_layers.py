from functools import partial

import numpy as np
import pytest
import torch
from torch.func import functional_call
from torch.testing import assert_close

from poset_sol import chain, powerset
from poset_sol.graph import Graph, from_coordinates
from poset_sol.nn import MeetConv
from poset_sol.nn.locally_connected import LocallyConnected
from poset_sol.nn.sparse_map import plain, sparse_map
from poset_sol.nn.spectral_conv import SpectralConv, SpectralPool

GRAPH = from_coordinates(np.random.default_rng(0).random((13, 2)), 3)
WEIGHTS = torch.tensor(GRAPH.weights.toarray())
LAYERS = [LocallyConnected, partial(SpectralConv, frequencies=9, coefficients=5)]


def edges():
    generator = torch.Generator().manual_seed(0)
    return [torch.randint(size, (40,), generator=generator) for size in (13, 7)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (16, 8, 4), (37, 3, 6), (0, 2, 2), (70, 17, 19), (70, 3, 1), (9, 1, 3)]
)
def test_the_kernels_are_the_dense_map_with_its_gradients(shape, dtype):
    (batch, inputs, outputs), (source, target) = shape, edges()
    x = torch.randn(inputs, 13, batch, dtype=dtype).permute(2, 1, 0).requires_grad_()
    weight = torch.randn(40, inputs, outputs, dtype=dtype, requires_grad=True)
    dense = weight.new_zeros(13, 8, inputs, outputs).index_put((source, target), weight, True)
    expected = torch.einsum("bji,jkio->bko", x, dense)
    grad = torch.randn_like(expected)
    wanted = expected, *torch.autograd.grad(expected, [x, weight], grad)
    for function in sparse_map, plain.sparse_map:
        y = function(x, weight, source, target, 8)
        assert_close((y, *torch.autograd.grad(y, [x, weight], grad)), wanted, atol=1e-4, rtol=1e-4)
    assert_close(plain.sparse_outer(x, grad, source, target), wanted[2], atol=1e-4, rtol=1e-4)


def test_the_operators_pass_opcheck_and_refuse_edges_that_lead_outside():
    x, weight, y = (torch.randn(s, requires_grad=True) for s in [(3, 13, 2), (40, 2, 5), (3, 7, 5)])
    torch.library.opcheck(torch.ops.poset_sol.sparse_map, (x, weight, *edges(), 7))
    torch.library.opcheck(torch.ops.poset_sol.sparse_outer, (x, y, *edges()))
    with pytest.raises(ValueError, match="to 3 nodes"):
        sparse_map(x, weight, *edges(), 3)


def test_a_local_filter_reads_exactly_its_neighbourhood():
    centres = [7, 0, 3]
    layer = LocallyConnected(GRAPH, 2, 3, threshold=0.3, centres=centres)
    jacobian = torch.autograd.functional.jacobian(layer, torch.zeros(13, 2))
    assert jacobian.abs().sum((1, 3)).bool().equal((WEIGHTS + torch.eye(13) > 0.3)[centres])


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("coefficients", [None, 4])
def test_a_spectral_layer_is_its_formula(inputs, coefficients):
    layer, x = SpectralConv(GRAPH, inputs, 3, 7, coefficients), torch.randn(2, 4, 13, inputs)
    torch.nn.init.normal_(layer.bias)
    basis = torch.linalg.eigh(WEIGHTS.sum(1).diag() - WEIGHTS)[1][:, :7].float()
    expected = torch.einsum("nd,dio,md,...mi->...no", basis, layer.frequency_response(), basis, x)
    assert_close(layer(x), expected + layer.bias)
    strided = SpectralConv(GRAPH, inputs, 3, 7, coefficients, centres=[5, 2])
    assert_close(
        functional_call(strided, dict(layer.named_parameters()), x), layer(x)[..., [5, 2], :]
    )


def test_spline_filters_are_localized_and_their_weights_ignore_the_size():
    def share_nearby(coefficients):
        torch.manual_seed(0)
        energy = (
            SpectralConv(chain(200), 1, 8, None, coefficients)(torch.eye(200)[100, :, None]) ** 2
        )
        return energy[90:111].sum() / energy.sum()

    assert share_nearby(8) > 0.95 > 0.3 > share_nearby(None)
    assert {SpectralConv(chain(n), 2, 3, None, 8).weight.numel() for n in (5, 300)} == {48}


def test_subsampling_keeps_a_slow_wave_and_drops_a_fast_one():
    slow, fast = (torch.cos(torch.pi * k * (torch.arange(32) + 0.5) / 32)[:, None] for k in (3, 20))
    assert_close(SpectralPool(chain(32), range(0, 32, 4))(slow + fast), slow[::4])


def test_the_saved_basis_replaces_this_machines():
    saved, other, x = SpectralConv(GRAPH, 2, 2), SpectralConv(GRAPH, 2, 2), torch.randn(13, 2)
    saved.basis = saved.basis.flip(1)
    other.load_state_dict(saved.state_dict())
    assert_close(other(x), saved(x))


@pytest.mark.parametrize("make", LAYERS)
def test_weights_for_another_graph_of_the_same_size_are_refused(make):
    layer, moved = make(GRAPH, 2, 2), Graph(WEIGHTS.roll((1, 1), (0, 1)))
    before = layer.weight.clone()
    with pytest.raises(ValueError, match="another graph, which differs in its edges"):
        layer.load_state_dict(make(moved, 2, 2).state_dict())
    assert layer.weight.equal(before)


def test_a_spectral_layer_also_knows_its_edge_weights():
    with pytest.raises(ValueError, match="edge weights"):
        SpectralConv(GRAPH, 1, 1).load_state_dict(
            SpectralConv(Graph(WEIGHTS**2), 1, 1).state_dict()
        )


@pytest.mark.parametrize("make", LAYERS)
def test_layers_build_without_memory_and_work_under_torch_func(make):
    layer, x = make(GRAPH, 2, 3), torch.randn(5, 13, 2)
    y = layer(x)
    with torch.device("meta"):
        hollow = make(GRAPH, 2, 3)
    hollow.to_empty(device="cpu").load_state_dict(layer.state_dict())
    assert_close(hollow(x), y)
    assert_close(torch.vmap(layer)(x), y)
    assert_close(torch.func.jvp(layer, (x,), (x,))[1], y)
    with pytest.raises(ValueError, match=r"\[..., 13, 2\], got \[5, 12, 2\]"):
        layer(x[:, 1:])


@pytest.mark.parametrize("make", LAYERS)
def test_a_huge_layer_is_refused_before_it_is_allocated(make):
    with pytest.raises(ValueError, match="fewer channels"):
        make(GRAPH, 10**6, 10**6)


def test_graph_and_lattice_layers_mix():
    poset = powerset(3)
    layers = [LocallyConnected(poset, 1, 2), MeetConv(poset, 2, 3), SpectralConv(poset, 3, 4)]
    torch.nn.Sequential(*layers)(torch.randn(2, 5, 8, 1)).square().sum().backward()
    assert all(layer.weight.grad.any() for layer in layers)
