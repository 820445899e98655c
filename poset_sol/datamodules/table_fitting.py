"""What is learned of a table's features from its training rows: scales, gaps and categories."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtri

from poset_sol.datamodules.table_inputs import TableInputs, category_levels
from poset_sol.io.table import Table

Scaling = Literal["standard", "quantile", "none"]
Parts = Sequence[tuple[Table, np.ndarray]]
MAX_CATEGORIES = 256
_KNOTS = 101


def fit_inputs(
    parts: Parts,
    numbers: Sequence[str],
    categories: Sequence[str],
    scaling: Scaling = "standard",
    missing_indicators: bool = True,
) -> TableInputs:
    """Learn from the given rows of each table, the first of which orders the columns."""
    scales: dict[str, tuple[float, float] | None] = {}
    quantiles, flagged = {}, []
    for name in numbers:
        pieces = [table.numbers(*table.require([name]))[rows] for table, rows in parts]
        values = np.concatenate(pieces, dtype=np.float64)
        if (missing := np.isnan(values)).any():
            values = values[~missing]
            flagged += [name] if missing_indicators and len(values) else []
        if not len(values) or values.min() == values.max():
            scales[name] = (0.0, 0.0)  # No weight is trained for it, so none may act later.
            continue
        if scaling == "quantile":
            quantiles[name] = _normal_scores(values)
            values = np.interp(values, *quantiles[name])
        standard = float(values.mean()), 1 / max(float(values.std()), 1e-150)
        scales[name] = None if scaling == "none" else standard
    used = {*numbers, *categories}
    columns = [name for name in parts[0][0].names if name in used]
    kept = {name: _commonest(parts, name) for name in categories}
    return TableInputs(columns, kept, scales, quantiles, flagged)


def row_digests(table: Table, numbers: Sequence[str], categories: Sequence[str]) -> list[bytes]:
    """Eight bytes for each row's features, which do not depend on the file's format."""
    digests = np.zeros(len(table), np.uint64)
    for place, name in enumerate(table.require([*numbers, *categories])):
        if place < len(numbers):
            values = table.numbers(name).astype(np.float32) + 0  # The sum makes -0 into 0.
            values[np.isnan(values)] = np.inf
            digests ^= values.view(np.uint32)
        else:
            cells, codes = category_levels(table, name)
            digests ^= np.array([zlib.crc32(c.lower().encode()) for c in cells], np.uint32)[codes]
        digests *= np.uint64(0x9E3779B97F4A7C15)
        digests ^= digests >> np.uint64(29)
    return digests.astype("<u8").view("V8").tolist()


def _commonest(parts: Parts, name: str) -> list[str]:
    counts = Counter[str]()
    for table, rows in parts:
        cells, codes = category_levels(table, *table.require([name]))
        for cell, count in zip(cells, np.bincount(codes[rows]).tolist(), strict=False):
            counts[cell] += count
    ranked = sorted(counts, key=lambda cell: (-counts[cell], cell))[:MAX_CATEGORIES]
    # The rarest share the zeros that an unseen category gets, and so train them.
    return sorted(cell for cell in ranked if counts[cell] > 1)


def _normal_scores(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Some of the values, and where their mean ranks lie on a normal distribution."""
    ranked = np.sort(values)
    knots = np.unique(ranked[np.linspace(0, len(ranked) - 1, _KNOTS).round().astype(int)])
    middles = (ranked.searchsorted(knots) + ranked.searchsorted(knots, "right")) / 2
    return knots.tolist(), ndtri(middles / len(ranked)).tolist()
