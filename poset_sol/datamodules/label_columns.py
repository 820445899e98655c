"""Which columns of a table hold its labels, and the names that each row lists there."""

import ast
import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poset_sol.io.arff import QUOTED
from poset_sol.io.npz import LABEL_MATRIX
from poset_sol.io.numbers import MISSING
from poset_sol.io.table import Table, heading, listed
from poset_sol.io.taxonomy import read_mulan

_HEADINGS = (
    "labels?|labelset|labellist|labelpaths?",
    "targets?|class|classes|y",
    "tags?|paths?|(go)?terms?|taxonomy|category|categories|categorypath|topics?|genres?",
)
_PREFIXED = re.compile(r"(?:label|target|class|tag|y)(?:[_ :.-]+(.+)|(\d+))", re.IGNORECASE)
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


def mulan_file(table: Table) -> Path | None:
    """The XML file beside an ARFF file whose name starts the same and whose labels it has."""
    path = Path(table.path)
    if ".arff" in path.name.lower() and not table.labels:
        beside = [file for file in path.parent.iterdir() if file.suffix.lower() == ".xml"]
        named = [file for file in beside if path.name.lower().startswith(file.stem.lower())]
        if named:
            return max(named, key=lambda file: len(file.name))
        if len(beside) == 1 and all(map(table.find, read_mulan(beside[0]))):
            return beside[0]
    return None


def find_label_columns(
    table: Table, wanted: Sequence[str] | None, taken: Collection[str] = ()
) -> list[str]:
    """The columns that ``wanted`` gives by name, pattern or range, or else by a usual heading."""
    free = [name for name in table.names if name not in taken]
    if wanted:
        return list(dict.fromkeys(c for name in wanted for c in _matching(table, name, free)))
    if table.labels:
        return list(table.labels)
    for key, group in table.groups.items():
        if re.fullmatch(LABEL_MATRIX, heading(key)):
            return group
    for tier, pattern in enumerate(_HEADINGS):
        found = [name for name in free if re.fullmatch(pattern, heading(name))]
        # A y beside an x is a coordinate.
        found = [name for name in found if heading(name) != "y" or not table.find("x")]
        if len(found) == 1:
            return found
        if found:
            raise ValueError(f"{table.path}: {listed(found)} may be the labels; set --data.labels")
        prefixed = [name for name in free if tier == 0 and _PREFIXED.fullmatch(name)]
        if len(prefixed) > 1 and all(_OTHER not in _states(table, name) for name in prefixed):
            return prefixed
    raise ValueError(
        f"{table.path}: which columns hold the labels? Set --data.labels to their names, or to "
        f"Mulan's XML file; the last columns are {listed(table.names[-5:])}"
    )


def without_prefix(name: str) -> str:
    """The label that an indicator column such as ``label_cat`` or ``Y[3]`` stands for."""
    match = _PREFIXED.fullmatch(name) or re.fullmatch(r".+\[(\d+)\]()", name)
    return match[1] or match[2] if match else name


def read_label_cells(
    table: Table,
    columns: Sequence[str],
    separator: str | None = None,
    is_label: Callable[[str], bool] | None = None,
) -> LabelCells:
    """Read one column of lists, or several columns of indicators, or of a path's levels.

    Args:
        table: The rows.
        columns: From :func:`find_label_columns`.
        separator: Parts the labels in a cell; by default it is found.
        is_label: Knows the hierarchy's labels, so that those with a comma or a space stay whole.
    """
    if len(columns) == 1 and table.is_list(columns[0]):
        lists = table.columns[columns[0]].to_pylist()
        return _from_lists([[text or "" for text in row or ()] for row in lists])
    if len(columns) == 1:
        cells, codes = table.levels(columns[0])
        separator = separator or ("@" if table.hierarchy else _separator(cells, is_label))
        lists = [_split(cell, separator) for cell in cells]
        return _from_lists(lists, codes)._replace(separator=separator)
    states = np.stack([_states(table, name) for name in columns])
    others = (states == _OTHER).any(axis=1)
    if not others.any():
        return _from_indicators(table, columns, states)
    rows = zip(*map(table.text, columns), strict=True)
    if list(columns) in table.groups.values() and np.all(table.numbers(columns[0]) % 1 == 0):
        return _from_lists(list(rows))  # Lists of label numbers, all of one length.
    if 2 * (states == _OTHER).sum() <= (states != _BLANK).sum() or not table.is_text(columns[0]):
        place, row = np.argwhere(states == _OTHER)[0]
        found = table.text(columns[place])[row][:40]
        raise ValueError(f"{table.where(row)}: {columns[place]!r} must be 0 or 1, not {found!r}")
    return _from_lists([[" > ".join(c for c in row if c.lower() not in MISSING)] for row in rows])


def _matching(table: Table, name: str, free: list[str]) -> list[str]:
    if found := table.find(name):
        return [found]
    if name in table.groups:
        return table.groups[name]
    if matches := [column for column in free if fnmatchcase(column.lower(), name.lower())]:
        return matches
    first, last = (table.find(end) for end in name.partition(":")[::2])
    if first and last and (run := table.names[table.names.index(first) :]).count(last):
        return run[: run.index(last) + 1]
    if "," in name:
        return [c for part in name.split(",") for c in _matching(table, part.strip(), free)]
    return table.require([name])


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
    numbers: dict[str, int] = {}
    columns, ends, unlabelled = [], [0], np.zeros(len(lists), bool)
    for place, texts in enumerate(lists):
        names = dict.fromkeys(name for text in texts if (name := text.strip()))
        if len(names) == 1 and next(iter(names)).lower() in _UNLABELLED:
            unlabelled[place] = True
        else:
            columns += [numbers.setdefault(name, len(numbers)) for name in names]
        ends.append(len(columns))
    cells = np.ones(len(columns), bool), np.array(columns, np.int64), np.array(ends)
    true = sparse.csr_array(cells, (len(lists), len(numbers)))
    if codes is not None:
        true, unlabelled = true[codes], unlabelled[codes]
    return LabelCells(list(numbers), true, sparse.csr_array(true.shape, dtype=bool), unlabelled)


def _separator(cells: list[str], is_label: Callable[[str], bool] | None) -> str | None:
    cells = [cell for cell in cells if cell and not _is_bracketed(cell)]
    if is_label:
        cells = [cell for cell in cells if not is_label(cell)]
    for mark in ";|\n@,":
        if any(mark in cell for cell in cells):
            return mark
    lists = [cell.split() for cell in cells if ">" not in cell]
    words = {word for words in lists for word in words}
    if max(map(len, lists), default=0) < 2:
        return None
    if is_label:
        return " " if all(map(is_label, words)) else None
    # Names of several words seldom outnumber their words, but lists of labels do.
    return " " if len(lists) > len(words) and len(set(map(len, lists))) > 1 else None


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
