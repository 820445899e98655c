"""CAFA's protein-centric measures, from sums kept at each threshold. NumPy only.

A protein adds one ``[STATISTICS, len(THRESHOLDS)]`` table to the sums, so batches, processes and
bootstrap samples all combine by addition.
"""

from dataclasses import dataclass

import numpy as np

# The CAFA evaluator's own floats. 23 of them lie just above their decimal, so that a score written
# as 0.06 does not reach the sixth; tidier values would disagree with it on rounded files.
THRESHOLDS = np.arange(0.01, 1, 0.01)
STATISTICS = 7


def score_levels(scores: np.ndarray) -> np.ndarray:
    """How many thresholds each score in [0, 1] reaches, which is all that the measures need of it.

    Example:
        >>> score_levels(np.array([0.005, 0.01, 0.5, 1.0])).tolist()
        [0, 1, 50, 99]
    """
    # Only the nearest threshold is in doubt, and one comparison is cheaper than a search.
    nearest = (scores * 100 + 0.5).astype(np.uint8).clip(1, len(THRESHOLDS))
    return nearest - (scores < THRESHOLDS.take(nearest - 1))


def protein_statistics(
    rows: np.ndarray,
    levels: np.ndarray,
    correct: np.ndarray,
    weights: np.ndarray | None,
    true_weight: np.ndarray,
    counted: np.ndarray | None = None,
) -> np.ndarray:
    """Each protein's share of the sums: ``[proteins, STATISTICS, len(THRESHOLDS)]``.

    Args:
        rows: For each predicted pair of a protein and a term, the protein's index.
        levels: For each pair, :func:`score_levels` of its score.
        correct: For each pair, whether it is true.
        weights: For each pair, its term's weight; None for 1.
        true_weight: For each protein, the weight of all its true terms, predicted or not.
        counted: For each pair, whether it counts for coverage and in the absence of ``weights``.
    """
    shape = (len(true_weight), 2, len(THRESHOLDS) + 1)

    def reaching(weights: np.ndarray | None) -> np.ndarray:
        histogram = np.bincount(bins, weights, minlength=np.prod(shape)).reshape(shape)
        return histogram[..., :0:-1].cumsum(axis=-1)[..., ::-1]

    bins = (rows.astype(np.int64) * 2 + correct) * shape[2] + levels
    counts = reaching(counted)
    wrong, right = (counts if weights is None else reaching(weights)).swapaxes(0, 1)
    true = true_weight[:, None]
    return np.stack(
        [
            np.ones(right.shape),
            counts.any(axis=1),
            right + wrong > 0,
            _ratio(right, right + wrong),
            _ratio(right, true),
            wrong,
            np.maximum(true - right, 0),
        ],
        axis=1,
    )


@dataclass(frozen=True)
class Curves:
    """The measures at each threshold, along the last axis, and their summaries.

    Precision is a mean over the proteins that predict something at a threshold. The others are
    means over all proteins.
    """

    coverage: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    misinformation: np.ndarray
    remaining_uncertainty: np.ndarray

    @classmethod
    def from_sums(cls, sums: np.ndarray) -> "Curves":
        """From :func:`protein_statistics`, summed over proteins; leading axes are kept."""
        proteins, covered, weighed, precision, recall, wrong, missed = np.moveaxis(sums, -2, 0)
        return cls(
            _ratio(covered, proteins),
            _ratio(precision, weighed),
            _ratio(recall, proteins),
            _ratio(wrong, proteins),
            _ratio(missed, proteins),
        )

    @property
    def f(self) -> np.ndarray:
        """The harmonic mean of precision and recall."""
        return _ratio(2 * self.precision * self.recall, self.precision + self.recall)

    @property
    def s(self) -> np.ndarray:
        """The semantic distance. As in CAFA, a threshold that no score reaches does not compete."""
        distance = np.hypot(self.misinformation, self.remaining_uncertainty)
        competes = (self.coverage > 0) | (self.coverage[..., :1] == 0)
        return np.where(competes, distance, np.inf)

    @property
    def fmax(self) -> np.ndarray:
        return self.f.max(axis=-1)

    @property
    def fmax_threshold(self) -> np.ndarray:
        """The lowest threshold that gives Fmax, to two decimals."""
        return THRESHOLDS[self.f.argmax(axis=-1)].round(2)

    @property
    def smin(self) -> np.ndarray:
        return self.s.min(axis=-1)

    @property
    def smin_threshold(self) -> np.ndarray:
        return THRESHOLDS[self.s.argmin(axis=-1)].round(2)

    @property
    def aupr(self) -> np.ndarray:
        """The area under the precision-recall curve, in steps and without interpolation."""
        return (-np.diff(self.recall, append=0) * self.precision).sum(axis=-1)

    @property
    def max_coverage(self) -> np.ndarray:
        """The share of proteins with a prediction at the lowest threshold."""
        return self.coverage[..., 0]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)
