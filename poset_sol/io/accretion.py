"""Information accretion files, such as CAFA5's ``IA.txt``."""

import math
from pathlib import Path

import numpy as np

from poset_sol.io.ontology import Ontology
from poset_sol.io.rows import TERM, Column, parse_number, read_rows
from poset_sol.order import Poset

_COLUMNS = [
    Column("term", f"{TERM.headings}|id"),
    Column("information accretion", "ia|ic|information(accretion|content)?|weight|bits|value"),
]


def read_accretion(path: str | Path) -> dict[str, float]:
    """Map each term of a ``term, bits`` table to its information accretion.

    An infinite value, which some tools write for a term that no protein has, counts as 0.
    """
    bits: dict[str, float] = {}
    for number, (term, cell) in read_rows(path, _COLUMNS):
        value = parse_number(cell)
        if not value >= -1e-9:  # A logarithm of 1 may have been rounded to just under 0.
            raise ValueError(f"{path}, line {number}: expected a number of bits, found {cell!r}")
        value = value if 0 < value < math.inf else 0.0
        if bits.setdefault(term, value) != value:
            raise ValueError(f"{path}, line {number}: {term} already has the value {bits[term]}")
    return bits


def accretion_by_element(bits: dict[str, float], ontology: Ontology, poset: Poset) -> np.ndarray:
    """A file's values by element. A merged term's value does not pass to the one that took it."""
    weights = np.zeros(poset.num_nodes)
    for term, value in bits.items():
        if (spelled := ontology.spell(term)) in poset:
            weights[poset.index(spelled)] = value
    return weights
