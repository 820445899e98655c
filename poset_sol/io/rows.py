"""The one reader of delimited rows, under annotations, predictions and every small table."""

import csv
import logging
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from poset_sol.io.text import open_text

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]
"""A line number and that line's cells."""

_LOOKAHEAD = 30
_COMMENT = ("#", "!", "sep=")  # The last is how a CSV file tells Excel its separator.
_INVISIBLE = re.compile("[\ufeff\u200b]")  # The BOMs of concatenated files; zero-width spaces.
_NOT_SEPARATING = re.compile(r'"[^"\t]*"|\b(?:sp|tr)\|\w+\|')
# What a spreadsheet would run as a formula, or this module would skip as a comment.
_NEEDS_GUARD = re.compile(r"'*(?:[=@#!]|sep=|[+-](?![0-9.]*$))")


class Column(NamedTuple):
    """A column of a table, with a pattern for the headings that it may have.

    Headings are matched in lower case, without spaces and punctuation.
    """

    name: str
    headings: str
    required: bool = True


ID = Column(
    "id",
    "ids?|(protein|entry|target|sequence|seq|gene|uniprot|uniprotkb|sample|query|member)"
    "(s|ids?|accession)?|accessions?|acc|identifier",
)
TERM = Column("term", "(go|hpo)?(term|label|class)(s|ids?)?|go|goid|hpoid|annotation")


def read_rows(path: str | Path, columns: Sequence[Column]) -> Iterator[Row]:
    """Stream the given columns of a table; see :func:`split_rows` and :func:`select_columns`."""
    width = sum(column.required for column in columns)
    return select_columns(path, split_rows(path, width), columns)


def split_rows(path: str | Path, width: int) -> Iterator[Row]:
    """Stream a file's rows as stripped cells, leaving out empty rows and comments (``#``, ``!``).

    The separator must split the opening rows into ``width`` cells or more. It is a tab, else the
    earliest of semicolon, comma and bar, else white space. Cells may be quoted.
    """
    with open_text(path) as file:
        lines = (
            (number, line if line.isascii() else _INVISIBLE.sub("", line))
            for number, line in enumerate(file, 1)
            if not line.startswith(_COMMENT) and not line.isspace()
        )
        ahead = deque(islice(lines, _LOOKAHEAD))
        separator = _separator([line for _, line in ahead], width)
        while current := ahead.popleft() if ahead else next(lines, None):
            number, line = current
            cells = line.split(separator)
            if '"' in line:
                ahead.extend(islice(lines, _LOOKAHEAD - len(ahead)))
                cells = _unquote(line, separator, ahead) or cells
            if "'" in line:
                cells = [c[1:] if c[:1] == "'" and _NEEDS_GUARD.match(c) else c for c in cells]
            cells = list(map(str.strip, cells))
            if any(cells):
                yield number, cells


def _separator(lines: list[str], width: int) -> str | None:
    lines = [_NOT_SEPARATING.sub("x", line) for line in lines]
    fitting = []
    for separator in "\t;,|":
        wide = [line for line in lines if line.count(separator) >= max(width - 1, 1)]
        if wide and (wide[-1] == lines[-1] or 2 * len(wide) >= len(lines)):
            fitting.append((separator != "\t", wide[-1].index(separator), separator))
    if fitting:
        return min(fitting)[-1]
    return None if width > 1 else "\t"


def _unquote(line: str, separator: str | None, ahead: deque[tuple[int, str]]) -> list[str] | None:
    """A row's cells, taking from ``ahead`` the lines that a quoted cell runs on to.

    None if the quotes do not pair up as quoting: then they are text, as in a GAF's protein names.
    """
    texts = chain([line], (text for _, text in ahead))
    reader = csv.reader(
        ((text.rstrip() if separator else " ".join(text.split())) + "\n" for text in texts),
        delimiter=separator or " ",
        skipinitialspace=True,
        strict=True,
    )
    try:
        cells = next(reader)
    except csv.Error:
        return None
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return cells


def select_columns(
    path: str | Path, rows: Iterable[Row], columns: Sequence[Column]
) -> Iterator[Row]:
    """Reduce rows to ``columns``, which a header may give in any order.

    Without a header the required columns come first, in order, and the others are absent: their
    cells are empty. A title above the table and repeats of the header are left out.

    Raises:
        ValueError: If a row lacks a required cell, or there are no rows.
    """
    rows = iter(rows)
    opening = list(islice(rows, _LOOKAHEAD))
    width = sum(column.required for column in columns)
    header: list[str] = []
    for position, (_, cells) in enumerate(opening):
        if places := _find_columns(cells, columns):
            header, start = cells, position
            break
    else:
        margin = min((cells.index(next(filter(None, cells))) for _, cells in opening), default=0)
        places = [*range(margin, margin + width), *[-1] * (len(columns) - width)]
        start = next((i for i, (_, cells) in enumerate(opening) if not is_title(cells)), 0)
    for number, cells in opening[:start]:
        if sum(map(bool, cells)) >= max(width, len(header)) and not is_title(cells):
            start = 0  # Data above the header, as when files are concatenated.
            break
        logger.warning("%s, line %d: skipped as a title", path, number)

    padding = [""] * (max(places) + 2)  # Place -1, an absent column, reads the padding.
    empty = True
    for number, cells in chain(opening[start:], rows):
        if cells == header:
            continue
        cells += padding
        chosen = [cells[place] for place in places]
        if "" in chosen[:width]:
            raise ValueError(
                f"{path}, line {number}: no {columns[chosen.index('')].name}; "
                f"expected the columns {', '.join(column.name for column in columns[:width])}"
            )
        empty = False
        yield number, chosen
    if empty:
        raise ValueError(f"{path}: no rows")


def _find_columns(cells: list[str], columns: Sequence[Column]) -> list[int] | None:
    """Where each column is, if ``cells`` is a header that names the required ones.

    Where two are named, one other may have any heading, if it stands in its usual place.
    """
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    places: list[int] = []
    for column in columns:
        matches = (i for i, text in enumerate(headings) if re.fullmatch(column.headings, text))
        places.append(next((i for i in matches if i not in places), -1))
    unnamed = [i for i, column in enumerate(columns) if column.required and places[i] < 0]
    named = sum(column.required for column in columns) - len(unnamed)
    if len(unnamed) == 1 and named >= 2 and unnamed[0] not in places:
        places[unnamed[0]] = unnamed[0]
    elif unnamed:
        return None
    return places


def is_title(cells: list[str]) -> bool:
    """Whether a row is one cell of several words."""
    first, *others = filter(None, cells)
    return " " in first and not others


def parse_number(cell: str) -> float:
    """A number with a decimal point, a decimal comma or a percent sign; NaN for anything else.

    Example:
        >>> parse_number("0.25"), parse_number("0,25"), parse_number("25%"), parse_number("high")
        (0.25, 0.25, 0.25, nan)
    """
    cell = cell.replace(",", ".")
    try:
        return float(cell[:-1].rstrip() + "e-2" if cell.endswith("%") else cell)
    except ValueError:
        return math.nan


def text_cell(text: str) -> str:
    r"""``text`` as a TSV cell that spreadsheets show as text and :func:`split_rows` restores.

    Example:
        >>> print(text_cell("=1+1"), text_cell('5" end'), text_cell("-1"))
        '=1+1 "5"" end" -1
    """
    text = " ".join(text.splitlines()).strip()
    if _NEEDS_GUARD.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if "\t" in text or '"' in text else text
