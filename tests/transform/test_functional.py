import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sympy import inverse_mobius_transform, mobius_transform

import poset_sol as ps
from poset_sol.transform import max_above, min_below
from tests import oracles

any_order = st.one_of(oracles.orders, oracles.semilattices)
BACKENDS = ["numba", "torch", "dense"]


def check_transforms(poset, leq, shape, backend="auto", dtype=torch.float32):
    """Small integers are exact in either type, so any wrong step shows."""
    zeta = torch.tensor(leq.T, dtype=torch.float64)
    x = torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(0)).to(dtype)
    for transposed, matrix in (False, zeta), (True, zeta.T):
        summed = (matrix @ x.double()).to(dtype)
        assert torch.equal(ps.zeta(x, poset, transposed, backend), summed)
        assert torch.equal(ps.moebius(summed, poset, transposed, backend), x)


@pytest.mark.parametrize("backend", BACKENDS)
@given(order=any_order, dual=st.booleans())
def test_transforms_match_the_definition(backend, order, dual):
    size, edges = order
    poset, leq = ps.Poset.from_edges(edges, range(size)), oracles.leq_matrix(size, edges)
    check_transforms(poset.dual() if dual else poset, leq.T if dual else leq, (3, size, 2), backend)


FAMILIES = [
    *map(ps.powerset, [0, 1, 2, 3, 4, 5, 7, 8]),
    ps.powerset(7, max_size=3),
    ps.permutations(5),
    ps.chain(70),
    ps.product(ps.powerset(2).dual(), ps.permutations(3), ps.chain(1), ps.chain(3)),
]


@pytest.mark.parametrize("poset", FAMILIES, ids=repr)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_layout_on_the_families(poset, dtype):
    leq = oracles.leq_matrix(len(poset), poset.covers.T)
    for batch in 1, 2, 3, 5, 19, 64:
        for channels in 1, 2, 3, 4, 9, 16, 17, 48:
            check_transforms(poset, leq, (batch, len(poset), channels), dtype=dtype)
    check_transforms(poset, leq, (1, len(poset), 272), dtype=dtype)
    check_transforms(poset, leq, (2, len(poset), 3), "torch", dtype)


@pytest.mark.parametrize("channels", [1, 16])
@pytest.mark.parametrize("subset", [True, False])
def test_powerset_against_sympy(subset, channels):
    values = np.random.default_rng(0).integers(-9, 10, 2**11).tolist()
    x, poset = torch.tensor(values)[:, None].expand(-1, channels), ps.powerset(11)
    assert ps.zeta(x, poset, not subset)[:, -1].long().tolist() == mobius_transform(values, subset)
    assert ps.moebius(x, poset, not subset)[:, -1].long().tolist() == inverse_mobius_transform(
        values, subset
    )


@pytest.mark.parametrize("function", [ps.zeta, ps.moebius, max_above, min_below])
@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("channels", [1, 9])
def test_first_and_second_gradients(function, backend, channels):
    size, edges = oracles.random_order(1, 9, 0.3)
    poset = ps.Poset.from_edges(edges, range(size))
    torch.manual_seed(0)
    x = torch.randn(2, size, channels, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: function(x, poset, backend=backend), x)
    assert torch.autograd.gradgradcheck(lambda x: function(x, poset, backend=backend), x)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@given(order=any_order, batch=st.sampled_from([1, 3, 20]), channels=st.sampled_from([1, 2, 17]))
def test_maxima_and_minima_match_the_definition(backend, order, batch, channels):
    size, edges = order
    poset = ps.Poset.from_edges(edges, range(size))
    leq = torch.tensor(oracles.leq_matrix(size, edges))[..., None]
    x = torch.randn(batch, size, channels, generator=torch.Generator().manual_seed(size))
    x[0, 0], x[-1, -1, 0] = torch.nan, -torch.inf
    largest = x[:, None].where(leq, -torch.inf).amax(2)
    smallest = x[:, :, None].where(leq, torch.inf).amin(1)
    torch.testing.assert_close(
        max_above(x, poset, backend), largest, rtol=0, atol=0, equal_nan=True
    )
    torch.testing.assert_close(
        min_below(x, poset, backend), smallest, rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", [(6, 2), (0, 6, 2), (2, 6, 0), (2, 3, 6, 1)])
def test_leading_axes_and_empty_signals(shape, backend):
    x = torch.randn(shape)
    torch.testing.assert_close(ps.zeta(x, ps.chain(6), backend=backend), x.cumsum(-2))
    assert torch.equal(min_below(x, ps.chain(6), backend), x.cummin(-2).values)


def test_the_input_is_left_alone_whatever_its_strides():
    x = torch.randn(16, 6, 4).permute(2, 1, 0)[::2]
    before = x.clone()
    torch.testing.assert_close(ps.zeta(x, ps.chain(6)), before.cumsum(1))
    assert torch.equal(x, before)


def test_a_wrong_shape_gives_expected_and_actual():
    with pytest.raises(ValueError, match=r"\[..., 8, channels\], got \[2, 8\]"):
        ps.zeta(torch.ones(2, 8), ps.powerset(3))
    with pytest.raises(ValueError, match="backend must be one of"):
        ps.zeta(torch.ones(8, 1), ps.powerset(3), backend="fast")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_transformed_in_float32(dtype):
    poset, x = ps.powerset(15), torch.randn(2**15, 1).to(dtype)
    with torch.autocast("cpu", dtype):
        back = ps.zeta(ps.moebius(x, poset), poset)
    assert (back - x).norm() < 1e-4 * x.float().norm()
