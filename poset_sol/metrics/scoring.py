"""Scoring sparse predictions, as a file lists them, against sparse truth. No torch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poset_sol.metrics.curves import STATISTICS, THRESHOLDS, protein_statistics, score_levels
from poset_sol.order import Poset

_CELLS_AT_ONCE = 1 << 22
_PROTEINS_AT_ONCE = 256
_ROWS_AT_ONCE = 1 << 16


class ScoredPairs(NamedTuple):
    """Predictions: protein ``proteins[i]`` has the label ``labels[i]`` with ``scores[i]``.

    ``terms`` is a boolean ``[labels, poset.num_nodes]`` matrix of what each label stands for.
    """

    proteins: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    terms: sparse.csr_array


def score(
    poset: Poset,
    truth: sparse.csr_array,
    predictions: ScoredPairs,
    weights: np.ndarray,
    *,
    include_roots: bool = False,
    resamples: int = 0,
    seed: int = 0,
) -> np.ndarray:
    """The sums for :meth:`~poset_sol.metrics.curves.Curves.from_sums`.

    Each term takes the highest score given to it or to a descendant.

    Args:
        poset: One namespace's terms.
        truth: Boolean ``[proteins, poset.num_nodes]``, closed over ancestors.
        predictions: In any order, numbered as the rows of ``truth``.
        weights: Each term's information accretion.
        include_roots: Whether terms without a parent count in the unweighted sums. In the weighted
            ones they have their weight, as in the CAFA evaluator; it is normally 0.
        resamples: The number of bootstrap samples of the proteins.
        seed: For those samples.

    Returns:
        ``[1 + resamples, 2, STATISTICS, len(THRESHOLDS)]``: the data as they are and then each
        sample; unweighted and then weighted.
    """
    counted = ((poset.ranks > 0) | include_roots).astype(np.float64)
    reach = poset.close_down(predictions.terms)
    true_counts, true_weights = truth @ counted, truth @ weights
    total = truth.shape[0]
    sums = np.zeros((1 + resamples, 2, STATISTICS, len(THRESHOLDS)))
    random, undrawn = np.random.default_rng(seed), np.full(resamples, total)

    for block, levels in _propagate(predictions, reach, total):
        cells = np.flatnonzero(levels > 0)
        rows, terms = np.divmod(cells, levels.shape[1])
        pairs = rows, levels.take(cells), truth[block].toarray().take(cells)
        plain = protein_statistics(*pairs, None, true_counts[block], counted[terms])
        weighted = protein_statistics(*pairs, weights[terms], true_weights[block], counted[terms])
        statistics = np.stack([plain, weighted], axis=1)
        sums[0] += statistics.sum(axis=0)
        if resamples:
            # A multinomial over all proteins, drawn block by block so that it is never held whole.
            drawn = random.binomial(undrawn, len(levels) / (total - block.start))
            undrawn -= drawn
            copies = random.multinomial(drawn, np.full(len(levels), 1 / len(levels)))
            sums[1:] += np.tensordot(copies.astype(np.float64), statistics, axes=1)
    return sums


def _propagate(
    predictions: ScoredPairs, reach: sparse.csr_array, total: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of proteins, with the score level of every term; ``reach`` maps labels to terms."""
    order = np.argsort(predictions.proteins, kind="stable")
    starts = np.concatenate([[0], np.bincount(predictions.proteins, minlength=total).cumsum()])
    width = reach.shape[1]
    step = min(_CELLS_AT_ONCE // (width + 1) + 1, _PROTEINS_AT_ONCE)
    for first in range(0, total, step):
        last = min(first + step, total)
        levels = np.zeros((last - first) * width, dtype=np.uint8)
        for start in range(starts[first], starts[last], _ROWS_AT_ONCE):
            chosen = order[start : min(start + _ROWS_AT_ONCE, starts[last])]
            ancestors = reach[predictions.labels[chosen]]
            counts = np.diff(ancestors.indptr)
            offsets = (predictions.proteins[chosen].astype(np.intp) - first) * width
            cells = offsets.repeat(counts) + ancestors.indices
            np.maximum.at(levels, cells, score_levels(predictions.scores[chosen]).repeat(counts))
        yield slice(first, last), levels.reshape(last - first, width)
