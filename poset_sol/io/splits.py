"""Lists of ids, and tables that put each id in a split or a sequence cluster."""

from collections.abc import Iterable
from pathlib import Path

from poset_sol.io.fasta import accession
from poset_sol.io.rows import ID, Column, read_rows

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SPLIT = Column("split", "split|set|subset|partition")
_CLUSTER = Column(
    "cluster", "(cluster|group|family)(id|name|rep|representative)?|representative|rep"
)


def read_ids(path: str | Path) -> list[str]:
    """The distinct ids in a file's first column, or in the one headed ``id``, in file order."""
    return list(dict.fromkeys(accession(name) for _, (name,) in read_rows(path, [ID])))


def read_splits(path: str | Path) -> dict[str, str]:
    """Map each id of an ``id, split`` table to ``"train"``, ``"val"`` or ``"test"``."""
    rows = []
    for number, (name, split) in read_rows(path, [ID, _SPLIT]):
        if split.lower() not in SPLIT_NAMES:
            raise ValueError(f"{path}, line {number}: split {split!r} is not train, val or test")
        rows.append((number, name, SPLIT_NAMES[split.lower()]))
    return _assign(path, rows)


def read_clusters(path: str | Path) -> dict[str, str]:
    """Map each id to its cluster's name.

    The table is ``id, cluster``, or ``representative, member`` as MMseqs2 and DIAMOND write it.
    The second form is known by its representatives, each of which is listed as its own member.
    """
    rows = [(number, first, second) for number, (first, second) in read_rows(path, [ID, _CLUSTER])]
    if {first for _, first, _ in rows} == {first for _, first, second in rows if first == second}:
        rows = [(number, second, first) for number, first, second in rows]
    return _assign(path, ((number, name, accession(cluster)) for number, name, cluster in rows))


def _assign(path: str | Path, rows: Iterable[tuple[int, str, str]]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for number, name, group in rows:
        earlier = groups.setdefault(accession(name), group)
        if earlier != group:
            raise ValueError(
                f"{path}, line {number}: {name!r} is in both {earlier!r} and {group!r}"
            )
    return groups
