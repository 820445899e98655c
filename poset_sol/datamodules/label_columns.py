"""Which columns of a table hold its labels."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from poset_sol.datamodules.label_cells import is_indicator
from poset_sol.io.npz import LABEL_MATRIX
from poset_sol.io.table import Table, heading, listed
from poset_sol.io.taxonomy import read_mulan

_HEADINGS = (
    "labels?|labelset|labellist|labelpaths?",
    "targets?|class|classes|y",
    "tags?|paths?|(go)?terms?|taxonomy|category|categories|categorypath|topics?|genres?",
)
_PREFIXED = re.compile(r"(?:label|target|class|tag|y)(?:[_ :.-]+(.+)|(\d+))", re.IGNORECASE)


def mulan_file(table: Table) -> Path | None:
    """The XML file beside an ARFF file whose name starts the same and whose labels it has."""
    path = Path(table.path)
    if ".arff" in path.name.lower() and not table.labels:
        beside = [file for file in path.parent.iterdir() if file.suffix.lower() == ".xml"]
        named = [file for file in beside if path.name.lower().startswith(file.stem.lower())]
        if named:
            return max(named, key=lambda file: len(file.name))
        if len(beside) == 1 and all(map(table.find, read_mulan(beside[0]))):
            return beside[0]
    return None


def find_label_columns(
    table: Table, wanted: Sequence[str] | None, taken: Collection[str] = ()
) -> list[str]:
    """The columns that ``wanted`` gives by name, pattern or range, or else by a usual heading."""
    free = [name for name in table.names if name not in taken]
    if wanted:
        return list(dict.fromkeys(c for name in wanted for c in _matching(table, name, free)))
    if table.labels:
        return list(table.labels)
    for key, group in table.groups.items():
        if re.fullmatch(LABEL_MATRIX, heading(key)):
            return group
    for tier, pattern in enumerate(_HEADINGS):
        found = [name for name in free if re.fullmatch(pattern, heading(name))]
        # A y beside an x is a coordinate.
        found = [name for name in found if heading(name) != "y" or not table.find("x")]
        if len(found) == 1:
            return found
        if found:
            raise ValueError(f"{table.path}: {listed(found)} may be the labels; set --data.labels")
        prefixed = [name for name in free if tier == 0 and _PREFIXED.fullmatch(name)]
        if len(prefixed) > 1 and all(is_indicator(table, name) for name in prefixed):
            # Beside a target, class_1 and class_2 may well be a feature's categories.
            rivals = [name for name in free if re.fullmatch("targets?|class", heading(name))]
            if rivals and not heading(prefixed[0]).startswith("label"):
                names = listed([*rivals, *prefixed])
                raise ValueError(f"{table.path}: {names} may be the labels; set --data.labels")
            return prefixed
    raise ValueError(
        f"{table.path}: which columns hold the labels? Set --data.labels to their names, or to "
        f"Mulan's XML file; the last columns are {listed(table.names[-5:])}"
    )


def prefix_pattern(table: Table, columns: list[str]) -> list[str] | None:
    """A pattern such as ``label_*`` that gives exactly these indicator columns, if there is one."""
    if len(columns) > 1 and (match := _PREFIXED.fullmatch(columns[0])) and match[1]:
        pattern = columns[0][: match.start(1)] + "*"
        if _matching(table, pattern, table.names) == columns:
            return [pattern]
    return None


def without_prefix(name: str) -> str:
    """The label that an indicator column such as ``label_cat`` or ``Y[3]`` stands for."""
    match = _PREFIXED.fullmatch(name) or re.fullmatch(r".+\[(\d+)\]()", name)
    return match[1] or match[2] if match else name


def _matching(table: Table, name: str, free: list[str]) -> list[str]:
    if found := table.find(name):
        return [found]
    if name in table.groups:
        return table.groups[name]
    if matches := [column for column in free if fnmatchcase(column.lower(), name.lower())]:
        return matches
    first, last = (table.find(end) for end in name.partition(":")[::2])
    if first and last and (run := table.names[table.names.index(first) :]).count(last):
        return run[: run.index(last) + 1]
    if "," in name:
        return [c for part in name.split(",") for c in _matching(table, part.strip(), free)]
    return table.require([name])
