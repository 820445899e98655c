"""What each column of a training table is: ids, numbers, categories, or nothing to learn from."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from poset_sol.datamodules.label_columns import without_prefix
from poset_sol.io.rows import ID
from poset_sol.io.table import Table, fold, heading, listed
from poset_sol.io.taxonomy import path_parts, path_separator
from poset_sol.order import Poset

logger = logging.getLogger(__name__)

_IDS = "ids?|identifier|[ug]uid|(sample|row|record|instance)id"
_NAMES = rf"{ID.headings}|name|key|index|idx|row|no\.?|nr\.?|#|file(name)?|unnamed:0|indexlevel0"
_CODE = re.compile(r"(?i:(^|[\W_])(ids?|[ug]uid))$|[a-z]I[Dd]$")
_OF_LABELS = re.compile(
    r"label|target|class|categor|tag|level|parent|leaf|path|taxon|^y\W?\d*$", re.IGNORECASE
)
_FEW = 32  # Distinct values that may be categories, whatever the number of rows.


def find_id(table: Table, wanted: str | None, taken: Collection[str] = ()) -> str | None:
    """The column of ids: ``wanted``, one so headed, or one like it whose cells all differ."""
    if wanted is not None:
        return None if wanted == "none" else table.require([wanted])[0]
    free = [name for name in table.names if name not in taken and not table.is_list(name)]
    for name in free:
        # A few values in many rows are a feature, such as the count of the word "id".
        if re.fullmatch(_IDS, heading(name)) and 10 * len(table.levels(name)[0]) > len(table):
            return name
    named = [name for name in free if _is_id_like(name)]
    for name in [
        *named,
        *(name for name in table.names[:1] if name in free and not _OF_LABELS.search(name)),
    ]:
        words = len(table.parse(name)[1])
        if name not in named and not words == len(table) > _FEW:
            continue
        cells, _ = table.levels(name)
        if len(cells) == len(table) and all(cells):
            if name in named and (words or all(map(str.isdigit, cells))):
                return name
            if name not in named and not any(" " in cell for cell in cells):
                return name
    return None


def read_ids(
    table: Table, column: str | None, seen: set[str] | None = None, before: int = 0
) -> list[str]:
    """Each row's id, which must not be among ``seen`` and joins them.

    Without a column, rows are numbered on from the ``before`` that earlier parts of the file had.
    """
    if not column:
        return list(map(str, range(before + 1, before + len(table) + 1)))
    seen = set() if seen is None else seen
    ids = table.text(column)
    for row, name in enumerate(ids):
        if not name or name in seen:
            problem = f"the id {name[:40]!r} occurs twice" if name else "no id"
            raise ValueError(f"{table.where(row)}: {problem} in the column {column!r}")
        seen.add(name)
    return ids


def sort_columns(
    table: Table,
    candidates: Sequence[str],
    categorical: Collection[str],
    labels: tuple[Poset, sparse.csr_array] | None,
) -> tuple[list[str], list[str]]:
    """The columns of numbers and those of categories.

    Args:
        table: The training file.
        candidates: Its columns that are neither ids nor labels.
        categorical: Those that are categories, whatever they hold.
        labels: The labels and the table's targets. With them, columns are left out that give the
            labels away, that number the rows, or that are free text.
    """
    kinds, left_out = {}, defaultdict(list)
    giveaway = _Giveaway(*labels) if labels else None
    for name in candidates:
        if name.startswith("Unnamed: ") and table.columns[name].null_count == len(table):
            continue  # A spreadsheet's margin.
        forced = name in categorical or name in table.nominal
        if giveaway and table.is_list(name):
            left_out["lists of unequal lengths"].append(name)
            continue
        is_number = not forced and _is_number(table, name)
        if giveaway and giveaway.is_in(table, name, is_number):
            left_out["the labels again"].append(name)
        elif giveaway and is_number and _is_counter(table, name):
            left_out["ids or row numbers"].append(name)
        elif giveaway and not (is_number or name in categorical) and _is_text(table, name):
            left_out["ids, dates or free text"].append(name)
        else:
            kinds[name] = is_number
    for reason, names in left_out.items():
        logger.warning(
            "Not used, as they seem to be %s: %s. --data.features names the columns to use.",
            *(reason, listed(names)),
        )
    if not kinds:
        raise ValueError(f"{table.path}: no column is left to learn from")
    return [n for n in kinds if kinds[n]], [n for n in kinds if not kinds[n]]


def _is_id_like(name: str) -> bool:
    return bool(re.fullmatch(_NAMES, heading(name)) or _CODE.search(name))


def _is_number(table: Table, name: str) -> bool:
    """Whether a column is a quantity. If a few cells of one are words, reading it then fails."""
    values, words = table.parse(name)
    if not (len(words) or table.is_text(name) or _CODE.search(name)):
        return True
    if not len(words) and (values[:_FEW] > np.floor(values[:_FEW])).any():
        return True
    numbers = values[np.isfinite(values)]
    if len(words) > len(numbers):
        return False
    if (numbers != np.rint(numbers)).any():
        return True
    cells, _ = table.levels(name)
    if _CODE.search(name) or any(re.fullmatch(r"0\d+", cell) for cell in cells):
        return False
    return len(words) <= 1 < len(numbers) or not len(words) or len(cells) > _FEW


def _is_counter(table: Table, name: str) -> bool:
    """Whether a column holds distinct whole numbers that ascend, crowd or are headed like ids."""
    values, _ = table.parse(name)
    opening = values[:_FEW]
    if (opening != np.rint(opening)).any() or len(set(opening.tolist())) < len(opening):
        return False
    # Measurements this crowded would have some two equal, but for a chance of 1 in 20,000.
    count, span = len(values), np.ptp(values) + 1
    crowded = count**2 > 20 * span or count == span >= 8
    ascending = count > _FEW and bool((np.diff(values) > 0).all())
    return (crowded or ascending or _is_id_like(name)) and len(np.unique(values)) == count


def _is_text(table: Table, name: str) -> bool:
    """Whether most of a column's cells occur in it once."""
    cells, codes = table.levels(name)
    counts = np.bincount(codes)[[bool(cell) for cell in cells]]
    return 2 * (counts == 1).sum() > counts.sum() and len(counts) > 2


class _Giveaway:
    """Tells the columns that restate the labels.

    That a column predicts them perfectly is not enough: its name or its cells must also say so.
    """

    def __init__(self, poset: Poset, target: sparse.csr_array) -> None:
        self.target, separator = target, path_separator(poset.elements)
        self.nodes = defaultdict(list)
        for node, label in enumerate(poset.elements):
            for name in {label, path_parts(label, separator)[-1]}:
                self.nodes[fold(name)].append(node)
        self.sets = target @ np.random.default_rng(0).integers(1 << 40, size=len(poset))

    def is_in(self, table: Table, name: str, is_number: bool) -> bool:
        named = self.nodes.get(fold(name)) or self.nodes.get(fold(without_prefix(name)))
        if is_number and not (named or _OF_LABELS.search(name)):
            return False
        cells, codes = table.levels(name)
        if len(cells) < 2:
            return False
        if named or _OF_LABELS.search(name):
            sets = len(np.unique(self.sets))
            same_for_a_set = len(np.unique(np.stack([self.sets, codes]), axis=1).T) == sets
            if same_for_a_set and 2 * sets <= len(codes):
                return True
        # A single letter or digit is too often a label's name by chance.
        meant = [self.nodes.get(fold(cell), []) if len(cell) > 1 else [] for cell in cells]
        if is_number or not all(
            nodes or not cell for cell, nodes in zip(cells, meant, strict=True)
        ):
            return False
        rows = np.flatnonzero(np.array(list(map(bool, cells)))[codes])[:1000]
        truth = self.target[rows].tolil().rows
        return all(
            set(true) & set(meant[codes[row]]) for row, true in zip(rows, truth, strict=True)
        )
