"""The labels that tables list, as matrices closed over the ancestors in one hierarchy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poset_sol.datamodules.label_cells import LabelCells
from poset_sol.datamodules.label_columns import without_prefix
from poset_sol.datamodules.label_lookup import LabelLookup, grow
from poset_sol.io.table import Table, fold
from poset_sol.io.taxonomy import Taxonomy, path_parts, path_separator
from poset_sol.order import Poset


class Targets(NamedTuple):
    """The rows of all tables, over every label that the hierarchy or any table has.

    ``declared`` says that the labels were listed, as a hierarchy or as columns, and not just met.
    """

    poset: Poset
    true: sparse.csr_array
    unknown: sparse.csr_array
    unlabelled: np.ndarray
    declared: bool


def find_targets(
    tables: Sequence[Table],
    cells: Sequence[LabelCells],
    taxonomy: Taxonomy | None,
    hierarchy: str | None,
    seed: Poset | None,
) -> Targets:
    """Look each table's labels up in ``taxonomy``, or else in the order that they give themselves.

    Args:
        tables: For messages.
        cells: Their labels, the training table's first.
        taxonomy: If given, it must have every label.
        hierarchy: ``"paths"`` or ``"none"`` says whether ``a/b`` is a path; by default it is found.
        seed: A trained model's labels.
    """
    if taxonomy:
        lookup, poset = LabelLookup(taxonomy), taxonomy.poset
        nodes = [_look_up(lookup, *pair) for pair in zip(tables, cells, strict=True)]
    else:
        poset, nodes = _grown(tables[0], cells, hierarchy, seed)
    true, unknown = [], []
    for each, elements in zip(cells, nodes, strict=True):
        meaning = _matrix(elements, len(poset))
        true.append(each.true @ meaning)
        unknown.append(each.unknown @ meaning)
    closed, hidden = (_closed(poset, sparse.vstack(part, "csr")) for part in (true, unknown))
    unlabelled = np.concatenate([each.unlabelled for each in cells])
    return Targets(
        poset, closed, hidden > closed, unlabelled, bool(taxonomy) or cells[0].indicators
    )


def _grown(
    first: Table, cells: Sequence[LabelCells], hierarchy: str | None, seed: Poset | None
) -> tuple[Poset, list[list[list[int]]]]:
    names = [
        [_column_label(name, seed) if c.indicators else name for name in c.names] for c in cells
    ]
    paths = hierarchy != "none"
    if hierarchy is None:
        paths = _are_paths(seed.elements if seed else names[0], cells[0].indicators)
    if cells[0].indicators and not paths and not seed and all(own == names[0] for own in names):
        return Poset(names[0], []), [[[node] for node in range(len(names[0]))]] * len(cells)
    labels = []
    for each, own in zip(cells, names, strict=True):  # The commonest spelling first.
        labels += [name for _, name in sorted(zip(-each.true.sum(axis=0), own, strict=True))]
    if not labels:
        raise ValueError(f"{first.path}: no row has a label")
    poset, elements = grow(dict.fromkeys(labels), paths, seed)
    return poset, [[[elements[name]] for name in own] for own in names]


def _are_paths(names: Sequence[str], indicators: bool) -> bool:
    """False if only a few names have a slash, as ``R&B/Soul``, and those start like no other."""
    separator = path_separator(names)
    paths = {tuple(map(fold, path_parts(name, separator))) for name in names}
    starts = Counter(path[0] for path in paths)
    if len(starts) < len(paths):
        return True
    deep = sum(len(path) > 1 for path in paths)
    return not indicators and (separator != "/" or not 0 < 2 * deep < len(paths))


def _column_label(name: str, seed: Poset | None) -> str:
    short = without_prefix(name)
    if seed:
        return short if name not in seed and short in seed else name
    return short if name.endswith(f"[{short}]") else name


def _look_up(lookup: LabelLookup, table: Table, cells: LabelCells) -> list[list[int]]:
    nodes, counts = [], cells.true.sum(axis=0)
    for place, name in enumerate(cells.names):
        found = lookup.find(name) or (lookup.find(without_prefix(name)) if cells.indicators else [])
        if not found and (cells.indicators or counts[place]):
            rows = cells.true[:, [place]].nonzero()[0]
            where = table.path if cells.indicators else table.where(rows[0])
            raise ValueError(f"{where}: the hierarchy has no label {name[:60]!r}, or has it twice")
        nodes.append(found)
    walks = [[] if name in lookup.poset else lookup.walk(name) for name in cells.names]
    if any(walks):
        _check_paths(lookup.poset, table, cells, walks)
    return nodes


def _check_paths(poset: Poset, table: Table, cells: LabelCells, walks: list[list[int]]) -> None:
    """Refuse a path through one parent of a label that the hierarchy also puts under another."""
    lower, upper = poset.covers[
        :, np.bincount(poset.covers[1], minlength=len(poset))[poset.covers[1]] > 1
    ]
    parents = sparse.csr_array((np.ones(len(lower), bool), (upper, lower)), (len(poset),) * 2)
    written = cells.true @ _matrix(walks, len(poset))
    rows, others = ((written @ parents) > written).nonzero()
    if len(rows):
        raise ValueError(
            f"{table.where(rows[0])}: the hierarchy also puts a label on this path under "
            f"{poset.elements[others[0]]!r}. If those are two labels, leave out --data.hierarchy; "
            "if one, write its name alone"
        )


def _matrix(nodes: list[list[int]], width: int) -> sparse.csr_array:
    columns = np.array([node for each in nodes for node in each], np.int64)
    ends = np.cumsum([0, *map(len, nodes)])
    return sparse.csr_array((np.ones(len(columns), bool), columns, ends), (len(nodes), width))


def _closed(poset: Poset, labels: sparse.csr_array) -> sparse.csr_array:
    return poset.close_down(labels) if poset.covers.size and labels.nnz else labels
