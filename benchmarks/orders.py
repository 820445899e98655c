"""The orders that the benchmarks run on, by name."""

from functools import cache
from pathlib import Path

import numpy as np

import poset_sol as ps
from poset_sol.io.obo import read_ontology

_ontology = cache(read_ontology)


@cache
def order(name: str, ontology: Path | None) -> ps.Poset:
    """For example ``"GO MF"``, ``"GO BP 4000"`` (pruned to that size) or ``"powerset 12"``."""
    kind, *arguments = name.split()
    if kind == "GO":
        if ontology is None:
            raise SystemExit(f"{name} needs --ontology, the path of a Gene Ontology OBO file.")
        go = _ontology(ontology)
        poset = go.poset(go.find_namespace(arguments[0]))
        return _pruned(poset, int(arguments[1])) if arguments[1:] else poset
    families = {"powerset": ps.powerset, "rankings": ps.permutations, "chain": ps.chain}
    return {**families, "tree": random_tree, "DAG": random_dag}[kind](*map(int, arguments))


def random_tree(size: int) -> ps.Poset:
    """Each element hangs under a uniformly drawn earlier one; the numbering is shuffled."""
    return random_dag(size, parents=1)


def random_dag(size: int, parents: int = 2) -> ps.Poset:
    rng = np.random.default_rng(0)
    upper = np.tile(np.arange(1, size), parents)
    return ps.Poset(range(size), rng.permutation(size)[np.stack([rng.integers(0, upper), upper])])


def _pruned(poset: ps.Poset, size: int) -> ps.Poset:
    """The terms with the most descendants, which like frequent terms include their ancestors."""
    descendants = ps.zeta(poset.edge_index.new_ones(len(poset), 1), poset, transposed=True)
    kept = descendants.flatten().argsort(descending=True, stable=True)[:size].sort().values
    return poset.restrict(poset.elements[i] for i in kept.tolist())
