"""Where the labels of some tables stand: in their columns, or in a file that joins them by id."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poset_sol.datamodules.label_cells import LabelCells, read_label_cells
from poset_sol.datamodules.label_columns import find_label_columns, mulan_file, prefix_pattern
from poset_sol.datamodules.label_lookup import LabelLookup
from poset_sol.datamodules.label_separators import IsLabel
from poset_sol.io.table import Table
from poset_sol.io.tables import read_table
from poset_sol.io.taxonomy import Taxonomy, from_clus, read_mulan, read_taxonomy
from poset_sol.order import Poset

_FILE = re.compile(r".+\.(xml|csv|tsv|txt|parquet|npz|arff|obo)(\.gz)?", re.IGNORECASE)


class LabelSources(NamedTuple):
    """The labels of each table as they are written.

    Attributes:
        cells: For each table, its labels.
        columns: For each table, the columns that hold them.
        labels: The ``labels`` option that finds them in another file of the same kind.
        taxonomy: The hierarchy that was given or that the files declare.
    """

    cells: list[LabelCells]
    columns: list[list[str]]
    labels: str | list[str]
    taxonomy: Taxonomy | None


def read_label_sources(
    tables: Sequence[Table],
    labels: str | Path | Sequence[str] | None,
    hierarchy: str | None,
    separator: str | None,
    not_labels: Callable[[Table], Sequence[str]],
    seed: Poset | None,
) -> LabelSources:
    """Read the first table's labels as the options say, and the others' in the same way."""
    first = tables[0]
    file = mulan_file(first) if labels is None else None
    if isinstance(labels, str | Path):
        is_file = not first.find(str(labels)) and _FILE.fullmatch(str(labels))
        file, labels = (Path(labels), None) if is_file else (None, [str(labels)])
    taxonomy = None if hierarchy in (None, "none", "paths") else read_taxonomy(str(hierarchy))
    if file and ".obo" in file.suffixes:
        raise ValueError(f"{file} is a hierarchy: give it as --data.hierarchy")
    if file and file.suffix.lower() == ".xml":
        named, file = read_mulan(file), None
        labels = first.require(named.elements)
        if hierarchy is None and named.covers.size:
            taxonomy = Taxonomy(named)

    known = taxonomy or (Taxonomy(seed) if seed else None)
    is_label: IsLabel | None = LabelLookup(known).find if known else None
    if file:
        joined = _join(file, [(t, not_labels(t)[:1]) for t in tables], separator, is_label)
        return LabelSources(joined, [[] for _ in tables], str(file.resolve()), taxonomy)

    columns = [find_label_columns(first, labels, not_labels(first))]
    cells = [read_label_cells(first, columns[0], separator, is_label)]
    again = _again(first, columns[0], labels)
    is_label = is_label or set(cells[0].names).__contains__
    for table in tables[1:]:
        columns.append(find_label_columns(table, again, not_labels(table)))
        cells.append(read_label_cells(table, columns[-1], cells[0].separator, is_label))
    if hierarchy is None and first.hierarchy and columns[0] == list(first.labels):
        entries = list(dict.fromkeys(entry for table in tables for entry in table.hierarchy))
        written = (name for each in cells for name in each.names)
        taxonomy = Taxonomy(from_clus(first.path, entries, written))
    return LabelSources(cells, columns, again, taxonomy)


def _again(table: Table, columns: list[str], wanted: Sequence[str] | None) -> list[str]:
    """What finds these columns in another table, which may have more of their kind, or fewer."""
    if matrix := [key for key, group in table.groups.items() if group == columns]:
        return matrix
    if wanted:
        return list(wanted) if any("*" in name for name in wanted) else columns
    return columns if table.labels else prefix_pattern(table, columns) or columns


def _join(
    path: Path,
    keys: Sequence[tuple[Table, Sequence[str]]],
    separator: str | None,
    is_label: IsLabel | None,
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
