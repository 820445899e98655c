"""The most probable rankings of elections, as rows of a prediction file."""

from collections.abc import Sequence

import numpy as np

from poset_sol.io.rows import text_cell
from poset_sol.rankings.numbering import all_rankings

HEADER = "id\tlabel\tscore\n"


def best_rankings(
    items: Sequence[str], log_scores: np.ndarray, count: int, min_score: float = 0.0
) -> list[tuple[str, float]]:
    """The names and scores of the ``count`` best rankings, best first.

    Example:
        >>> best_rankings(["tea", "coffee"], np.array([-np.inf, 0.0]), 1)
        [('coffee > tea', 1.0)]
    """
    rankings = all_rankings(len(items))
    # Equals go by name, so that not even their order depends on the items' numbering.
    keys = -np.round(log_scores.astype(np.float64), 4)
    near = np.flatnonzero(keys <= np.partition(keys, last := min(count, len(keys)) - 1)[last])
    alphabetical = np.argsort(np.argsort(items))[rankings[near]]
    chosen = near[np.lexsort((*alphabetical.T[::-1], keys[near]))[:count]]
    scores = np.minimum.accumulate(np.exp(log_scores[chosen].astype(np.float64)))
    return [
        (" > ".join(items[item] for item in ranking), score)
        for ranking, score in zip(rankings[chosen].tolist(), scores.tolist(), strict=True)
        if score >= min_score
    ]


def consensus_rows(election: str, rankings: Sequence[tuple[str, float]]) -> str:
    """Lines under :data:`HEADER`. Scores keep five digits, however small they are."""
    start = text_cell(election)
    return "".join(f"{start}\t{text_cell(label)}\t{score:.5g}\n" for label, score in rankings)
