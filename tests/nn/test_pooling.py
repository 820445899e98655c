import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from poset_sol.nn.pooling import Pool, Unpool
from poset_sol.pooling import Clusters, cpu, plain

REDUCTIONS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}
# Node 1 is in two clusters, node 4 in none, and cluster 2 is empty.
AWKWARD = Clusters([[0, 1, 1, 2, 3, 3], [0, 0, 1, 1, 3, 3]], num_nodes=5)


def by_definition(x, member, reduce):
    rows = [REDUCTIONS[reduce](x[..., m, :], -2) if m.any() else 0 * x[..., 0, :] for m in member]
    return torch.stack(rows, -2)


@given(
    st.integers(0, 2**32),
    st.sampled_from([(), (3,), (2, 2)]),
    st.sampled_from([1, 4, 7, 8, 16, 19, 40]),
    st.sampled_from(list(REDUCTIONS)),
    st.sampled_from([torch.float32, torch.float64]),
)
def test_values_and_gradients_follow_the_definition(seed, batch, channels, reduce, dtype):
    torch.manual_seed(seed)
    member = torch.rand(6, 11) < 0.25
    member[0, 0] = True
    if seed % 2:  # The kernels have their own loops for one cluster a node.
        member = torch.arange(6)[:, None] == torch.randint(6, (11,))
    clusters = Clusters(member.T.nonzero().T, 11, 6)
    for layer, matrix in (Pool(clusters, reduce), member), (Unpool(clusters, reduce), member.T):
        x = torch.randn(*batch, channels, matrix.shape[1], dtype=dtype).mT.requires_grad_()
        y, expected = layer(x), by_definition(x, matrix, reduce)
        grad = torch.randn_like(expected)
        torch.testing.assert_close(y, expected)
        torch.testing.assert_close(*(torch.autograd.grad(out, x, grad) for out in (y, expected)))


def test_kernels_on_several_threads_agree_with_stock_torch(monkeypatch):
    monkeypatch.setattr(cpu.threads, "count", lambda _: 3)
    torch.manual_seed(0)
    layer = Pool(Clusters(torch.randint(-1, 40, (100,)), num_clusters=41))
    x = torch.randint(3, (5, 100, 5)).float()  # Many ties.
    x[0, 7, 0], x[1] = torch.nan, -torch.inf
    lists = layer.ptr, layer.index, layer.other_ptr, layer.other_index
    calls = [("add_rows", x, *lists, mean, not mean) for mean in (False, True)]
    calls += [(name, x[:2], *rest) for name, x, *rest in calls]  # Fewer samples than threads.
    maxima, winners = cpu.max_rows(x, *lists[:2])
    for name, *args in *calls, ("max_rows", x, *lists[:2]), ("place", maxima, winners, 100):
        results = (getattr(backend, name)(*args) for backend in (cpu, plain))
        torch.testing.assert_close(*results, equal_nan=True)


def test_max_pooling_and_unpooling_match_torch():
    x, pairs = torch.randn(2, 3, 8, 5), np.arange(8) // 2
    pool = Pool(pairs, "max")
    pooled, indices = torch.nn.functional.max_pool1d(x[0].mT, 2, return_indices=True)
    assert torch.equal(pool(x)[0], pooled.mT)
    assert torch.equal(pool.argmax(x)[0], indices.mT)
    restored = Unpool(pairs)(pool(x), pool.argmax(x))
    assert torch.equal(restored[0], torch.nn.functional.max_unpool1d(pooled, indices, 2).mT)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_higher_derivatives_and_operator_contract(reduce):
    layer, x = Pool(AWKWARD, reduce), torch.randn(2, 5, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: layer(x) ** 2, x, fast_mode=True)
    jacobian = torch.autograd.functional.jacobian(layer, x)
    torch.testing.assert_close(torch.func.jacfwd(layer)(x), jacobian)
    torch.testing.assert_close(torch.func.vmap(layer)(x), layer(x))
    lists = layer.ptr, layer.index, layer.other_ptr, layer.other_index
    name, *args = {
        "sum": ("place", torch.randint(4, x.shape, dtype=torch.int32), 3),
        "mean": ("add_rows", *lists, True, False),
        "max": ("max_rows", *lists[:2]),
    }[reduce]
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    torch.library.opcheck(getattr(torch.ops.poset_sol, name), (x, *args), test_utils=checks)


def test_the_indices_survive_casts_and_deferred_allocation():
    x = torch.randn(3, 5, 4)
    with torch.device("meta"):
        deferred = Pool(AWKWARD)
    for layer in Pool(AWKWARD).type(torch.float16), deferred.to_empty(device="cpu"):
        assert torch.equal(layer(x), Pool(AWKWARD)(x))


def test_weights_saved_for_other_clusters_are_refused():
    state = Pool([0, 0, 1]).state_dict()
    Pool([0, 0, 1]).load_state_dict(state)
    with pytest.raises(ValueError, match="another assignment, of 3 nodes to 2 clusters"):
        Pool([0, 1, 1]).load_state_dict(state)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pool([0.0, 1.0]), "integer cluster numbers"),
        (lambda: Pool([[0], [0], [0]]), r"pairs \[2, m\]"),
        (lambda: Pool([0, -2]), "from 0 to 0, got -2"),
        (lambda: Pool([-1, -1]), "No node"),
        (lambda: Pool([0, 10**12]), "the limit is"),
        (lambda: Clusters([0, 3], num_clusters=3), "from 0 to 2, got 3"),
        (lambda: Clusters([0, 1], num_nodes=3), "for 3 nodes, got 2"),
        (lambda: Pool([0], "min"), "reduce must be"),
        (lambda: Pool(AWKWARD)(torch.ones(4, 1)), r"\[..., 5, channels\]"),
        (lambda: Unpool(AWKWARD)(torch.ones(4, 1), torch.zeros(4)), "Expected indices"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
