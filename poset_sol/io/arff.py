"""Weka's ARFF, dense or sparse, with Clus's hierarchical attribute and MEKA's count of labels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from poset_sol.io.delimited import Lines, batches, split_cells
from poset_sol.io.table import Table, check_cells, distinct_names
from poset_sol.io.text import open_text

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]++)\s*+(\{{|\w+)(.*)", re.IGNORECASE)
# An apostrophe inside a bare value is text.
_VALUE = rf"""{QUOTED}|(?!['"])[^,%]*+"""
_DENSE = re.compile(rf"\s*+()({_VALUE})\s*+(,|%.*|$)")
_SPARSE = re.compile(rf"\s*+(\d{{1,9}})\s++({_VALUE})\s*+(,|$)", re.ASCII)
_BRACED = re.compile(rf"""((?:{QUOTED}|[^}}])*+)\}}\s*+(?:%.*)?""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric", "{": "nominal"}
_KINDS |= {"string": "string", "date": "string", "key": "string", "hierarchical": "hierarchical"}
_TEXT = pa.large_string()


class _Attribute(NamedTuple):
    name: str
    kind: str
    values: list[str]


class _Cells(NamedTuple):
    """The values that some rows list, and for each its row and attribute."""

    rows: np.ndarray
    places: np.ndarray
    values: pa.Array


def read_arff(path: str | Path) -> Iterator[Table]:
    """Stream an ARFF file. A missing value is null in a numeric attribute, and ``?`` in another."""
    with open_text(path) as file:
        lines = (
            (number, line)
            for number, line in enumerate(file, 1)
            if line.lstrip()[:1] not in ("", "%")
        )
        attributes, relation = _header(path, lines)
        names = distinct_names(attribute.name for attribute in attributes)
        kinds = dict(zip(names, attributes, strict=True))
        labels = [name for name in names if kinds[name].kind == "hierarchical"]
        if len(labels) > 1:
            raise ValueError(f"{path}: expected one hierarchical attribute, found {len(labels)}")
        hierarchy = kinds[labels[0]].values if labels else []
        if not labels and (meka := re.search(r"[\s:]-C\s+(-?\d{1,9})\b", relation)):
            labels = names[: int(meka[1])] if int(meka[1]) >= 0 else names[int(meka[1]) :]
        nominal = frozenset(name for name in names if kinds[name].kind == "nominal")
        for numbers, texts in batches(lines, len(names)):
            check_cells(path, len(texts) * len(names))
            columns = dict(zip(names, _columns(path, numbers, texts, attributes), strict=True))
            yield Table(
                str(path), columns, np.array(numbers), "line", ".", nominal, {}, labels, hierarchy
            )


def _header(path: str | Path, lines: Lines) -> tuple[list[_Attribute], str]:
    attributes, relation = list[_Attribute](), ""
    for number, line in lines:
        line, where = line.strip(), f"{path}, line {number}"
        keyword = line.split()[0].lower()
        if keyword == "@data" and attributes:
            return attributes, relation
        if keyword == "@relation":
            relation = line
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"{where}: expected @attribute NAME TYPE, found {line[:40]!r}")
        name, kind, rest = _unquoted(match[1]), _KINDS.get(match[2].lower()), match[3]
        if kind is None:
            raise ValueError(f"{where}: attributes of the type {match[2][:40]} are not supported")
        values = []
        if kind == "nominal":
            values = [value for _, value in _values(where, _inside(where, rest), _DENSE)]
        elif kind == "hierarchical":
            values = [entry for text in rest.split(",") if (entry := text.strip())]
        attributes.append(_Attribute(name, kind, values))
    raise ValueError(f"{path}: no @data line; is the file truncated?")


def _columns(
    path: str | Path, numbers: list[int], texts: list[str], attributes: list[_Attribute]
) -> list[pa.Array]:
    whole = "".join(texts)
    bare = not any(mark in whole for mark in "'\"%")
    if bare and "{" not in whole:
        types = [pa.float64() if a.kind == "numeric" else _TEXT for a in attributes]
        for attempt in types, [_TEXT] * len(types):
            if columns := split_cells(texts, attempt, ",", null="?"):
                return columns
    cells = _bare_sparse(texts) if bare else None
    if cells is None:
        cells = _any_rows(path, numbers, texts, len(attributes))
    beyond = cells.places >= len(attributes)
    if beyond.any():
        raise ValueError(
            f"{path}, line {numbers[cells.rows[beyond.argmax()]]}: no attribute has the index "
            f"{cells.places[beyond.argmax()]}; they are numbered from 0 to {len(attributes) - 1}"
        )
    return _scatter(cells, len(texts), attributes)


def _bare_sparse(texts: list[str]) -> _Cells | None:
    """The cells of sparse rows without quotes, all at once; ``None`` if some row is not one."""
    rows = pc.ascii_trim_whitespace(pa.array(texts, _TEXT))
    if not pc.all(pc.and_(pc.starts_with(rows, "{"), pc.ends_with(rows, "}"))).as_py():
        return None
    entries = pc.split_pattern(pc.utf8_slice_codeunits(rows, 1, -1), ",")
    flat = pc.ascii_trim_whitespace(entries.flatten())
    given = pc.not_equal(flat, "")
    pairs = pc.ascii_split_whitespace(flat.filter(given))
    if (pc.list_value_length(pairs).to_numpy() != 2).any():
        return None
    try:
        places = pc.list_element(pairs, 0).cast(pa.uint32()).to_numpy()
    except pa.ArrowInvalid:
        return None
    owners = pc.list_parent_indices(entries).filter(given).to_numpy()
    return _Cells(owners, places, pc.list_element(pairs, 1))


def _any_rows(path: str | Path, numbers: list[int], texts: list[str], width: int) -> _Cells:
    counts, places, values = [], list[int](), list[str]()
    for number, text in zip(numbers, texts, strict=True):
        text, where = text.strip(), f"{path}, line {number}"
        if text.startswith("{"):
            inside = _inside(where, text[1:])
            pairs = _values(where, inside, _SPARSE) if inside.strip() else []
            places += (int(place) for place, _ in pairs)
        else:
            pairs = _values(where, text, _DENSE)
            if len(pairs) != width:
                raise ValueError(f"{where}: {len(pairs)} values for {width} attributes")
            places += range(width)
        counts.append(len(pairs))
        values += (value for _, value in pairs)
    rows = np.arange(len(texts)).repeat(counts)
    return _Cells(rows, np.array(places, np.int64), pa.array(values, _TEXT))


def _scatter(cells: _Cells, count: int, attributes: list[_Attribute]) -> list[pa.Array]:
    """Whole columns. A cell that is not listed is 0, or a nominal attribute's first value."""
    numeric = np.array([attribute.kind == "numeric" for attribute in attributes])
    chosen = numeric[cells.places]
    texts = cells.values.filter(chosen)
    try:
        numbers = pc.if_else(pc.equal(texts, "?"), None, texts).cast(pa.float32())
    except pa.ArrowInvalid:  # As text, the table can say which cell it is.
        numeric[:], chosen[:], numbers = False, False, pa.array([], pa.float32())
    slots = np.where(numeric, numeric.cumsum(), (~numeric).cumsum()) - 1
    matrix = np.zeros((numeric.sum(), count), np.float32)
    matrix[slots[cells.places[chosen]], cells.rows[chosen]] = numbers.to_numpy(zero_copy_only=False)

    zeros = [{"numeric": "0", "nominal": "".join(a.values[:1])}.get(a.kind, "") for a in attributes]
    words = pa.concat_arrays([pa.array(zeros, _TEXT), cells.values])
    picks = np.flatnonzero(~numeric)[:, None].repeat(count, axis=1)
    picks[slots[cells.places[~chosen]], cells.rows[~chosen]] = np.flatnonzero(~chosen) + len(zeros)
    return [
        pa.array(matrix[slot]) if is_number else words.take(picks[slot])
        for slot, is_number in zip(slots, numeric, strict=True)
    ]


def _inside(where: str, text: str) -> str:
    """What stands before the closing brace, which must end the line."""
    if not (match := _BRACED.fullmatch(text)):
        raise ValueError(
            f"{where}: expected the line to end with }}; row weights are not supported"
        )
    return match[1]


def _values(where: str, text: str, pattern: re.Pattern[str]) -> list[tuple[str, str]]:
    values, start = [], 0
    while match := pattern.match(text, start):
        values.append((match[1], _unquoted(match[2].strip())))
        if match[3] != ",":
            return values
        start = match.end()
    raise ValueError(f"{where}: cannot read a value at {text[start : start + 40]!r}")


def _unquoted(text: str) -> str:
    if text[:1] not in ("'", '"'):
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])
