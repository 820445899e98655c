"""Parquet tables, and Arrow's many types as the few that a table holds."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from poset_sol.io.table import PART_CELLS, Table, check_cells, distinct_names, spread

logger = logging.getLogger(__name__)

_PART_ROWS = 1 << 12


def read_parquet(path: str | Path, whole: bool = False) -> Iterator[Table]:
    """Stream a Parquet file, or give it as one part."""
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            width, start = max(file.metadata.num_columns, 1), 0
            if whole:
                check_cells(path, file.metadata.num_rows * width)
            rows = int(np.clip(PART_CELLS // width, 256, _PART_ROWS))
            for part in [file.read()] if whole else file.iter_batches(rows):
                if part.num_rows:
                    yield from_arrow(str(path), part, start)
                start += part.num_rows
    except (pa.ArrowException, OSError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise ValueError(f"{path}: not a whole Parquet file ({reason})") from None


def from_arrow(path: str, data: pa.Table | pa.RecordBatch, start: int = 0) -> Table:
    """A table in which vectors of one length are spread over columns, and dates are text."""
    columns: dict[str, pa.Array] = {}
    groups, nominal = {}, set()
    for name, column in zip(distinct_names(data.schema.names), data.columns, strict=True):
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            nominal.add(name)
            column = column.dictionary_decode()
        if not hasattr(column.type, "value_type"):
            columns |= _cast(path, name, column, _flat_type(column.type))
        elif (matrix := _vectors(column)) is not None:
            columns |= (group := spread(name, matrix))
            groups[name] = list(group)
        else:
            columns |= _cast(path, name, column, pa.large_list(pa.large_string()))
    places = start + 1 + np.arange(data.num_rows)
    return Table(path, columns, places, "row", None, frozenset(nominal), groups)


def _vectors(column: pa.Array) -> np.ndarray | None:
    """The lists as a matrix if they are numbers, all of one length. A null list is missing."""
    if not _is_number(column.type.value_type):
        return None
    shortest, longest = pc.min_max(pc.list_value_length(column)).as_py().values()
    if not shortest or shortest != longest:
        return None
    values = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, longest)
    if not column.null_count:
        return values
    matrix = np.full((len(column), longest), np.nan)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = values
    return matrix


def _flat_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_float16(kind):
        return pa.float32()
    return kind if _is_number(kind) and not pa.types.is_boolean(kind) else pa.large_string()


def _cast(path: str, name: str, column: pa.Array, kind: pa.DataType) -> dict[str, pa.Array]:
    try:
        return {name: column.cast(kind)}
    except pa.ArrowException:
        logger.warning("%s: the column %r is left out; it holds %.40s", path, name, column.type)
        return {}


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
