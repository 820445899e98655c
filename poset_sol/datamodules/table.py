"""Anyone's table of features and labels."""

import logging
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.column_roles import find_id, read_ids, sort_columns
from poset_sol.datamodules.label_columns import find_label_columns
from poset_sol.datamodules.label_copies import LabelCopies
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.labelled_tables import LabelledTables
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.table_fitting import Scaling, fit_inputs, row_digests
from poset_sol.datamodules.table_inputs import (
    Encoded,
    TableInputs,
    report_unseen,
)
from poset_sol.io.table import Table, listed

logger = logging.getLogger(__name__)


class TableDataModule(PosetDataModule):
    """Features and labels from CSV, TSV, Parquet, npz or ARFF files.

    Categories, missing values and scales are fitted on the training rows and saved with the model.
    Testing uses the saved ones, so it needs only ``test``.

    Args:
        train: The training table. A ``split`` column in it may mark rows as val or test.
        val: The validation table; without one, part of the training rows is held out.
        test: The test table.
        labels: A column of lists or paths; columns of indicators or of a path's levels, by names,
            a pattern (``tag_*``) or a range (``first:last``); Mulan's XML file; or a table of ids
            and labels. By default what an ARFF file declares, or a column headed such as "labels".
        hierarchy: An edge list, a list of paths or an OBO file; ``paths`` for the labels' own; or
            ``none``. By default what an ARFF file declares, or else the labels' paths.
        id: The column of ids, or ``none`` to number the rows. By default it is found.
        features: The columns to learn from, by names or patterns. By default all but ids, free
            text and those that restate the labels.
        drop: Columns not to learn from.
        categorical: Columns of numbers that are categories.
        label_separator: What parts the labels in a cell. By default it is found.
        min_count: Learn the labels of at least this many training rows. By default all that a
            hierarchy or the columns list, but of an OBO file only those that occur.
        scaling: To mean 0 and variance 1; the same after mapping ranks to a normal distribution
            (``quantile``); or none.
        missing_indicators: A missing number is the mean. This adds an input that says so, for each
            column that has gaps in training.
        train_on_val: Train on the validation rows too. Unless ``val_fraction`` is given, there is
            then no validation: the last weights are kept, and no threshold is chosen.
        val_fraction: Share of the training rows held out if no validation rows are given; by
            default 0.15.
        test_fraction: The same for testing.
        split_seed: Chooses the rows that are held out.
        batch_size: Samples in a batch of one process.
        num_workers: Processes that assemble batches; 0 does it in the main one.
        min_batches: The training rows of a small table are cut into about this many batches.
    """

    def __init__(
        self,
        train: str | Path | None = None,
        val: str | Path | None = None,
        test: str | Path | None = None,
        labels: str | list[str] | None = None,
        hierarchy: str | Path | None = None,
        id: str | None = None,
        features: str | list[str] | None = None,
        drop: str | list[str] | None = None,
        categorical: str | list[str] | None = None,
        label_separator: str | None = None,
        min_count: int | None = None,
        scaling: Scaling = "standard",
        missing_indicators: bool = True,
        train_on_val: bool = False,
        val_fraction: float | None = None,
        test_fraction: float = 0.0,
        split_seed: int = 0,
        batch_size: int = 128,
        num_workers: int = 0,
        min_batches: int = 1,
    ) -> None:
        super().__init__(batch_size, num_workers)
        if min_batches < 1:
            raise ValueError(f"min_batches must be positive, got {min_batches}")
        self.min_batches = min_batches
        if scaling not in ("standard", "quantile", "none"):
            raise ValueError(f"scaling must be standard, quantile or none, got {scaling!r}")
        self.files = {"train": train, "val": val, "test": test}
        self.labels, self.hierarchy, self.label_separator = labels, hierarchy, label_separator
        self.id, self.features, self.drop, self.categorical = id, features, drop, categorical
        self.min_count, self.scaling, self.missing_indicators = (
            min_count,
            scaling,
            missing_indicators,
        )
        self.train_on_val, self.holdout = train_on_val, (val_fraction, test_fraction, split_seed)

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        trained = self.trained_schema(TableInputs)
        saved: Any = trained.inputs if trained else None
        reading = saved.reading if saved else {}
        data = LabelledTables(
            self.files,
            self.labels or reading.get("labels"),
            self.hierarchy or reading.get("hierarchy"),
            self.label_separator or reading.get("label_separator"),
            self.min_count,
            lambda table: [name] if (name := self._id_column(table, saved)) else [],
            self.train_on_val,
            trained,
        )
        tables = list(data.tables.values())
        key = self._id_column(tables[0], saved, data.columns[next(iter(data.tables))])
        numbers, categories = (
            (list(saved.scales), list(saved.categories)) if saved else self._features(data, key)
        )
        contents = [row for table in tables for row in row_digests(table, numbers, categories)]
        rows = data.divide(contents, *self.holdout)
        inputs = saved or self._fit(data, rows["train"], numbers, categories, key)

        ids, encoded = [], []
        for split, table in data.tables.items():
            unseen = Counter[str]()
            ids += read_ids(table, key and table.find(key))
            encoded.append(inputs.encode(table, None if split == "train" else unseen))
            report_unseen(table.path, unseen)
        samples: Any = (np.concatenate(encoded) if encoded[1:] else encoded[0]).view(Encoded)
        sets = {split: data.labelled_set(own, ids, samples, inputs) for split, own in rows.items()}
        if not saved:
            logger.info(
                "%d rows to fit, %d to validate and %d to test; %d features; %d labels: %s",
                *(*map(len, sets.values()), len(inputs.columns), len(data.poset)),
                listed(data.poset.elements),
            )
        return data.schema(inputs, rows["train"], contents), sets

    def _batch_size(self, split: str) -> int:
        part = -(-len(self.sets[split]) // self.min_batches)
        return min(self.batch_size, part) if split == "train" else self.batch_size

    def test_dataloader(self) -> Any:
        if not self.sets["test"]:
            raise ValueError("the test split is empty; give --data.test, the file to score")
        return super().test_dataloader()

    def _id_column(
        self, table: Table, saved: TableInputs | None, taken: list[str] | None = None
    ) -> str | None:
        if saved and self.id is None:
            return saved.id_column(table)
        named = [name for option in (self.labels, self.features) for name in _listed(option)]
        return find_id(table, self.id, {*(taken or ()), *table.labels, *named})

    def _features(self, data: LabelledTables, key: str | None) -> tuple[list[str], list[str]]:
        table = data.tables["train"]
        unused = {key, *data.columns["train"], *_named(table, self.drop)}
        wanted = set(_named(table, self.features) or table.names) - unused
        copies = LabelCopies(data.poset, data.target[: len(table)], data.columns["train"])
        candidates = [name for name in table.names if name in wanted]
        categorical = _named(table, self.categorical)
        return sort_columns(table, candidates, categorical, None if self.features else copies)

    def _fit(
        self,
        data: LabelledTables,
        training: np.ndarray,
        numbers: list[str],
        categories: list[str],
        key: str | None,
    ) -> TableInputs:
        tables = list(data.tables.values())
        starts = accumulate(map(len, tables), initial=0)
        parts = [
            (table, rows)
            for table, start in zip(tables, starts, strict=False)
            if len(rows := training[(training >= start) & (training < start + len(table))] - start)
            or table is tables[0]
        ]
        inputs = fit_inputs(parts, numbers, categories, self.scaling, self.missing_indicators)
        if not inputs.in_features:
            raise ValueError(f"{tables[0].path}: no column is left to learn from")
        return replace(inputs, id="none" if self.id == "none" else key, reading=data.reading)


def _named(table: Table, names: str | list[str] | None) -> list[str]:
    """The columns that an option gives, in the forms that ``labels`` takes."""
    return find_label_columns(table, _listed(names)) if names else []


def _listed(option: str | Path | list[str] | None) -> list[str]:
    return [str(option)] if isinstance(option, str | Path) else list(option or ())
