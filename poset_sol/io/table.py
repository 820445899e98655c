"""A table in memory, whatever its file: named Arrow columns that know where each row came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from poset_sol.io.numbers import AmbiguousNumberError, parse_numbers, trimmed
from poset_sol.order.limits import check_size

MAX_CELLS = 1 << 30
PART_CELLS = 1 << 22
"""About this many cells, or characters, are read at once."""


@dataclass(eq=False)
class Table:
    """Rows of a file. Columns of delimited text stay text until they are asked for as numbers.

    Attributes:
        path: The file.
        columns: Text, numbers, booleans or lists, by name. An empty cell is null.
        places: For each row, its line in the file, or its number if the format has no lines.
        unit: Which of the two ``places`` holds.
        decimal: The decimal mark that the opening rows show, if they show one.
        nominal: The columns that the file declares to be categories.
        groups: For each matrix or column of vectors, the columns into which it was spread.
        labels: The columns that the file declares to be labels.
        hierarchy: The paths or ``parent/child`` edges that the file declares.
    """

    path: str
    columns: dict[str, pa.Array]
    places: np.ndarray
    unit: str = "line"
    decimal: str | None = None
    nominal: frozenset[str] = frozenset()
    groups: dict[str, list[str]] = field(default_factory=dict)
    labels: Sequence[str] = ()
    hierarchy: Sequence[str] = ()
    _parsed: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)
    _sound: set[str] = field(default_factory=set, init=False)

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        return f"Table({self.path}, {len(self):,} rows, {len(self.columns):,} columns)"

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def where(self, row: int) -> str:
        """The file and place of a row, for messages."""
        return f"{self.path}, {self.unit} {self.places[row]}"

    def find(self, name: str) -> str | None:
        """The column of that name, or else the only one that differs just in case and spacing."""
        return name if name in self.columns else self._by_heading.get(heading(name))

    def require(self, names: Iterable[str]) -> list[str]:
        """The columns that :meth:`find` gives, or an error that names the absent ones."""
        found = {name: self.find(name) for name in names}
        # A column that one name has exactly cannot also stand for another.
        absent = [name for name, own in found.items() if not own or (own != name and own in found)]
        if absent:
            raise ValueError(
                f"{self.path}: no column {listed(absent)}; it has {listed(self.names)}"
            )
        return [own for own in found.values() if own]

    def is_text(self, name: str) -> bool:
        return pa.types.is_large_string(self.columns[name].type)

    def is_list(self, name: str) -> bool:
        return pa.types.is_large_list(self.columns[name].type)

    def levels(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct cells as stripped text, and each row's place among them."""
        if self.is_list(name):
            raise ValueError(f"{self.path}: the column {name!r} holds lists of unequal lengths")
        encoded = trimmed(self.columns[name].cast(pa.large_string())).fill_null("")
        encoded = encoded.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def text(self, name: str) -> list[str]:
        """A column as stripped text, in which ``007`` and ``NA`` are what they seem."""
        levels, codes = self.levels(name)
        return [levels[code] for code in codes.tolist()]

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column as floats, NaN where a cell is missing or no number, and the latter's rows."""
        column = self.columns[name]
        if not self.is_text(name):
            if self.is_list(name):
                return np.full(len(self), np.nan), np.arange(len(self))
            if not pa.types.is_floating(column.type):
                column = pc.cast(column, pa.float64(), safe=False)
            return column.to_numpy(zero_copy_only=False), np.empty(0, np.intp)
        if name not in self._parsed:
            try:
                self._parsed[name] = parse_numbers(column, self.decimal)
            except AmbiguousNumberError as error:
                raise ValueError(
                    f"{self.where(error.row)}: {self._cell(error.row, name)} may have a decimal "
                    "mark or a thousands separator; save the file without thousands separators"
                ) from None
        return self._parsed[name]

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats that are finite in float32, with NaN where a cell is missing."""
        values, words = self.parse(name)
        if name in self._sound:
            return values
        if len(words):
            raise ValueError(f"{self.where(words[0])}: {self._cell(words[0], name)} is no number")
        if (huge := np.abs(values) > np.finfo(np.float32).max).any():
            row = int(huge.argmax())
            raise ValueError(f"{self.where(row)}: {self._cell(row, name)} is not finite in float32")
        self._sound.add(name)
        return values

    def _cell(self, row: int, name: str) -> str:
        return f"{str(self.columns[name][row].as_py())[:40]!r} in the column {name!r}"

    @cached_property
    def _by_heading(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name in self.columns:
            found[heading(name)] = None if heading(name) in found else name
        return found

    @staticmethod
    def join(parts: Sequence["Table"]) -> "Table":
        """One table from the parts of a file, which give up their columns."""
        if len(parts) == 1:
            return parts[0]
        columns = {}
        for name in parts[0].names:
            pieces = [part.columns.pop(name) for part in parts]
            if len({piece.type for piece in pieces}) > 1:
                pieces = [piece.cast(pa.large_string()) for piece in pieces]
            columns[name] = pa.concat_arrays(pieces)
        return replace(parts[0], columns=columns, places=np.concatenate([p.places for p in parts]))


def check_cells(path: object, cells: int) -> None:
    check_size(str(path), cells, "cells or more", MAX_CELLS, "Use fewer rows or columns.")


@lru_cache(1 << 16)
def heading(name: str) -> str:
    """A column's name without what people vary: letter case, spaces, underscores and accents' form.

    Example:
        >>> heading(" Sample_ID")
        'sampleid'
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())


def fold(text: str) -> str:
    """Text without what people vary. A single letter keeps its case, which may be all it means."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text.casefold() if len(text) > 1 else text


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names for columns, as pandas gives them: repeats are numbered, and blanks are filled.

    Example:
        >>> distinct_names(["", "a", "a"])
        ['Unnamed: 0', 'a', 'a.1']
    """
    repeats: dict[str, int] = {}
    for place, text in enumerate(names):
        name = base = text.strip().strip("\ufeff\u200b") or f"Unnamed: {place}"
        while name in repeats:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        repeats[name] = 0
    return list(repeats)


def spread(name: str, matrix: np.ndarray) -> dict[str, pa.Array]:
    """A matrix of numbers as the columns ``name[0]``, ``name[1]`` and so on."""
    columns = np.empty(matrix.shape[::-1], np.promote_types(matrix.dtype, np.float32))
    for start in range(0, len(matrix), 256):  # In bands, which stay in cache as they are turned.
        columns[:, start : start + 256] = matrix[start : start + 256].T
    return {f"{name}[{place}]": pa.array(column) for place, column in enumerate(columns)}


def listed(names: Sequence[object], most: int = 5) -> str:
    """A few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:40]) for name in names[:most]) + more
