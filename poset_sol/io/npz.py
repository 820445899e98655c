"""A table as NumPy arrays in an ``.npz`` archive. Nothing is unpickled."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from poset_sol.io.parquet import from_arrow
from poset_sol.io.table import MAX_CELLS, Table, distinct_names, heading, spread
from poset_sol.order.limits import check_size

LABEL_MATRIX = "y|labels?|targets?"
# Arrays that name a matrix's columns, and the matrices that they may name.
_NAMES = {
    "(label|class|target|y)names|classes": LABEL_MATRIX,
    "(feature|column|x)names|columns": "x|features|data|inputs|embeddings",
}


def read_npz(path: str | Path) -> Table:
    """Read arrays of one length: a vector is a column, and a matrix ``X`` is ``X[0]``, ``X[1]``...

    ``feature_names`` and ``label_names`` may name the columns of ``X`` and ``Y``.
    """
    arrays = _arrays(path)
    titles: dict[str, list[str]] = {}
    for pattern, owners in _NAMES.items():
        for key in [key for key in arrays if re.fullmatch(pattern, heading(key))]:
            matrices = [
                k for k in arrays if re.fullmatch(owners, heading(k)) and arrays[k].ndim > 1
            ]
            names = arrays.pop(key).astype(str).ravel().tolist()
            for owner in matrices[:1]:
                if len(names) != arrays[owner].shape[1]:
                    raise ValueError(
                        f"{path}: {len(names)} {key} for {arrays[owner].shape[1]} columns"
                    )
                titles[owner] = names
    if len({len(array) for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{key} {list(array.shape)}" for key, array in list(arrays.items())[:6])
        raise ValueError(f"{path}: expected dense arrays with one row a sample, found {shapes}")

    parts = {}
    for key, array in arrays.items():
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.ndim == 2 and array.dtype.kind in "biuf":
            parts[key] = spread(key, array)
        elif array.ndim <= 2 and array.dtype.kind in "biufUS":
            column = pa.array(array if array.ndim == 1 else array.astype(str).tolist())
            parts[key] = from_arrow(str(path), pa.table({key: column})).columns
        else:
            raise ValueError(f"{path}: {key} is {array.dtype} {list(array.shape)}, not a matrix")
    names = distinct_names(name for key, part in parts.items() for name in titles.get(key, part))
    columns = dict(zip(names, (c for part in parts.values() for c in part.values()), strict=True))
    groups, start = {}, 0
    for key, part in parts.items():
        if list(part) != [key]:
            groups[key] = names[start : start + len(part)]
        start += len(part)
    return Table(str(path), columns, 1 + np.arange(len(array)), "row", groups=groups)


def _arrays(path: str | Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
        if not all(entry.filename.endswith(".npy") for entry in entries):
            raise zipfile.BadZipFile("save a spreadsheet as CSV, and unpack an archive")
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path}: not a whole npz file ({error})") from None
    size = sum(entry.file_size for entry in entries)
    check_size(str(path), size, "bytes unpacked", 8 * MAX_CELLS, "Use fewer rows or columns.")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return {key: array for key in arrays if np.ndim(array := arrays[key])}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{path}: holds pickled objects, which are never loaded; "
                "save text as np.array(values, dtype=str)"
            ) from None
        raise ValueError(f"{path}: not a whole npz file ({error})") from None
