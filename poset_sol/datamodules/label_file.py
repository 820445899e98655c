"""Labels that have a table of their own, and join the samples by id."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from poset_sol.datamodules.label_columns import LabelCells, find_label_columns, read_label_cells
from poset_sol.io.table import Table
from poset_sol.io.tables import read_table


def read_label_file(
    path: Path,
    keys: Sequence[tuple[Table, Sequence[str]]],
    separator: str | None,
    is_label: Callable[[str], bool] | None,
) -> list[LabelCells]:
    """The labels of each table, given with its id column. An id may have several rows in the file.

    The file's ids are in the column of the same name, or else in its first.
    """
    for table, key in keys:
        if not key:
            raise ValueError(f"{table.path}: no ids to look up in {path}; set --data.id")
    file = read_table(path)
    own = file.find(keys[0][1][0]) or file.names[0]
    try:
        columns = find_label_columns(file, None, [own])
    except ValueError:
        if not (columns := [name for name in file.names if name != own]):
            raise
    cells = read_label_cells(file, columns, separator, is_label)
    ids, owners = file.levels(own)
    numbers = {name: number for number, name in enumerate(ids)}
    merge = sparse.csr_array((np.ones(len(file), bool), (owners, np.arange(len(file)))))
    true, unknown, labelled = merge @ cells.true, merge @ cells.unknown, merge @ ~cells.unlabelled
    joined = []
    for table, key in keys:
        names = table.text(key[0])
        rows = np.array([numbers.get(name, -1) for name in names])
        if rows[row := int(rows.argmin())] < 0:
            raise ValueError(f"{table.where(row)}: {path} has no row for the id {names[row]!r}")
        joined.append(
            cells._replace(true=true[rows], unknown=unknown[rows], unlabelled=~labelled[rows])
        )
    return joined
