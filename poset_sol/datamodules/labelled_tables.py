"""Tables of labelled rows: their hierarchy, targets and splits, whatever the samples are."""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from poset_sol.datamodules.inputs import Inputs
from poset_sol.datamodules.label_columns import find_label_columns, mulan_file, read_label_cells
from poset_sol.datamodules.label_file import read_label_file
from poset_sol.datamodules.label_lookup import LabelLookup, artificial_roots
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.splitting import SPLITS, TEST, TRAIN, VAL, divide, group_samples
from poset_sol.datamodules.targets import Targets, find_targets
from poset_sol.io.splits import SPLIT_NAMES
from poset_sol.io.table import Table, heading, listed
from poset_sol.io.tables import read_table
from poset_sol.io.taxonomy import Taxonomy, from_clus, read_mulan, read_taxonomy

logger = logging.getLogger(__name__)

_FILE = re.compile(r".+\.(xml|csv|tsv|txt|parquet|npz|arff|obo)(\.gz)?", re.IGNORECASE)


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
        label_columns: The label columns of the first; none if the labels have their own file.
        poset: The labels that a model learns.
        target: Boolean ``[rows, labels]``, closed over ancestors.
        partial: Whether the hierarchy's file has more labels than ``poset``.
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
        self.label_separator = label_separator
        self._split = np.concatenate([self._given_splits(split) for split in self.tables])
        if train_on_val:
            self._split[self._split == VAL] = TRAIN

        found, taxonomy = self._read(
            labels, None if hierarchy is None else str(hierarchy), not_labels
        )
        if unlabelled := np.count_nonzero(found.unlabelled):
            logger.warning("%d rows whose labels are unknown are left out.", unlabelled)
            self._split[found.unlabelled] = -1
        kept = self._learned(found, taxonomy, min_count)
        names = [found.poset.elements[node] for node in kept]
        self.partial = taxonomy is not None and len(kept) < len(found.poset)
        whole = len(kept) == len(found.poset)
        self.poset = (
            trained.poset if trained else found.poset if whole else found.poset.restrict(names)
        )
        self.target, self._ignored = found.true[:, kept], found.unknown[:, kept]
        self._missing = np.diff(found.true.indptr) - np.diff(self.target.indptr)
        self._taxonomy = taxonomy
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
        own = [contents[row] for row in pool]
        # Where most rows repeat, as with a few categories, that is the data's nature and no leak.
        distinct = 2 * len(seen := set(own)) > len(own)
        if distinct:
            for part in VAL, TEST:
                rows = np.flatnonzero(split == part)
                if copies := sum(contents[row] in seen for row in rows):
                    logger.warning(
                        "%d of %d %s rows repeat a training row.", copies, len(rows), SPLITS[part]
                    )
        for part, share in (TEST, test_fraction), (VAL, val_fraction):
            pool = np.flatnonzero(split == TRAIN)
            if share and len(pool) and part not in split:
                groups = group_samples([contents[row] for row in pool]) if distinct else pool
                split[pool[divide(groups, [1 - share, share], seed + part - VAL) == 1]] = part
        if not (self.trained or TRAIN in split):
            raise ValueError(f"{self.tables['train'].path}: no row is left to train on")
        return {name: np.flatnonzero(split == part) for part, name in enumerate(SPLITS)}

    def schema(self, inputs: Inputs, training: np.ndarray, contents: Sequence[bytes]) -> Schema:
        """The schema of a model that trains on the rows ``training``."""
        digest = hashlib.sha256(b"".join(sorted(contents[row] for row in training))).hexdigest()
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
        """Each row's split: its file's, unless a column of the training file says otherwise."""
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
                if split == "train":
                    return np.array([SPLITS.index(part) for part in parts if part])[codes]
        return np.full(len(table), SPLITS.index(split))

    def _read(
        self,
        labels: str | Sequence[str] | None,
        hierarchy: str | None,
        not_labels: Callable[[Table], Sequence[str]],
    ) -> tuple[Targets, Taxonomy | None]:
        tables = list(self.tables.values())
        first = tables[0]
        file = mulan_file(first) if labels is None else None
        if isinstance(labels, str | Path):
            is_file = not first.find(str(labels)) and _FILE.fullmatch(str(labels))
            file, labels = (Path(labels), None) if is_file else (None, [str(labels)])
        taxonomy = None if hierarchy in (None, "none", "paths") else read_taxonomy(str(hierarchy))
        if file and ".obo" in file.suffixes:
            raise ValueError(f"{file} is a hierarchy: give it as --data.hierarchy")
        if file and file.suffix.lower() == ".xml":
            named, file = read_mulan(file), None
            labels = first.require(named.elements)
            if hierarchy is None and named.covers.size:
                taxonomy = Taxonomy(named)

        known = taxonomy or (Taxonomy(self.trained.poset) if self.trained else None)
        lookup = LabelLookup(known) if known else None
        is_label = (lambda text: bool(lookup.find(text))) if lookup else None
        self.label_columns: list[str] = []
        if file:
            keys = [(table, not_labels(table)[:1]) for table in tables]
            cells = read_label_file(file, keys, self.label_separator, is_label)
        else:
            cells = []
            for split, table in self.tables.items():
                columns = find_label_columns(table, labels, not_labels(table))
                self.columns[split] += columns
                cells.append(read_label_cells(table, columns, self.label_separator, is_label))
                if table is first:
                    self.label_columns, self.label_separator = columns, cells[0].separator
                    # Lists of numbers spread over other columns in each file.
                    spread = [key for key, group in table.groups.items() if group == columns]
                    labels = self.label_columns = spread or columns
                    if is_label is None and not cells[0].indicators:
                        is_label = set(cells[0].names).__contains__
        entries = list(dict.fromkeys(entry for table in tables for entry in table.hierarchy))
        if hierarchy is None and entries and first.hierarchy:
            written = [name for each in cells for name in each.names]
            taxonomy = Taxonomy(from_clus(first.path, entries, written))
            self._declared = set(from_clus(first.path, first.hierarchy, written))
        seed = self.trained.poset if self.trained else None
        return find_targets(tables, cells, taxonomy, hierarchy, seed), taxonomy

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
        if hasattr(self, "_declared"):
            kept &= [label in self._declared for label in found.poset]
        if not counts[kept].any():
            path = self.tables["train"].path
            raise ValueError(f"{path}: no label is true for {max(min_count, 1)} or more rows")
        return np.flatnonzero(kept)

    def _report_unlearned(self, found: Targets, kept: np.ndarray) -> None:
        for part in VAL, TEST:
            rows = self._split == part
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
