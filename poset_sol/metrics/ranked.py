"""Every scored cell of a data set as one integer, so that one plain sort ranks them. No torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Interpolation = Literal["11point", "envelope"] | None
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class RankedCells:
    """Scores and truth, for the measures that depend on the order of all scores.

    Attributes:
        keys: ``[samples, labels]``: twice the bits of a probability, which order as it does, plus
            one if the label is true. An ignored cell is negative and even.
        missing: ``[samples]``: how many true labels have no column.
    """

    keys: np.ndarray
    missing: np.ndarray

    def micro_average_precision(self) -> float:
        """Average precision over all cells. A missing label is never retrieved."""
        ranked, true = self._ranked
        return float(_precisions(ranked, true).sum() / max(len(true) + self.missing.sum(), 1))

    def average_precisions(self, interpolation: Interpolation = None) -> np.ndarray:
        """Each label's average precision; NaN where it is true for no sample."""
        result = np.full(self.keys.shape[1], np.nan)
        present = np.flatnonzero(np.bitwise_or.reduce(self.keys, axis=0) & 1)
        step = _CELLS_AT_ONCE // max(len(self.keys), 1) + 1
        for start in range(0, len(present), step):
            labels = present[start : start + step]
            block = np.ascontiguousarray(self.keys.take(labels, axis=1).T)
            block.sort()
            for label, ranked, is_true in zip(labels, block, _is_true(block), strict=True):
                precisions = _precisions(ranked, ranked[is_true])
                if interpolation:
                    precisions = np.maximum.accumulate(precisions)
                if interpolation == "11point":
                    # The true cell at place i, from the lowest score, has recall (n - i) / n.
                    last = len(precisions) * np.arange(11) // 10
                    precisions = precisions.take(last, mode="clip")
                result[label] = precisions.sum() / len(precisions)
        return result

    def mean_average_precision(self, interpolation: Interpolation = None) -> float:
        """The mean over the labels that are true for some sample."""
        each = self.average_precisions(interpolation)
        return float(np.nansum(each) / max(np.isfinite(each).sum(), 1))

    def f1_curve(self, thresholds: np.ndarray) -> np.ndarray:
        """Micro-averaged F1 at each threshold."""
        right, predicted = (_at_least(keys, self._key(thresholds)) for keys in self._ranked[::-1])
        return 2 * right / np.maximum(predicted + len(self._ranked[1]) + self.missing.sum(), 1)

    def subset_accuracy_curve(self, thresholds: np.ndarray) -> np.ndarray:
        """At each threshold, the share of samples with exactly the right labels."""
        cuts, right = self._key(thresholds)[:, None], np.zeros(len(thresholds))
        for keys, missing in self._blocks(len(thresholds)):
            true = _is_true(keys)
            lowest_true = keys.min(axis=1, where=true, initial=np.iinfo(keys.dtype).max)
            highest_false = np.where(true, -1, keys).max(axis=1, initial=-1)
            right += ((highest_false < cuts) & (cuts <= lowest_true) & (missing == 0)).sum(axis=1)
        return right / max(len(self.keys), 1)

    def decisions(self, threshold: float) -> Iterator[tuple[np.ndarray | None, ...]]:
        """Blocks of samples as ``(predicted, true, missing, ignored)``."""
        cut = self._key(np.array(threshold))
        for keys, missing in self._blocks():
            yield keys >= cut, _is_true(keys), missing, keys < 0 if keys.min() < 0 else None

    @cached_property
    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """All keys and the true ones, ascending."""
        ranked = np.sort(self.keys, axis=None)
        return ranked, ranked[_is_true(ranked)]

    def _key(self, scores: np.ndarray) -> np.ndarray:
        return scores.astype(f"f{self.keys.itemsize}").view(self.keys.dtype) << 1

    def _blocks(self, least_width: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = _CELLS_AT_ONCE // max(self.keys.shape[1], least_width) + 1
        for start in range(0, len(self.keys), step):
            yield self.keys[start : start + step], self.missing[start : start + step]


def _is_true(keys: np.ndarray) -> np.ndarray:
    lowest_byte = keys.astype(np.uint8)
    lowest_byte &= 1
    return lowest_byte.view(bool)


def _at_least(ranked: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return len(ranked) - ranked.searchsorted(keys)


def _precisions(ranked: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The precision at each true cell's score. Cells that tie are retrieved together."""
    return _at_least(true, true) / _at_least(ranked, true - 1)
