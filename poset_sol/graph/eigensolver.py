"""The lowest eigenpairs of a Laplacian, one connected component at a time."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from poset_sol.graph.weighted import band_places

Pairs = tuple[np.ndarray, np.ndarray]

# A dense solver is the faster one up to this many nodes, or this many nodes for each vector.
_DENSE_SIZE, _DENSE_RATIO = 512, 8
_DOUBLE_SIZE = 2048  # Beyond it the dense solver works in float32, as the layers do.
# A graph is cheap to factorise if it is nearly a tree, or no wider than a few planar ones.
_FEW_CYCLES, _PLANAR_WIDTHS = 4096, 8
_RESTARTS = 100
_SHIFT, _TOLERANCE = 1e-7, 1e-9


def lowest(laplacian: sparse.csr_array, flat: np.ndarray, count: int) -> Pairs:
    """``count`` eigenpairs. ``flat``, restricted to any component, has the eigenvalue 0."""
    number, component = csgraph.connected_components(laplacian, directed=False)
    sizes = np.bincount(component)
    parts = np.split(np.argsort(component, kind="stable"), np.cumsum(sizes)[:-1])
    found = []
    for part in np.argsort(-sizes, kind="stable")[:count]:
        nodes = parts[part]
        null = flat[nodes] / np.linalg.norm(flat[nodes])
        wanted = min(count - number + 1, len(nodes))
        if wanted > 1:
            values, vectors = _connected(laplacian[nodes][:, nodes], null, wanted)
        else:
            values, vectors = np.zeros(1), null[:, None]
        found += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found = sorted(found, key=lambda pair: pair[0])[:count]
    basis = np.zeros((count, len(flat)))
    for row, (_, nodes, vector) in zip(basis, found, strict=True):
        row[nodes] = vector * np.sign(vector[np.abs(vector).argmax()])
    return np.array([value for value, _, _ in found], np.float64), basis.T


def _connected(matrix: sparse.csr_array, null: np.ndarray, count: int) -> Pairs:
    size, scale = len(null), matrix.diagonal().max()
    matrix = matrix / scale  # Its eigenvalues now lie in [0, 2].
    if size <= max(_DENSE_SIZE, _DENSE_RATIO * count):
        dense = matrix.astype(np.float64 if size <= _DOUBLE_SIZE else np.float32).toarray("F")
        dense -= np.outer(null, null)  # Rounding must not mix it with a tiny second eigenvalue.
        values, vectors = linalg.eigh(dense, overwrite_a=True, driver="evd")
        return values[:count].clip(min=0) * scale, vectors[:, :count]
    vectors = _sparse(matrix, null, count)
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors).clip(min=0)
    values[0] = 0
    return values * scale, vectors


def _sparse(matrix: sparse.csr_array, null: np.ndarray, count: int) -> np.ndarray:
    """Lanczos converges fast on well-connected graphs, and the others factorise cheaply."""
    size = len(null)
    place = band_places(matrix)
    rows, columns = matrix.tocoo().coords
    bandwidth, cycles = np.abs(place[rows] - place[columns]).max(), (matrix.nnz - 3 * size) // 2
    if cycles > _FEW_CYCLES and bandwidth > _PLANAR_WIDTHS * size**0.5:
        with suppress(ArpackNoConvergence):
            return _dominant(lambda x: 3 * x - matrix @ x, null, count, _RESTARTS)
    factors = splu(
        (matrix + _SHIFT * sparse.eye_array(size)).tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    return _dominant(factors.solve, null, count, None)


def _dominant(
    apply: Callable[[np.ndarray], np.ndarray], null: np.ndarray, count: int, restarts: int | None
) -> np.ndarray:
    """The leading eigenvectors of a positive operator, of which ``null`` is the first.

    Lanczos can miss copies of a repeated eigenvalue, and symmetric graphs have many. So it runs
    again on what is orthogonal to the result, until that holds nothing better.
    """
    size, random = len(null), np.random.default_rng(0)
    values, vectors = np.array([np.inf]), null[:, None]

    def deflated(x: np.ndarray) -> np.ndarray:
        y = apply(x - vectors @ (x @ vectors))
        return y - vectors @ (y @ vectors)

    operator, wanted = LinearOperator((size, size), deflated, dtype=np.float64), count - 1
    while True:
        start = random.standard_normal(size)
        more, found = eigsh(operator, wanted, v0=start, maxiter=restarts, tol=_TOLERANCE)
        complete = len(values) == count
        if complete and more.max() <= values[-1] * (1 + 100 * _TOLERANCE):
            return vectors
        wanted = min(2 * wanted, count - 1) if complete else 1
        values = np.concatenate([values, more])
        best = np.argsort(-values, kind="stable")[:count]
        values, vectors = values[best], np.column_stack([vectors, found])[:, best]
