"""Rows of a table as a model's input: scaled numbers and one-hot categories."""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from poset_sol.datamodules.column_roles import find_id, read_ids
from poset_sol.datamodules.inputs import Inputs
from poset_sol.io.parquet import from_arrow
from poset_sol.io.table import Table, fold, listed
from poset_sol.io.tables import stream_table

logger = logging.getLogger(__name__)

_FARTHEST = 100.0  # Standard deviations; a wild cell must not overflow half precision.
_BAND = 64  # Columns that are turned into rows together.


class Encoded(np.ndarray):
    """Rows after :meth:`TableInputs.encode`. The type tells them from raw values."""


@dataclass(frozen=True, repr=False)
class TableInputs(Inputs):
    """The columns that a model reads, with what was learned of them from the training rows.

    A sample is a mapping from columns to raw values, or those values in the order of ``columns``.

    Attributes:
        columns: The features, in the training file's order.
        categories: For the columns that are categories, those that have an input of their own.
        scales: For the others, the mean and the factor that standardise them.
        quantiles: For some of those, values and the normal scores to which they are mapped first.
        flagged: The columns of numbers with a further input that says that they are missing.
        id: The column of ids.
        reading: How the training file's labels were read, for a later test file.
    """

    columns: list[str]
    categories: dict[str, list[str]]
    scales: dict[str, tuple[float, float] | None]
    quantiles: dict[str, tuple[list[float], list[float]]]
    flagged: list[str]
    id: str | None = field(default=None, compare=False)
    reading: dict[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def in_features(self) -> int:
        return len(self.scales) + len(self.flagged) + sum(map(len, self.categories.values()))

    def read(self, path: str | Path) -> Iterator[tuple[str, np.ndarray]]:
        seen, column, count = set[str](), None, 0
        unseen = Counter[str]()
        for table in stream_table(path):
            rows = self.encode(table, unseen)
            column = column if count else self.id_column(table)
            yield from zip(read_ids(table, column, seen, count), rows, strict=True)
            count += len(table)
        report_unseen(path, unseen)

    def id_column(self, table: Table) -> str | None:
        """The ids of a new file: in the column that training had, or in one that looks like it."""
        if self.id == "none":
            return None
        labels = self.reading.get("labels")
        own = map(table.find, labels if isinstance(labels, list) else ())
        taken = {*table.require(self.columns), *table.labels, *filter(None, own)}
        return (self.id and table.find(self.id)) or find_id(table, None, taken)

    def encode(self, table: Table, unseen: Counter[str] | None = None) -> Encoded:
        """Each row as its scaled numbers, NaN where missing, and then its categories' inputs.

        ``unseen`` gains the count of each column's cells whose category has no input.
        """
        own = dict(zip(self.columns, table.require(self.columns), strict=True))
        rows = np.empty((len(table), len(own)), np.float32)
        numbers = list(self.scales)
        for start in range(0, len(numbers), _BAND):
            band = [
                self._scaled(name, table.numbers(own[name]))
                for name in numbers[start : start + _BAND]
            ]
            rows[:, start : start + len(band)] = np.array(band, np.float32).T
        first = len(self.scales) + len(self.flagged)
        for place, (name, known) in enumerate(self.categories.items(), len(numbers)):
            cells, codes = category_levels(table, own[name])
            inputs = {cell: first + number for number, cell in enumerate(known)}
            resaved = {_resaved(cell): number for cell, number in inputs.items()}
            found = [inputs.get(cell, resaved.get(_resaved(cell), -1)) for cell in cells]
            rows[:, place] = np.array(found)[codes]
            first += len(known)
            if unseen is not None:
                unseen[name] += int((rows[:, place] < 0).sum())
        return rows.view(Encoded)

    def prepare(self, samples: Sequence[Any], device: torch.device | str = "cpu") -> Sequence[Any]:
        if hasattr(samples, "to_dict"):
            raise ValueError('expected a list of rows; pass frame.to_dict("records")')
        if not len(samples) or isinstance(samples, Encoded) or isinstance(samples[0], Encoded):
            return samples
        if isinstance(samples[0], Mapping):
            names = dict.fromkeys(name for sample in samples for name in sample)
            columns = {str(name): [sample.get(name) for sample in samples] for name in names}
        elif any(len(sample) != len(self.columns) for sample in samples):
            raise ValueError(f"expected {len(self.columns)} values a row: {listed(self.columns)}")
        else:
            rows = samples.numpy(force=True) if isinstance(samples, Tensor) else samples
            turned: Any = rows.T if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
            columns = dict(zip(self.columns, turned, strict=True))
        arrays = {name: _array(values) for name, values in columns.items()}
        return list(self.encode(from_arrow("the samples", pa.table(arrays))))

    def collate(self, samples: Sequence[np.ndarray]) -> Tensor:
        rows = np.array(samples, np.float32).reshape(len(samples), len(self.columns))
        count = len(self.scales)
        batch = np.zeros((len(rows), self.in_features), np.float32)
        missing = np.isnan(rows[:, :count])
        np.copyto(batch[:, :count], rows[:, :count], where=~missing)
        batch[:, count : count + len(self.flagged)] = missing[:, self._flagged_places]
        owners, places = np.nonzero(rows[:, count:] >= 0)
        batch[owners, rows[owners, count + places].astype(np.intp)] = 1
        return torch.from_numpy(batch)

    def __repr__(self) -> str:
        digest = zlib.crc32(repr((self.categories, self.scales, self.quantiles)).encode())
        return f"{len(self.columns)} columns ({listed(self.columns, 3)}; fitted as {digest:08x})"

    def _scaled(self, name: str, values: np.ndarray) -> np.ndarray:
        if name in self.quantiles:
            values = np.interp(values, *self.quantiles[name])
        if (scale := self.scales[name]) is None:
            return values
        scaled = np.subtract(values, scale[0], dtype=np.float64)
        scaled *= scale[1]
        return scaled.clip(-_FARTHEST, _FARTHEST, out=scaled)

    @cached_property
    def _flagged_places(self) -> np.ndarray:
        flagged = set(self.flagged)
        return np.flatnonzero([name in flagged for name in self.scales])


def report_unseen(path: str | Path, unseen: Counter[str]) -> None:
    if counts := [f"{name} ({count} rows)" for name, count in unseen.most_common() if count]:
        logger.warning("%s: new or rare categories are read as none, in %s", path, listed(counts))


def category_levels(table: Table, name: str) -> tuple[list[str], np.ndarray]:
    """A column's levels, the same in any letter case, and whether written as 1 or as 1.0."""
    cells, codes = table.levels(name)
    plain = (re.sub(r"(?<=\d)\.0$", "", fold(cell)) for cell in cells)
    return ["" if cell in ("?", "nan") else cell for cell in plain], codes


def _resaved(category: str) -> str:
    """A category without what a spreadsheet may lose: a letter's case and a code's first zeros."""
    return category.lstrip("0") or "0" if category.isdigit() else category.lower()


def _array(values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:  # Numbers among text.
        return pa.array([None if value is None else str(value) for value in values])
