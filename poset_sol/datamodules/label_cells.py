"""The labels that each row lists: in one cell, as indicator columns, or as levels of a path."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from poset_sol.datamodules.label_separators import IsLabel, separated, split_cell
from poset_sol.io.numbers import MISSING, trimmed
from poset_sol.io.table import Table

_TRUE, _FALSE, _BLANK, _UNKNOWN, _MINUS, _OTHER = range(6)
_INDICATORS = {
    **dict.fromkeys(MISSING, _UNKNOWN),
    **dict.fromkeys(["1", "1.0", "1,0", "+1", "true", "t", "yes", "y", "x"], _TRUE),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], _FALSE),
    **{"": _BLANK, "-": _BLANK, "-1": _MINUS, "-1.0": _MINUS},
}
_LEVEL = re.compile(r"(level|lvl|tier|depth|\bl)[\W_]*\d", re.IGNORECASE)
_UNLABELLED = ("?", "n/a", "#n/a", "nan", "null", "<na>")


class LabelCells(NamedTuple):
    """What a table's rows say, before any hierarchy.

    Attributes:
        names: The labels as they are written.
        true: Boolean ``[rows, names]``.
        unknown: In the same shape, the cells that are not known.
        unlabelled: The rows of which nothing is known.
        indicators: Whether the names are columns.
        separator: What parts the labels in a cell, if some cell has several.
    """

    names: list[str]
    true: sparse.csr_array
    unknown: sparse.csr_array
    unlabelled: np.ndarray
    indicators: bool = False
    separator: str | None = None


def read_label_cells(
    table: Table,
    columns: Sequence[str],
    separator: str | None = None,
    is_label: IsLabel | None = None,
) -> LabelCells:
    """Read one column of lists, or several of indicators, of a path's levels or of a label each.

    Args:
        table: The rows.
        columns: Those of its columns that hold labels.
        separator: Parts the labels in a cell; by default it is found.
        is_label: Knows the hierarchy's labels, so that those with a comma or a space stay whole.
    """
    if len(columns) == 1 and table.is_list(columns[0]):
        return _from_lists(table.columns[columns[0]])
    if len(columns) == 1:
        cells, codes = table.levels(columns[0])
        given = separator or ("@" if table.hierarchy else None)
        cells, separator = separated(cells, given, is_label)
        if separator and not any(cell[0] in "[{(" for cell in cells if cell):
            lists = pc.split_pattern(pa.array(cells, pa.large_string()), separator)
        else:
            lists = [split_cell(cell, separator) for cell in cells]
        return _from_lists(lists, codes)._replace(separator=separator)
    states = np.stack([_states(table, name) for name in columns])
    if _OTHER not in states:
        return _from_indicators(table, columns, states)
    places: dict[tuple[str, ...], int] = {}
    rows = zip(*map(table.text, columns), strict=True)
    codes = np.array([places.setdefault(row, len(places)) for row in rows])
    if list(columns) in table.groups.values() and np.all(table.parse(columns[0])[0] % 1 == 0):
        return _from_lists(list(places), codes)  # Lists of label numbers, all of one length.
    names = [[cell for cell in row if cell.lower() not in MISSING] for row in places]
    form = _form(table, columns, states, names, is_label)
    if form == "indicators":
        place, row = np.argwhere(states == _OTHER)[0]
        found = table.text(columns[place])[row][:40]
        raise ValueError(
            f"{table.where(row)}: {columns[place]!r} must be 0 or 1, not {found!r}; "
            "if the columns are the levels of a path, head them level1, level2, ..."
        )
    if form == "levels":
        for code, (first, *others) in enumerate(places):
            if names[code] and not first:
                where = table.where(int((codes == code).argmax()))
                raise ValueError(f"{where}: {columns[0]!r} is empty; give every row its top level")
            below = [cell for cell in others if cell.lower() not in MISSING]
            names[code] = [" > ".join([first, *below]) if names[code] else first and "?"]
    return _from_lists(names, codes)


def is_indicator(table: Table, name: str) -> bool:
    return _OTHER not in _states(table, name)


def _form(
    table: Table,
    columns: Sequence[str],
    states: np.ndarray,
    rows: list[list[str]],
    is_label: IsLabel | None,
) -> Literal["levels", "labels", "indicators"]:
    """What several columns are that hold more than 0 and 1, from the names in each distinct row."""
    if any(map(_LEVEL.search, columns)):
        return "levels"
    mostly_marks = (states == _OTHER).sum() <= np.isin(states, (_TRUE, _FALSE, _MINUS)).sum()
    if mostly_marks or (table.parse(columns[0])[0] % 1 > 0).any():
        return "indicators"
    several = [row for row in rows if len(row) > 1]
    if is_label:  # A short file may not show its form, but the labels that we know do.
        paths = sum(bool(is_label(" > ".join(row))) for row in several)
        lists = sum(all(map(is_label, row)) for row in several)
        if paths or lists:
            return "levels" if 2 * paths >= lists else "labels"
    firsts, later = {row[0] for row in rows if row}, {name for row in rows for name in row[1:]}
    if 2 * len(firsts & later) < len(later) or not later:
        return "levels"
    # The columns share their words: either labels, or marks such as "ja" and "nein".
    repeats = sum(len(set(row)) < len(row) for row in several)
    return "indicators" if 10 * repeats > len(several) else "labels"


def _states(table: Table, name: str) -> np.ndarray:
    if table.is_list(name):
        return np.full(len(table), _OTHER, np.int8)
    if not table.is_text(name):
        values, _ = table.parse(name)
        tests = [values == 1, values == 0, values == -1, np.isnan(values)]
        return np.select(tests, [_TRUE, _FALSE, _MINUS, _BLANK], _OTHER).astype(np.int8)
    cells, codes = table.levels(name)
    return np.array([_INDICATORS.get(cell.lower(), _OTHER) for cell in cells], np.int8)[codes]


def _from_indicators(table: Table, columns: Sequence[str], states: np.ndarray) -> LabelCells:
    false, minus = states == _FALSE, states == _MINUS
    if false.any() and minus.any():
        place, row = np.argwhere(minus)[0]
        raise ValueError(
            f"{table.where(row)}: {columns[place]!r} is -1, and other cells are 0; "
            "write 1 for true, 0 for false and ? for unknown"
        )
    unknown, blank = states == _UNKNOWN, states == _BLANK
    # Where only the true cells are marked, but for a stray "no", the blank ones are false.
    if 10 * (false | minus).sum() > min(blank.sum(), (states == _TRUE).sum()):
        unknown |= blank
    true, hidden = (sparse.csr_array(cells).T.tocsr() for cells in (states == _TRUE, unknown))
    return LabelCells(list(columns), true, hidden, unknown.all(axis=0), indicators=True)


def _from_lists(lists: Sequence[Sequence[str]], codes: np.ndarray | None = None) -> LabelCells:
    """The labels in each of the lists, or in ``lists[codes]``."""
    array = lists if isinstance(lists, pa.Array) else pa.array(lists, pa.list_(pa.large_string()))
    encoded = trimmed(array.flatten()).fill_null("").dictionary_encode()
    names, columns = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    rows = np.arange(len(array)).repeat(lengths)
    true = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(array), len(names)))
    unknown = np.array([name.lower() in _UNLABELLED for name in names], bool)
    unlabelled = true @ unknown
    kept = np.flatnonzero(~unknown & np.array(list(map(bool, names)), bool))
    true = true[:, kept]
    unlabelled &= np.diff(true.indptr) == 0
    if codes is not None:
        true, unlabelled = true[codes], unlabelled[codes]
    return LabelCells(
        [names[i] for i in kept], true, sparse.csr_array(true.shape, dtype=bool), unlabelled
    )
