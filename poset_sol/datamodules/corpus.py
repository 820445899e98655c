"""Annotated proteins as their files give them, before any filter or split."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from poset_sol.datamodules.cache import cached
from poset_sol.io.accretion import accretion_by_element, read_accretion
from poset_sol.io.annotations import read_annotations, resolve_annotations
from poset_sol.io.fasta import read_fasta
from poset_sol.io.obo import read_ontology
from poset_sol.order import Poset


@dataclass(frozen=True)
class Corpus:
    """The proteins with a term in the chosen namespaces, and the terms that any of them has.

    Attributes:
        ids: The proteins.
        sequences: Each one's sequence; empty where no FASTA file gave one.
        labels: Boolean ``[proteins, poset.num_nodes]``, closed over ancestors.
        poset: The terms, numbered in the order of their ids.
        names: Each term's name.
        namespaces: Each term's namespace.
        release: The ontology's version.
        report: What became of the annotation rows.
        accretion: Each term's information accretion, if a file gave it.
    """

    ids: list[str]
    sequences: list[str]
    labels: sparse.csr_array
    poset: Poset
    names: list[str]
    namespaces: list[str]
    release: str | None
    report: str
    accretion: np.ndarray | None


def read_corpus(
    ontology: Path,
    annotations: Path,
    sequences: Path | None,
    namespace: str | None,
    evidence: str | list[str] | None,
    ia: Path | None = None,
) -> Corpus:
    """Read the files, or recall the result of having read them."""
    files = [ontology, annotations, *filter(None, [sequences, ia])]
    for file in files:
        if not file.is_file():
            raise FileNotFoundError(f"{file}: no such file")
    build = partial(_parse, ontology, annotations, sequences, namespace, evidence, ia)
    state = cached(build, files, (namespace, evidence))
    poset, ids = Poset.from_dict(state["poset"]), state["ids"].split("\n")
    columns, starts = state["columns"].numpy(), state["starts"].numpy()
    return Corpus(
        ids,
        state["sequences"].split("\n"),
        sparse.csr_array((np.ones(len(columns), bool), columns, starts), (len(ids), len(poset))),
        poset,
        accretion=state["accretion"].numpy() if ia else None,
        **{key: state[key] for key in ("names", "namespaces", "release", "report")},
    )


def _parse(
    obo: Path,
    annotations: Path,
    fasta: Path | None,
    namespace: str | None,
    evidence: str | list[str] | None,
    ia: Path | None,
) -> dict[str, Any]:
    ontology = read_ontology(obo)
    labels = resolve_annotations(read_annotations(annotations, evidence), ontology, namespace)
    if not labels.proteins:
        raise ValueError(
            f"{annotations}: no annotation lies in {namespace or 'the ontology'}\n{labels.report}"
        )
    terms = sorted(labels.poset.elements[i] for i in np.unique(labels.matrix.indices))
    matrix = labels.matrix[:, [labels.poset.index(term) for term in terms]]
    poset, accretion = labels.poset.restrict(terms), None
    if ia:
        accretion = torch.from_numpy(accretion_by_element(read_accretion(ia), ontology, poset))
        if not accretion.any():
            raise ValueError(f"{ia} gives no annotated term a weight; is it for this ontology?")
    sequences = dict.fromkeys(labels.proteins, "")
    if fasta:
        sequences.update(record for record in read_fasta(fasta) if record[0] in sequences)
    # Long lists are joined, as safe loading takes its time over each separate string.
    return {
        "ids": "\n".join(" ".join(name.splitlines()) for name in sequences),
        "sequences": "\n".join(sequences.values()),
        "columns": torch.from_numpy(matrix.indices),
        "starts": torch.from_numpy(matrix.indptr),
        "poset": poset.to_dict(),
        "names": [ontology.name(term) for term in terms],
        "namespaces": [ontology.namespace(term) for term in terms],
        "release": ontology.release,
        "report": str(labels.report),
        "accretion": accretion,
    }
