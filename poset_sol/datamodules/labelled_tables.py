"""Tables of labelled rows: their hierarchy, targets and splits, whatever the samples are."""

import hashlib
import logging
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from poset_sol.datamodules.inputs import Inputs
from poset_sol.datamodules.label_lookup import artificial_roots
from poset_sol.datamodules.label_sources import read_label_sources
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.splitting import SPLITS, TEST, TRAIN, VAL, divide, group_samples
from poset_sol.datamodules.targets import Targets, find_targets
from poset_sol.io.splits import SPLIT_NAMES
from poset_sol.io.table import Table, heading, listed
from poset_sol.io.tables import read_table
from poset_sol.io.taxonomy import Taxonomy

logger = logging.getLogger(__name__)


class LabelledTables:
    """The labels of a training table and of optional validation and test tables.

    Rows are numbered through the tables in that order. The arguments are those of
    :class:`~poset_sol.datamodules.table.TableDataModule`, and:

    Args:
        files: The path, or ``None``, of ``train``, ``val`` and ``test``.
        not_labels: Gives a table's columns that are never labels, starting with its ids.
        trained: A model's schema, whose labels are then used. No training table is needed.

    Attributes:
        tables: The tables that were given, by split.
        columns: The columns of each that hold labels or splits.
        poset: The labels that a model learns.
        target: Boolean ``[rows, labels]``, closed over ancestors.
        reading: The ``labels``, ``hierarchy`` and ``label_separator`` with which to read a later
            test file.
    """

    def __init__(
        self,
        files: Mapping[str, str | Path | None],
        labels: str | Sequence[str] | None = None,
        hierarchy: str | Path | None = None,
        label_separator: str | None = None,
        min_count: int | None = None,
        not_labels: Callable[[Table], Sequence[str]] = lambda table: (),
        train_on_val: bool = False,
        trained: Schema | None = None,
    ) -> None:
        self.tables = {split: read_table(path) for split in SPLITS if (path := files.get(split))}
        if "train" not in self.tables and not (trained and self.tables):
            raise ValueError(f"give --data.{'test' if trained else 'train'}, the file to read")
        self.trained, self.train_on_val = trained, train_on_val
        self.columns: dict[str, list[str]] = {split: [] for split in self.tables}
        self._split = np.concatenate([self._given_splits(split) for split in self.tables])
        if train_on_val:
            self._split[self._split == VAL] = TRAIN

        tables, seed = list(self.tables.values()), trained.poset if trained else None
        hierarchy = None if hierarchy is None else str(hierarchy)
        sources = read_label_sources(tables, labels, hierarchy, label_separator, not_labels, seed)
        for own, columns in zip(self.columns.values(), sources.columns, strict=True):
            own += columns
        self._taxonomy = taxonomy = sources.taxonomy
        found = find_targets(tables, sources.cells, taxonomy, hierarchy, seed)
        if unlabelled := np.count_nonzero(found.unlabelled):
            logger.warning("%d rows whose labels are unknown are left out.", unlabelled)
            self._split[found.unlabelled] = -1
        kept = self._learned(found, taxonomy, min_count)
        whole = len(kept) == len(found.poset)
        names = [found.poset.elements[node] for node in kept]
        self.poset = seed or (found.poset if whole else found.poset.restrict(names))
        self.target, self._ignored = found.true[:, kept], found.unknown[:, kept]
        if unknown := self._ignored[self._split >= 0].nnz:
            logger.warning("%d label cells are blank or ?, and count as unknown.", unknown)
        self._missing = np.diff(found.true.indptr) - np.diff(self.target.indptr)
        # A hierarchy's file is needed again only for other names, or labels that the model lacks.
        if hierarchy and taxonomy:
            exact = not taxonomy.names and all(n in self.poset for n in sources.cells[0].names)
            hierarchy = None if whole and exact else str(Path(hierarchy).resolve())
        self.reading = {
            "labels": sources.labels,
            "hierarchy": hierarchy,
            "label_separator": sources.cells[0].separator,
        }
        self._report_unlearned(found, kept)

    def divide(
        self,
        contents: Sequence[bytes],
        val_fraction: float | None = None,
        test_fraction: float = 0.0,
        seed: int = 0,
    ) -> dict[str, np.ndarray]:
        """The rows of each split. One that no file or column gives is held out of training.

        Args:
            contents: Identifies each row's sample. Equal samples are held out together.
            val_fraction: By default 0.15, or 0 with ``train_on_val``.
            test_fraction: Likewise for the test split.
            seed: Chooses the rows.
        """
        if val_fraction is None:
            val_fraction = 0.0 if self.train_on_val else 0.15
        if not (min(val_fraction, test_fraction) >= 0 and val_fraction + test_fraction < 1):
            raise ValueError(
                "val_fraction and test_fraction must be at least 0, and sum to under 1"
            )
        split = self._split.copy()
        pool = np.flatnonzero(split == TRAIN)
        own = [contents[row] for row in pool.tolist()]
        # Where most rows repeat, as with a few categories, that is the data's nature and no leak.
        distinct = 2 * len(seen := set(own)) > len(own)
        if distinct:
            for part in VAL, TEST:
                rows = np.flatnonzero(split == part)
                if copies := sum(contents[row] in seen for row in rows.tolist()):
                    logger.warning(
                        "%d of %d %s rows repeat a training row.", copies, len(rows), SPLITS[part]
                    )
        for part, share in (TEST, test_fraction), (VAL, val_fraction):
            pool = np.flatnonzero(split == TRAIN)
            if share and len(pool) and part not in split:
                groups = (
                    group_samples([contents[row] for row in pool.tolist()]) if distinct else pool
                )
                split[pool[divide(groups, [1 - share, share], seed + part - VAL) == 1]] = part
        if not (self.trained or TRAIN in split):
            raise ValueError(f"{self.tables['train'].path}: no row is left to train on")
        return {name: np.flatnonzero(split == part) for part, name in enumerate(SPLITS)}

    def schema(self, inputs: Inputs, training: np.ndarray, contents: Sequence[bytes]) -> Schema:
        """The schema of a model that trains on the rows ``training``."""
        sums = np.fromiter(map(zlib.crc32, contents), "<u4", len(contents))
        digest = hashlib.sha256(np.sort(sums[training]).tobytes()).hexdigest()
        if self.trained:
            return replace(self.trained, training_digest=digest) if len(training) else self.trained
        known = len(training) - self._ignored[training].sum(axis=0)
        frequencies = self.target[training].sum(axis=0) / np.maximum(known, 1)
        names, ontology = self._taxonomy[1:] if self._taxonomy else ({}, None)
        return Schema(
            self.poset,
            inputs,
            torch.from_numpy(frequencies).float(),
            names=[names.get(label, label) for label in self.poset] if names else None,
            release=ontology.release if ontology else None,
            training_digest=digest,
            unscored=artificial_roots(self.poset, frequencies),
            measures="labels",
        )

    def labelled_set(
        self, rows: np.ndarray, ids: Sequence[str], samples: Sequence[Any], inputs: Inputs
    ) -> LabelledSet:
        """The given rows, out of the ``ids`` and ``samples`` of all."""
        chosen = rows.tolist()
        return LabelledSet(
            [ids[row] for row in chosen],
            samples[rows] if isinstance(samples, np.ndarray) else [samples[row] for row in chosen],
            inputs,
            self.target[rows],
            missing=self._missing[rows, None].astype(np.int64),
            ignored=self._ignored[rows] if self._ignored.nnz else None,
        )

    def _given_splits(self, split: str) -> np.ndarray:
        """Each row's split: its file's, unless a column says otherwise. -1 leaves it out."""
        table = self.tables[split]
        for name in table.names:
            if re.fullmatch("split|(sub|data)?set|partition|fold", heading(name)):
                cells, codes = table.levels(name)
                parts = [SPLIT_NAMES.get(cell.lower()) for cell in cells]
                if "train" not in parts:
                    continue
                if None in parts:
                    row = int((codes == parts.index(None)).argmax())
                    raise ValueError(f"{table.where(row)}: {name!r} is not train, val or test")
                self.columns[split].append(name)
                given = np.array([SPLITS.index(part) for part in parts if part])[codes]
                if split == "train":
                    return given
                # The file of all rows, given for one split: its training rows must not be scored.
                train = self.tables.get("train")
                if train and Path(train.path).samefile(table.path):
                    return np.full(len(table), -1)
                return np.where(given == SPLITS.index(split), given, -1)
        return np.full(len(table), SPLITS.index(split))

    def _learned(
        self, found: Targets, taxonomy: Taxonomy | None, min_count: int | None
    ) -> np.ndarray:
        """The model's labels among all. Those that only other files have are never learned."""
        if self.trained:
            if absent := [label for label in self.trained.poset if label not in found.poset]:
                raise ValueError(f"the hierarchy lacks the model's labels {listed(absent)}")
            return np.array([found.poset.index(label) for label in self.trained.poset])
        counts = found.true[self._split == TRAIN].sum(axis=0)
        if min_count is None:
            min_count = 0 if found.declared and not (taxonomy and taxonomy.ontology) else 1
        kept = counts >= min_count
        if not counts[kept].any():
            path = self.tables["train"].path
            raise ValueError(f"{path}: no label is true for {max(min_count, 1)} or more rows")
        return np.flatnonzero(kept)

    def _report_unlearned(self, found: Targets, kept: np.ndarray) -> None:
        for part in VAL, TEST:
            rows = self._split == part
            if rows.any() and SPLITS[part] in self.tables and not found.true[rows].nnz:
                raise ValueError(f"{self.tables[SPLITS[part]].path}: no row has a label")
            if not self._missing[rows].any():
                continue
            new = np.setdiff1d(found.true[rows].indices, kept)
            names = listed([found.poset.elements[node] for node in new], 3)
            if not self.target[rows].nnz:
                raise ValueError(f"the model has none of the {SPLITS[part]} labels: {names}")
            logger.warning(
                "%d %s rows have labels that the model lacks; they count against recall: %s",
                *(np.count_nonzero(self._missing[rows]), SPLITS[part], names),
            )
