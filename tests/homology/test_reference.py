import numpy as np
import pytest
import torch
from scipy import sparse

from poset_sol.homology import Neighbours, Reference

PARTS = np.array([0, 0, 0, 1, 1])


def reference(rng, count=12):
    known = rng.random((count, 2)) < 0.6
    labels = (rng.random((count, 5)) < 0.5) & known[:, PARTS]
    labels[:, 1] |= labels[:, 2]
    vectors = torch.from_numpy(rng.normal(size=(count, 3))).float()
    ids = [f"P{row}" for row in range(count)]
    neighbours = Neighbours.fit(vectors, vectors)
    return Reference(ids, ["MK"] * count, sparse.csr_array(labels), known, PARTS, neighbours)


@pytest.mark.parametrize("seed", range(5))
def test_vote_and_trust_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    voters = reference(rng)
    bits = (rng.uniform(20, 900, (9, 12)) * (rng.random((9, 12)) < 0.2)).astype(np.float32)
    shares, voted = voters.vote(sparse.csr_array(bits))
    trust, labels = voters.trust(sparse.csr_array(bits)), voters.labels.toarray()
    for query, label in np.ndindex(9, 5):
        hits = [p for p in range(12) if bits[query, p] and voters.known[p, PARTS[label]]]
        total, best = bits[query, hits].sum(), bits[query, hits].max(initial=0)
        share = sum(bits[query, p] for p in hits if labels[p, label]) / (total or 1)
        assert shares[query, label].item() == pytest.approx(share, abs=1e-6)
        assert voted[query, label] == bool(hits)
        assert trust[query, label].item() == pytest.approx(best / (best + 30))
    assert (shares[:, 2] <= shares[:, 1]).all()


def test_a_saved_subset_keeps_its_rows_together(tmp_path):
    voters = reference(np.random.default_rng(0))
    torch.save(voters.without(["P0", "P5", "other"]).to_dict(), tmp_path / "r.pt")
    rest = Reference.from_dict(torch.load(tmp_path / "r.pt", weights_only=True))
    rows = [1, 2, 3, 4, *range(6, 12)]
    assert rest.ids == [f"P{row}" for row in rows]
    assert (rest.labels != voters.labels[rows]).nnz == 0
    assert (rest.known == voters.known[rows]).all()
    assert torch.equal(rest.neighbours.points, voters.neighbours.points[rows])


def test_neighbours_are_the_nearest_by_mahalanobis_angle():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(380, 4)) @ (np.eye(4) + np.eye(4, k=-1) / 2) * [100, 1, 0.1, 1] + 7
    points, queries = data[:80], data[80:]
    mean, inverse = points.mean(0), np.linalg.inv(np.cov(points.T))
    products = (data - mean) @ inverse @ (data - mean).T
    cosines = (products / np.sqrt(np.outer(*[products.diagonal()] * 2)))[80:, :80]
    with_constant = torch.tensor(np.c_[data, np.ones(380)]).float()
    weights = Neighbours.fit(with_constant[:80], with_constant[:80]).search(with_constant[80:])
    assert weights.shape == (len(queries), 80)
    assert weights.nnz == 30 * len(queries)
    np.testing.assert_allclose(weights.toarray(), np.exp(10 * (cosines - 1)), atol=0.03)
