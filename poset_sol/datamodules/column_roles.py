"""What each column of a training table is: ids, numbers, categories, or nothing to learn from."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from poset_sol.datamodules.label_copies import LabelCopies, is_label_heading
from poset_sol.io.rows import ID
from poset_sol.io.table import Table, heading, listed

logger = logging.getLogger(__name__)

_IDS = "ids?|identifier|[ug]uid|(sample|row|record|instance)id"
_ROWS = r"index|idx|row|no\.?|nr\.?|#|unnamed:0|indexlevel0"
_NAMES = rf"(?!targets?$)({ID.headings}|name|key|sku|file(name)?|{_ROWS})"
_CODE = re.compile(r"(?i:(^|[\W_])(ids?|[ug]uid))$|[a-z]I[Dd]$")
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
    named.sort(key=lambda name: bool(re.fullmatch(_ROWS, heading(name))))  # A row's number last.
    for name in [
        *named,
        *(name for name in table.names[:1] if name in free and not is_label_heading(name)),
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
    copies: LabelCopies | None,
) -> tuple[list[str], list[str]]:
    """The columns of numbers and those of categories.

    Args:
        table: The training file.
        candidates: Its columns that are neither ids nor labels.
        categorical: Those that are categories, whatever they hold.
        copies: Knows the labels. With it, columns are left out that give them away, that number
            the rows, or that are free text or empty.
    """
    kinds, left_out = {}, defaultdict(list)
    for name in candidates:
        empty = table.columns[name].null_count == len(table)
        if empty and name.startswith("Unnamed: "):
            continue  # A spreadsheet's margin.
        if copies and (empty or table.is_list(name)):
            left_out["empty" if empty else "lists of unequal lengths"].append(name)
            continue
        is_number = not (name in categorical or name in table.nominal) and _is_number(table, name)
        if copies and copies.is_in(table, name, is_number):
            left_out["the labels again"].append(name)
        elif copies and is_number and _is_counter(table, name):
            left_out["ids or row numbers"].append(name)
        elif copies and not (is_number or name in categorical) and _is_text(table, name):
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
    """Whether a column holds distinct whole numbers that step evenly, crowd or are like ids."""
    values, _ = table.parse(name)
    opening = values[:_FEW]
    if (opening != np.rint(opening)).any() or len(set(opening.tolist())) < len(opening):
        return False
    count, steps = len(values), np.diff(np.sort(values))
    if not (steps > 0).all():
        return False
    # Measurements this crowded would have some two equal, but for a chance of 1 in 20,000.
    span = steps.sum() + 1
    crowded = count**2 > 20 * span or count == span >= 8
    return crowded or (count > _FEW and steps.min() == steps.max()) or _is_id_like(name)


def _is_text(table: Table, name: str) -> bool:
    """Whether most of a column's cells occur in it once."""
    cells, codes = table.levels(name)
    counts = np.bincount(codes)[[bool(cell) for cell in cells]]
    return 2 * (counts == 1).sum() > counts.sum() and len(counts) > 2
