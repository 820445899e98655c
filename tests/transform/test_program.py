import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import poset_sol as ps
from poset_sol.nn import MeetConv
from poset_sol.transform import ops, program_of, search
from poset_sol.transform.outcome import DONE, NO_PROGRAM, OUT_OF_TIME
from poset_sol.transform.program import covers_of
from poset_sol.transform.substitution import substitution
from poset_sol.transform.sweep import sweep
from tests import oracles


def matrix_of(steps, size):
    matrix = np.eye(size, dtype=np.int64)
    for target, source, coefficient in steps.reshape(-1, 3).tolist():
        matrix[target] += coefficient * matrix[source]
    return matrix


def shuffled(poset):
    return ps.Poset(
        range(len(poset)), np.random.default_rng(0).permutation(len(poset))[poset.covers]
    )


def layered(width, depth):
    """Each layer lies wholly below the next, so Möbius values grow as (width - 1) ** depth."""
    pairs = [(a, b) for a in range(width * depth) for b in range(width * depth)]
    return ps.Poset.from_edges([(a, b) for a, b in pairs if a // width + 1 == b // width])


@settings(max_examples=400)
@given(st.one_of(oracles.orders, oracles.semilattices), st.booleans())
def test_a_method_gives_exactly_zeta_or_gives_up(order, dual):
    size, edges = order
    poset, leq = ps.Poset.from_edges(edges, range(size)), oracles.leq_matrix(size, edges)
    poset, leq = (poset.dual(), leq.T) if dual else (poset, leq)
    assert np.array_equal(matrix_of(search._direct_sums(poset.hasse), size), leq.T)
    assert np.array_equal(matrix_of(substitution(poset.hasse, 10**6, 10**9)[1], size), leq.T)
    outcome, steps = sweep(poset.hasse, 10**6, 10**9)
    if outcome == DONE:
        assert np.array_equal(matrix_of(steps, size), leq.T)
    else:
        assert not poset.is_meet_semilattice()


@pytest.mark.parametrize("method", [sweep, substitution])
def test_methods_keep_to_their_limits(method):
    hasse = ps.permutations(4).hasse
    assert method(hasse, 10, 10**9)[0] == NO_PROGRAM
    assert method(hasse, 10**6, 10)[0] == OUT_OF_TIME


def test_rankings_take_fewer_steps_than_the_sweep_over_irreducibles():
    assert len(program_of(ps.permutations(7))) < 33_984
    assert len(program_of(shuffled(ps.permutations(7)))) < 33_984


@pytest.mark.parametrize(
    "poset",
    [
        ps.powerset(10),
        ps.powerset(12, max_size=3),
        ps.powerset(12, max_size=3).dual(),
        ps.product(ps.chain(60), ps.chain(70)),
        ps.chain(200_000),
        ps.product(ps.chain(2), ps.chain(100_000)),
        ps.powerset(100_000, max_size=1).with_top(),
    ],
    ids=repr,
)
def test_lattices_that_arrive_as_edges_take_one_step_a_cover(poset):
    assert len(program_of(shuffled(poset))) == poset.covers.shape[1]


def test_a_wide_antichain_needs_no_steps():
    assert len(program_of(ps.Poset(range(200_000), []))) == 0


def test_huge_moebius_values_leave_sums_exact_and_convolutions_refused(monkeypatch):
    poset = layered(4, 60)
    x = torch.rand(len(poset), 1, dtype=torch.float64)
    leq = torch.tensor(oracles.leq_matrix(len(poset), poset.covers.T))
    torch.testing.assert_close(ps.zeta(x, poset), leq.T.double() @ x)
    with pytest.raises(ValueError, match="amplifies rounding"):
        MeetConv(poset, 1, 1)
    monkeypatch.setattr(search, "MAX_STEPS", 1000)
    with pytest.raises(ValueError, match="the limit is 1,000"):
        program_of(layered(4, 60))


def test_float64_is_used_only_where_float32_is_too_coarse():
    assert not program_of(ps.powerset(12)).wide
    assert program_of(ps.powerset(18)).wide


@pytest.mark.parametrize("backend", ["numba", "torch", "dense"])
def test_operators_keep_their_contracts(backend):
    poset, library = ps.permutations(3), torch.ops.poset_sol
    steps = program_of(poset).steps
    shapes = (2, 6, 2), (6, 2, 3), (1, 2, 3), (3,), (2, 6, 3)
    x, weight, shared, bias, grad = (torch.randn(shape, requires_grad=True) for shape in shapes)
    torch.library.opcheck(library.transform, (x, steps, True, False, False, backend))
    torch.library.opcheck(
        library.convolve, (x, weight, shared, None, bias, 0.5, steps, True, True, backend)
    )
    plain = [tensor.detach() for tensor in (grad, x, weight, shared)]
    torch.library.opcheck(
        library.convolve_backward, (*plain, None, 0.5, steps, False, True, True, True, backend)
    )
    torch.library.opcheck(library.route, (x, plain[1], covers_of(poset), True, False, backend))
    assert torch.equal(
        library.transform(x, steps, True, False, False, backend),
        ops.transform(x, steps, True, False, False, backend),
    )


def test_the_gene_ontology(shared_data):
    poset = ps.read_obo(shared_data / "go/go_2019-01-27.obo.gz", namespace="molecular_function")
    assert (len(poset), len(program_of(poset))) == (11_113, 16_112)
    below = ps.zeta(torch.ones(len(poset), 1), poset).flatten()
    assert below.sum() == 11_113 + 73_676
    assert below.tolist()[::50] == [len(poset.down_set(term)) for term in poset.elements[::50]]
    assert not poset.is_meet_semilattice()
