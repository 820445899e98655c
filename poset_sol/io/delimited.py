"""CSV and TSV tables with a header. We find the header and the rows; Arrow splits the cells."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from poset_sol.io.numbers import decimal_mark
from poset_sol.io.table import PART_CELLS, Table, distinct_names
from poset_sol.io.text import open_text

logger = logging.getLogger(__name__)

Lines = Iterator[tuple[int, str]]
MAX_QUOTED = 1 << 24
_OPENING = 40
_BLANK = " \t\n,;|"
_SAMPLED_CELLS = 1000
_PART_ROWS = 256  # At least, since each part of a wide table pays for every column.
_TOTAL = re.compile(r'"?(?:(?:grand )?totals?|sum):?"?(?=([\t;,|])).*\1(?:\1|$)', re.IGNORECASE)
_QUOTED = r' *"(?:[^"]++|"")*+'


def read_delimited(path: str | Path) -> Iterator[Table]:
    """Stream a table whose separator is a tab, a semicolon, a comma or a bar, as text columns.

    Titles and comments above the header, empty rows and repeats of the header are left out.
    """
    with open_text(path) as file:
        lines = enumerate(file, 1)
        opening = list(islice((each for each in lines if each[1].strip(_BLANK)), _OPENING))
        if not opening:
            return
        separator, rows = max(
            ((mark, _split(opening, mark)) for mark in "\t;,|"), key=lambda c: _agreement(c[1])
        )
        if not _agreement(rows):
            separator, rows = "\t", _split(opening, "\t")
        if not rows:
            raise ValueError(f"{path}, line {opening[0][0]}: not a row of a table")
        start = _header(path, rows)
        below, header = rows[start]
        header[0] = header[0].removeprefix("# ")
        names = distinct_names(header)
        sample = chain.from_iterable(cells for _, cells in rows[start + 1 :])
        decimal = decimal_mark(islice(sample, _SAMPLED_CELLS))
        if separator == ";" and not any("." in line for _, line in opening[below:]):
            decimal = ","
        body = chain(opening[below:], lines)
        records = _records(path, body, separator, len(names), opening[below - 1][1])
        for numbers, texts in batches(_without_total(path, records)):
            columns = split_cells(texts, [pa.large_string()] * len(names), separator)
            if columns is None:
                columns = _uneven(path, zip(numbers, texts, strict=True), separator, header)
            yield Table(
                str(path),
                dict(zip(names, columns, strict=True)),
                np.array(numbers),
                decimal=decimal,
            )


def batches(lines: Lines, width: int = 0) -> Iterator[tuple[list[int], list[str]]]:
    """Runs of numbered lines that are small enough to hold, if each also makes ``width`` cells."""
    numbers, texts, size, limit = [], [], 0, 4 * PART_CELLS
    for number, text in lines:
        numbers.append(number)
        texts.append(text)
        size += len(text) + width
        if size > limit and len(texts) >= _PART_ROWS:
            yield numbers, texts
            numbers, texts, size = [], [], 0
    if texts:
        yield numbers, texts


def split_cells(
    records: Sequence[str], types: Sequence[pa.DataType], separator: str, null: str = ""
) -> list[pa.Array] | None:
    """The records' columns; ``None`` if one has another number of cells, or a cell another type."""
    # In Arrow's own memory, which its threads can free without Python, also while that exits.
    data = pa.array(records, pa.large_string()).buffers()[2]
    names = [str(place) for place in range(len(types))]
    quoted = any('"' in record for record in records)
    # A block stays in cache if it can, but must hold any record, and enough of them for its width.
    block = min(max(1 << 20, _PART_ROWS * max(map(len, records))), len(data) + 1, 1 << 30)
    try:
        table = arrow_csv.read_csv(
            data,
            arrow_csv.ReadOptions(block_size=block, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict(zip(names, types, strict=True)),
                null_values=[null],
                strings_can_be_null=not null,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(records):
        return None
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _split(lines: list[tuple[int, str]], separator: str) -> list[tuple[int, list[str]]]:
    """The opening rows as cells, each with the count of lines up to its end."""
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(cells) and not cells[0].startswith("sep="):
                rows.append((reader.line_num, [cell.strip() for cell in cells]))
    except csv.Error:  # The wrong separator made one long cell of a line.
        pass
    return rows


def _agreement(rows: list[tuple[int, list[str]]]) -> int:
    widths = [len(cells) for _, cells in rows if len(cells) > 1]
    return widths.count(mode(widths)) if 2 * len(widths) >= len(rows[-4:]) > 0 else 0


def _header(path: str | Path, rows: list[tuple[int, list[str]]]) -> int:
    """The first row that names most of the columns in use."""
    width = mode(len(cells) for _, cells in rows[::-1][: len(rows) // 2 + 1])
    full = [cells for _, cells in rows if len(cells) == width]
    used = [place for place in range(width) if any(cells[place] for cells in full)]
    for position, (_, cells) in enumerate(rows):
        filled = sum(map(bool, cells))
        if cells[0].startswith("#") and position + 1 < len(rows):
            below = rows[position + 1][1]
            if below[0].startswith("#") or not any(re.match(r"[-+]?\d", cell) for cell in below):
                continue  # The header follows this comment.
        # One that is a cell short is kept, so that the row below it is refused.
        if 2 * filled > len(used) and len(cells) + (filled > 2) > max(used, default=0):
            if titles := [cells for _, cells in rows[:position] if cells[0][:1] != "#"]:
                logger.warning("%s: skipped as a title: %s", path, " ".join(titles[0])[:60].strip())
            return position
    return 0


def _records(path: str | Path, lines: Lines, separator: str, width: int, header: str) -> Lines:
    """The lines that are rows, joined where a quoted cell runs on."""
    plain = f'(?! *")[^{separator}]*+'
    unclosed = re.compile(rf'(?:(?:{_QUOTED}"[^{separator}]*+|{plain})[{separator}])*+{_QUOTED}')
    cell = f'(?:{_QUOTED}" *|{plain})'
    whole = re.compile(rf"{cell}(?:[{separator}]{cell})*+\n?")
    blank, repeats = _BLANK + '"', (header, "\ufeff" + header)
    for number, line in lines:
        if line in repeats or (line[0] in blank and not line.replace('""', "").strip(_BLANK)):
            continue
        if line[0] == "#" and line.count(separator) < width - 1:
            continue
        if '"' in line:
            if line.count('"') % 2 and unclosed.fullmatch(line):
                line = _run_on(line, lines)
                if not whole.fullmatch(line):
                    raise ValueError(f"{path}, line {number}: a quote is opened and not closed")
            if ' "' in line:  # Arrow takes a quote after a space for text.
                cells = _cells(path, number, line, separator)
                line = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
        yield number, line


def _without_total(path: str | Path, records: Lines) -> Lines:
    """The records without a spreadsheet's last row of sums, which leaves its text cells empty."""
    last = next(records, None)
    for record in records:
        yield last or record
        last = record
    if last and _TOTAL.match(last[1]):
        logger.warning("%s, line %d: skipped as a row of totals", path, last[0])
    elif last:
        yield last


def _run_on(line: str, lines: Lines) -> str:
    parts, size = [line], 0
    for _, text in lines:
        parts.append(text)
        size += len(text)
        if text.count('"') % 2 or size > MAX_QUOTED:
            break
    return "".join(parts)


def _cells(path: str | Path, number: int, record: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([record], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}") from None


def _uneven(
    path: str | Path, records: Iterable[tuple[int, str]], separator: str, header: list[str]
) -> list[pa.Array]:
    """The columns of rows that differ from the header only by empty cells at their ends."""
    rows, width = [], len(header)
    for number, record in records:
        cells = _cells(path, number, record, separator)
        if any(header[len(cells) :]) or "".join(cells[width:]).strip():
            hint = "; quote a cell that holds the separator" if len(cells) > width else ""
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells, but the header has {width}{hint}"
            )
        rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
    return [pa.array(column, pa.large_string()) for column in zip(*rows, strict=True)]
