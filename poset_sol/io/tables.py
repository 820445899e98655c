"""Any table file, read by the module of its format."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from poset_sol.io.arff import read_arff
from poset_sol.io.delimited import read_delimited
from poset_sol.io.npz import read_npz
from poset_sol.io.parquet import read_parquet
from poset_sol.io.table import MAX_CELLS, Table, check_cells
from poset_sol.io.text import open_text


def read_table(path: str | Path) -> Table:
    """Read CSV, TSV or ARFF (plain or gzipped), Parquet or npz. The content tells which."""
    parts = _parts(path, whole=True)
    opening = list(islice(parts, 2))
    if opening[1:]:  # A long text. Counting its lines refuses it before most of it is held.
        width = len(opening[0].columns)
        with open_text(path) as file:
            lines = islice(filter(str.strip, file), MAX_CELLS // width + 1)
            check_cells(path, width * sum(1 for _ in lines))
    return Table.join([*opening, *parts])


def stream_table(path: str | Path) -> Iterator[Table]:
    """Read a table in parts of bounded size; an npz file is one part."""
    return _parts(path, whole=False)


def _parts(path: str | Path, whole: bool) -> Iterator[Table]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such file")
    with open(path, "rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        parts = read_parquet(path, whole)
    elif magic == b"PK\x03\x04":
        parts = iter([read_npz(path)])
    else:
        parts = read_arff(path) if _is_arff(path) else read_delimited(path)
    empty = True
    for part in filter(len, parts):
        empty = False
        yield part
    if empty:
        raise ValueError(f"{path}: no rows")


def _is_arff(path: str | Path) -> bool:
    with open_text(path) as file:
        lines = (line.lstrip()[:10].lower() for line in file)
        opening = islice((line for line in lines if line[:1] not in ("", "%")), 2)
        return any(line.startswith(("@relation", "@attribute")) for line in opening)
