import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from poset_sol import Poset, chain, powerset, signals
from poset_sol.nn import JoinConv, MeetConv
from tests import oracles

kinds = st.sampled_from(["meet", "join"])


def build(order, kind="meet"):
    """A poset that is the given order when seen as ``kind``, and that order's relation."""
    size, edges = order
    torch.manual_seed(size)
    pairs = edges if kind == "meet" else [pair[::-1] for pair in edges]
    return Poset.from_edges(pairs, range(size)), oracles.leq_matrix(size, edges)


def normal(*shape):
    return torch.randn(*shape, dtype=torch.float64)


@given(oracles.semilattices, kinds)
def test_shifts_and_convolutions_follow_the_definition(order, kind):
    poset, leq = build(order, kind)
    x, h, by = normal(2, len(poset), 3), normal(len(poset), 3, 2), len(poset) // 2
    meets = [oracles.maximal_lower_bounds(leq, p, by)[0] for p in poset]
    assert torch.equal(signals.shift(x, poset, by, kind), x[:, meets])
    assert_close(signals.convolve(x, h, poset, kind), oracles.meet_convolution(leq, h, x))


@given(oracles.orders, kinds)
def test_shift_invariance(order, kind):
    poset, _ = build(order, kind)
    x, h, by = normal(len(poset), 2), normal(len(poset), 2, 3), len(poset) // 2
    filtered, shifted = signals.convolve(x, h, poset, kind), signals.shift(x, poset, by, kind)
    assert_close(
        signals.shift(filtered, poset, by, kind), signals.convolve(shifted, h, poset, kind)
    )
    unit = torch.eye(len(poset))[by]
    assert_close(signals.convolve(x, unit, poset, kind), shifted)


@given(oracles.orders, kinds)
def test_convolution_theorem_and_pure_frequencies(order, kind):
    poset, leq = build(order, kind)
    x, h = normal(2, len(poset), 3), normal(len(poset), 3)
    response, y = signals.frequency_response(h, poset, kind), signals.convolve(x, h, poset, kind)
    assert_close(response, torch.from_numpy(leq).double() @ h)
    assert_close(signals.inverse_frequency_response(response, poset, kind), h)
    spectrum = signals.fourier_transform(x, poset, kind)
    assert_close(signals.fourier_transform(y, poset, kind), response * spectrum)
    assert_close(signals.inverse_fourier_transform(spectrum, poset, kind), x)

    at = len(poset) // 2
    pure = signals.pure_frequency(poset, at, kind)
    assert pure.flatten().tolist() == leq[at].tolist()
    assert_close(signals.convolve(pure, h[:, 0], poset, kind), response[at, 0] * pure.double())


@given(oracles.orders)
def test_duality(order):
    poset, _ = build(order)
    turned, _ = build(order, "join")  # Compiled by itself, unlike poset.dual().
    x, h = normal(len(poset), 2), normal(len(poset))
    assert_close(signals.convolve(x, h, poset, "join"), signals.convolve(x, h, turned, "meet"))
    assert_close(signals.shift(x, poset, 0, "join"), signals.shift(x, turned, 0, "meet"))
    assert torch.equal(signals.moebius_matrix(poset, "join"), signals.moebius_matrix(poset).T)


@given(oracles.orders, kinds)
def test_matrices_and_the_moebius_function(order, kind):
    poset, leq = build(order, kind)
    mu, last = np.linalg.inv(leq).round(), len(poset) - 1
    assert np.array_equal(signals.zeta_matrix(poset, kind), leq.T)
    assert np.array_equal(signals.moebius_matrix(poset, kind), mu.T)
    assert [signals.moebius_function(poset, p, last, kind) for p in poset] == mu[:, last].tolist()
    x, h = normal(len(poset), 2), normal(len(poset))
    shift = signals.shift_matrix(poset, last, kind, torch.float64)
    assert_close(shift @ x, signals.shift(x, poset, last, kind))
    filtered = signals.convolution_matrix(h, poset, kind) @ x
    assert_close(filtered, signals.convolve(x, h, poset, kind))


def test_the_moebius_function_of_divisors_is_that_of_number_theory():
    from sympy import mobius

    divisors = Poset.from_edges((a, b) for b in range(2, 61) for a in range(1, b) if b % a == 0)
    assert all(signals.moebius_function(divisors, 1, n) == mobius(n) for n in range(1, 61))


@pytest.mark.parametrize(("layer", "kind"), [(MeetConv, "meet"), (JoinConv, "join")])
def test_a_layer_applies_its_own_filter(layer, kind):
    poset, x = powerset(3), normal(4, 8, 2)
    conv = layer(poset, 2, 3, bias=False).double()
    torch.nn.init.normal_(conv.weight)
    assert_close(signals.convolve(x, conv.filter(), poset, kind), conv(x))
    assert_close(signals.apply_response(x, conv.frequency_response(), poset, kind), conv(x))


@pytest.mark.parametrize("shape", [(), (1,), (2,), (2, 3)])
def test_gradients_reach_signal_and_filter(shape):
    def function(x, h):
        return signals.convolve(signals.shift(x, powerset(2), (1,), "join"), h, powerset(2))

    inputs = normal(3, 4, 2).requires_grad_(), normal(4, *shape).requires_grad_()
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    assert_close(torch.func.vmap(function, (0, None))(*inputs), function(*inputs))


def test_float32_stays_accurate_where_the_order_amplifies_rounding():
    poset = powerset(16)
    x, h = torch.randn(len(poset), 1), torch.randn(len(poset))
    y, exact = signals.convolve(x, h, poset), signals.convolve(x.double(), h.double(), poset)
    assert y.dtype == torch.float32
    assert (y - exact).norm() < 1e-6 * exact.norm()
    assert torch.equal(signals.shift(x, poset, range(15)), x[: 2**15].repeat(2, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signals.shift(torch.ones(3, 1), chain(3), 0, "both"), "kind must be"),
        (lambda: signals.shift(torch.ones(3, 1), chain(3), 7), "not an element"),
        (lambda: signals.shift(torch.ones(4, 1), chain(3), 0), "Expected 3 nodes"),
        (lambda: signals.convolve(torch.ones(3, 1), torch.ones(4), chain(3)), r"filter \[3\]"),
        (lambda: signals.convolve(torch.ones(3, 1), torch.ones(3, 2), chain(3)), "takes 2 chan"),
        (lambda: signals.convolution_matrix(torch.ones(3, 2), chain(3)), "one filter"),
        (lambda: signals.zeta_matrix(powerset(25)), "the limit is 16,384"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
