"""The labels that each row lists: in one cell, as indicator columns, or as levels of a path."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from poset_sol.io.arff import QUOTED
from poset_sol.io.numbers import MISSING, trimmed
from poset_sol.io.table import Table

IsLabel = Callable[[str], object]
_TRUE, _FALSE, _BLANK, _UNKNOWN, _MINUS, _OTHER = range(6)
_INDICATORS = {
    **dict.fromkeys(MISSING, _UNKNOWN),
    **dict.fromkeys(["1", "1.0", "1,0", "+1", "true", "t", "yes", "y", "x"], _TRUE),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], _FALSE),
    **{"": _BLANK, "-": _BLANK, "-1": _MINUS, "-1.0": _MINUS},
}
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
    """Read one column of lists, or several columns of indicators, or of a path's levels.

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
        separator = separator or ("@" if table.hierarchy else _separator(cells, is_label))
        if is_label and separator and not any(separator in cell for cell in cells):
            other = _separator(cells, is_label)  # This file may be written unlike the first.
            parts = [p.strip() for c in cells if other and other in c for p in _split(c, other)]
            if parts and 2 * sum(bool(is_label(part)) for part in parts) >= len(parts):
                separator = other
        if separator and not any(cell[0] in "[{(" for cell in cells if cell):
            lists = pc.split_pattern(pa.array(cells, pa.large_string()), separator)
        else:
            lists = [_split(cell, separator) for cell in cells]
        return _from_lists(lists, codes)._replace(separator=separator)
    states = np.stack([_states(table, name) for name in columns])
    others = (states == _OTHER).any(axis=1)
    if not others.any():
        return _from_indicators(table, columns, states)
    rows = zip(*map(table.text, columns), strict=True)
    if list(columns) in table.groups.values() and np.all(table.numbers(columns[0]) % 1 == 0):
        return _from_lists(list(rows))  # Lists of label numbers, all of one length.
    fractional = pa.types.is_floating(table.columns[columns[0]].type)
    if 2 * (states == _OTHER).sum() <= (states != _BLANK).sum() or fractional:
        place, row = np.argwhere(states == _OTHER)[0]
        found = table.text(columns[place])[row][:40]
        raise ValueError(f"{table.where(row)}: {columns[place]!r} must be 0 or 1, not {found!r}")
    return _from_lists([[" > ".join(c for c in row if c.lower() not in MISSING)] for row in rows])


def is_indicator(table: Table, name: str) -> bool:
    return _OTHER not in _states(table, name)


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
    false, minus = (states == _FALSE).any(), states == _MINUS
    if false and minus.any():
        place, row = np.argwhere(minus)[0]
        raise ValueError(
            f"{table.where(row)}: {columns[place]!r} is -1, and other cells are 0; "
            "write 1 for true, 0 for false and ? for unknown"
        )
    unknown = states == _UNKNOWN
    if false or minus.any():  # Where only the true cells are marked, the blank ones are false.
        unknown |= states == _BLANK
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


def _separator(cells: list[str], is_label: IsLabel | None) -> str | None:
    def is_list(cell: str) -> bool:
        return not (_is_bracketed(cell) or (is_label and is_label(cell)))

    for mark in ";|\n@,":
        if any(mark in cell and is_list(cell) for cell in cells):
            return (
                None if mark == "," and _commas_are_in_names(list(filter(is_list, cells))) else mark
            )
    lists = [cell.split() for cell in cells if cell and ">" not in cell and is_list(cell)]
    words = {word for words in lists for word in words}
    if max(map(len, lists), default=0) < 2:
        return None
    if is_label:
        return " " if all(map(is_label, words)) else None
    # Names of several words seldom outnumber their words, but lists of labels do.
    return " " if len(lists) > len(words) and len(set(map(len, lists))) > 1 else None


def _commas_are_in_names(cells: list[str]) -> bool:
    """Whether, as in ``Food, Drink > Tea``, the words about each comma occur only together."""
    neighbours = defaultdict(set)
    joints = set()
    for cell in cells:
        if "," in cell.replace(", ", ""):
            return False
        for step in re.split("[>/]", cell):
            words = ["", *map(str.strip, step.split(",")), ""]
            joints |= set(pairwise(words[1:-1]))
            for left, right in pairwise(words):
                neighbours[left, "after"].add(right)
                neighbours[right, "before"].add(left)
    together = all(
        len(neighbours[a, "after"]) == len(neighbours[b, "before"]) == 1 for a, b in joints
    )
    return together and any(re.search(r"[>/&]|\w \w", cell) for cell in cells if "," in cell)


def _split(cell: str, separator: str | None) -> list[str]:
    if not _is_bracketed(cell):
        return cell.split(separator) if separator else [cell]
    inside = cell[1:-1].strip()
    if inside[:1] in ("'", '"'):
        return [_literal(text) for text in re.findall(QUOTED, inside)] or [cell]
    return inside.split("," if "," in inside or not inside[:1].isdigit() else None)


def _is_bracketed(cell: str) -> bool:
    """Whether a cell is a list as JSON, Python or NumPy print it."""
    ends = cell[:1] + cell[-1:]
    return ends in ("[]", "{}") or cell == "()" or (ends == "()" and cell[1] in "'\"")


def _literal(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]
    try:  # JSON writes a slash escaped, and a rare character as two halves.
        value = ast.literal_eval(text.replace("\\/", "/"))
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (SyntaxError, ValueError):
        return text[1:-1]
