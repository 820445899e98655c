"""Protein annotations: CAFA3, CAFA5 and truth tables, and GAF 2.x."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np
from scipy import sparse

from poset_sol.io.fasta import accession
from poset_sol.io.ontology import Ontology
from poset_sol.io.rows import ID, TERM, Column, Row, is_title, select_columns, split_rows
from poset_sol.order import Poset

_EXPERIMENT = {"EXP", "IDA", "IPI", "IMP", "IGI", "IEP"}
_HIGH_THROUGHPUT = {"HTP", "HDA", "HMP", "HGI", "HEP"}
_INFERRED = {"IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA", "NAS"}
EVIDENCE_GROUPS = {
    "experimental": _EXPERIMENT | _HIGH_THROUGHPUT,
    "cafa3": _EXPERIMENT | {"TAS", "IC"},
    "cafa5": _EXPERIMENT | _HIGH_THROUGHPUT | {"TAS", "IC"},
    "curated": _EXPERIMENT | _HIGH_THROUGHPUT | _INFERRED | {"TAS", "IC"},
}
_CODES = EVIDENCE_GROUPS["curated"] | {"IEA", "ND"}
_COLUMNS = [
    Column("id", f"{ID.headings}|dbobjectid|geneproductid"),
    TERM,
    Column("qualifier", "qualifiers?|relation", required=False),
    Column("evidence", "(go)?evidence(code)?", required=False),
]
_GAF_WIDTH = 15  # The last two of GAF's 17 columns are optional.


def read_annotations(
    path: str | Path, evidence: str | Iterable[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Stream the ``(protein, term)`` rows of an annotation table or a GAF file.

    Rows qualified by ``NOT`` are never yielded, and ``ND`` (no data) rows only on request.

    Args:
        path: A table that starts with the protein and term columns or names them in a header, or
            a GAF 2.x file; plain or gzipped.
        evidence: Keep only these evidence codes, or groups of them from ``EVIDENCE_GROUPS``.
    """
    wanted = None if evidence is None else _evidence_codes(evidence)
    rows = split_rows(path, width=2)
    opening = list(islice(rows, 5))
    rows = chain(opening, rows)
    if any(
        len(cells) >= 9 and cells[6].upper() in _CODES and ":" in cells[4] for _, cells in opening
    ):
        rows = _gaf_columns(path, rows)
    else:
        rows = select_columns(path, rows, _COLUMNS)
    for number, (protein, term, qualifier, code) in rows:
        if wanted is not None and not code:
            raise ValueError(f"{path}, line {number}: no evidence code to filter by")
        if qualifier and "NOT" in qualifier.upper().replace("|", " ").split():
            continue
        if code.upper() != "ND" if wanted is None else code.upper() in wanted:
            yield accession(protein), term


def _evidence_codes(evidence: str | Iterable[str]) -> set[str]:
    text = evidence if isinstance(evidence, str) else " ".join(evidence)
    codes: set[str] = set()
    for word in text.replace(",", " ").split() or [""]:
        if word.lower() not in EVIDENCE_GROUPS and word.upper() not in _CODES:
            raise ValueError(
                f"unknown evidence {word!r}; give codes like IDA, or {', '.join(EVIDENCE_GROUPS)}"
            )
        codes |= EVIDENCE_GROUPS.get(word.lower(), {word.upper()})
    return codes


def _gaf_columns(path: str | Path, rows: Iterable[Row]) -> Iterator[Row]:
    for number, cells in dropwhile(lambda row: is_title(row[1]), rows):
        if cells[0].startswith("!"):  # A comment that a spreadsheet has quoted.
            continue
        if len(cells) < _GAF_WIDTH or not (cells[1] and cells[4]):
            raise ValueError(
                f"{path}, line {number}: a GAF row needs {_GAF_WIDTH} columns or more, "
                "with an id in the 2nd and a term in the 5th"
            )
        yield number, [cells[1], cells[4], cells[3], cells[6]]


@dataclass(frozen=True)
class TermReport:
    """What became of a file's rows when their terms were looked up; the counts sum to ``rows``."""

    current: int = 0
    alt_id: int = 0
    replaced: int = 0
    obsolete: int = 0
    unknown: int = 0
    other_namespace: int = 0

    @property
    def rows(self) -> int:
        return sum(vars(self).values())

    def __str__(self) -> str:
        return (
            f"{self.rows:,} rows: kept {self.current:,} as they are, mapped {self.alt_id:,} by "
            f"alt_id and {self.replaced:,} by replaced_by; dropped {self.obsolete:,} obsolete, "
            f"{self.unknown:,} unknown and {self.other_namespace:,} of other namespaces"
        )


def map_terms(
    terms: Sequence[str],
    counts: np.ndarray,
    ontology: Ontology,
    poset: Poset,
    replace_obsolete: bool = True,
) -> tuple[sparse.csr_array, TermReport]:
    """Look up ids as a file gives them, each used by ``counts`` rows.

    Returns:
        A boolean ``[len(terms), poset.num_nodes]`` matrix of the elements that each id stands for,
        and the report.
    """
    outcomes: Counter[str] = Counter()
    columns, starts = [], [0]
    for term, count in zip(terms, counts.tolist(), strict=True):
        current = ontology.current(term, replace_obsolete)
        inside = [poset.index(key) for key in current if key in poset]
        outcome = "other_namespace" if current and not inside else ontology.status(term)
        outcomes["replaced" if inside and outcome == "obsolete" else outcome] += count
        columns += inside
        starts.append(len(columns))
    ones = np.ones(len(columns), dtype=bool)
    matrix = sparse.csr_array((ones, columns, starts), shape=(len(terms), poset.num_nodes))
    return matrix, TermReport(**outcomes)


@dataclass(frozen=True)
class Labels:
    """The proteins that have annotations in a poset, and those annotations.

    Attributes:
        proteins: The ids, in order of first appearance.
        poset: The terms.
        matrix: Boolean ``[len(proteins), poset.num_nodes]``, closed over ancestors.
        report: What was mapped and dropped.
    """

    proteins: list[str]
    poset: Poset
    matrix: sparse.csr_array
    report: TermReport


def resolve_annotations(
    rows: Iterable[tuple[str, str]],
    ontology: Ontology,
    namespace: str | None = None,
    *,
    replace_obsolete: bool = True,
) -> Labels:
    """Turn ``(protein, term)`` rows into labels on one namespace of an ontology, or on all.

    The ontology decides a term's namespace, whatever aspect the file gave it. A protein without a
    term in the namespace is unknown there, not negative, and gets no row.
    """
    proteins: dict[str, int] = {}
    terms: dict[str, int] = {}
    row, column = array("i"), array("i")
    for protein, term in rows:
        row.append(proteins.setdefault(protein, len(proteins)))
        column.append(terms.setdefault(term, len(terms)))
    poset = ontology.poset(namespace)
    mapping, report = map_terms(list(terms), np.bincount(column), ontology, poset, replace_obsolete)
    ones = np.ones(len(row), dtype=bool)
    direct = sparse.csr_array((ones, (row, column)), shape=(len(proteins), len(terms))) @ mapping
    known = np.flatnonzero(np.diff(direct.indptr))
    names = list(proteins)
    return Labels([names[i] for i in known], poset, poset.close_down(direct[known]), report)
