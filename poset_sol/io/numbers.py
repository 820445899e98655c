"""Columns of numbers as people write them: decimal commas, thousands, percents, missing values."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(["", "?", ".", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_MISSING = pa.array([*MISSING, *map(str.upper, MISSING), "None"], pa.large_string())
_SPACES = " \t\n\r\xa0\u202f\ufeff\u200b"
_DRESS = str.maketrans({"\u2212": "-"} | dict.fromkeys("$€£¥"))
_SPACED = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(?!\d))")
_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?|[+-]?inf(?:inity)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


class AmbiguousNumberError(ValueError):
    """A cell such as ``1,234`` that nothing around it explains."""

    def __init__(self, row: int) -> None:
        self.row = row


def trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim(column, _SPACES)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the cells that can be read in only one way, if they agree.

    Example:
        >>> decimal_mark(["1,234", "0,5"]), decimal_mark(["1,234", "7"])
        (',', None)
    """
    readings = (_readings(cell) for cell in cells if "," in cell or "." in cell)
    marks = {next(iter(reading)) for reading in readings if len(reading) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(column: pa.Array, decimal: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A column of text as floats, and the rows that hold words. Those and missing cells are NaN.

    Args:
        column: The cells.
        decimal: The file's decimal mark, if its opening rows show one.

    Example:
        >>> parse_numbers(pa.array(["1.234,5", "2.000", "NA", "50 %"]), ",")[0].tolist()
        [1234.5, 2000.0, nan, 0.5]
    """
    if decimal != "," or not pc.any(pc.match_substring(column, ".")).as_py():
        plain = pc.replace_substring(column, ",", ".") if decimal == "," else column
        if (values := _cast(plain)) is None:
            plain = trimmed(plain)
            values = _cast(pc.if_else(pc.is_in(plain, _MISSING), None, plain))
        if values is not None:
            return values, np.empty(0, np.intp)

    encoded = trimmed(column).fill_null("").dictionary_encode()
    cells, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    values, words = np.full(len(cells), math.nan), np.zeros(len(cells), bool)
    shown, undecided = set(), {}
    for code, cell in enumerate(cells):
        reading = _readings(cell)
        if len(set(reading.values())) > 1:
            undecided[code] = reading
        elif reading:
            values[code] = next(iter(reading.values()))
            shown |= set(reading) if len(reading) == 1 else set()
        else:
            words[code] = cell.lower() not in MISSING
    for code, reading in undecided.items():
        # A point is read as a thousands separator only if the column and the file both say so.
        marks = shown | ({decimal} if decimal else set())
        if "." in cells[code] and (marks <= {"."} or shown == {"."}):
            values[code] = reading["."]
        elif "." in cells[code] and shown == {","} and decimal == ",":
            values[code] = reading[","]
        elif "," in cells[code] and len(shown or marks) == 1:
            values[code] = reading[next(iter(shown or marks))]
        elif 2 * words.sum() >= len(cells):
            words[code] = True
        else:
            raise AmbiguousNumberError(int((codes == code).argmax()))
    return values[codes], np.flatnonzero(words[codes])


def _cast(column: pa.Array) -> np.ndarray | None:
    try:
        column[:32].cast(pa.float64())  # Arrow goes on to the end after a failure, and slowly.
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _readings(cell: str) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number."""
    if len(cell) > 400:
        return {}
    text = _SPACED.sub("", cell.lower().translate(_DRESS))
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    return {
        mark: float(text.replace(_OTHER[mark], "").replace(mark, ".")) / scale
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
