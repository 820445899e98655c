"""Scoring a prediction file as CAFA does: what ``poset-sol evaluate`` runs. It needs no torch."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from poset_sol.io.accretion import accretion_by_element, read_accretion
from poset_sol.io.annotations import Labels, map_terms, read_annotations, resolve_annotations
from poset_sol.io.obo import read_ontology
from poset_sol.io.ontology import Ontology
from poset_sol.io.predictions import Predictions, read_predictions
from poset_sol.io.splits import read_ids
from poset_sol.io.text import create_text
from poset_sol.metrics.accretion import information_accretion
from poset_sol.metrics.curves import Curves
from poset_sol.metrics.scoring import ScoredPairs, score

logger = logging.getLogger(__name__)

MAX_BOOTSTRAP = 10_000
_PROTOCOL = {
    "proteins": "those with a true term in the namespace",
    "propagation": "truth to all ancestors, and scores by their maximum, along is_a and part_of",
    "thresholds": "0.01 to 0.99 in steps of 0.01; a term is predicted if score >= threshold",
    "precision": "mean over the proteins with a prediction at the threshold",
    "recall": "mean over all proteins",
    "weights": "information accretion, in wfmax and smin; a root has 0 unless a file gives it more",
    "aupr": "area under the protein-centric curve, in steps",
}


def evaluate(
    ontology: str | Path,
    truth: str | Path,
    predictions: str | Path,
    output: str | Path | None = None,
    *,
    namespace: str | None = None,
    targets: str | Path | None = None,
    evidence: str | None = None,
    ia: str | Path | None = None,
    ia_annotations: str | Path | None = None,
    include_roots: bool = False,
    replace_obsolete: bool = False,
    bootstrap: int = 1000,
    seed: int = 0,
    plot: str | Path | None = None,
) -> dict[str, dict[str, Any]]:
    """Score a prediction file: Fmax, weighted Fmax, Smin, AUPR and coverage for each namespace.

    Args:
        ontology: An OBO file.
        truth: The true annotations: a table of protein and term, or a GAF file.
        predictions: Rows of id, label and score, or a classic CAFA or Kaggle submission.
        output: The JSON file to write.
        namespace: Score only this namespace; by default, each that has truth.
        targets: Score only the proteins in this list of ids.
        evidence: Keep only truth with these evidence codes, such as "IDA,IMP" or "experimental".
        ia: A table of each term's information accretion; by default it is computed.
        ia_annotations: Compute information accretion from these annotations, usually the training
            set, rather than from the truth.
        include_roots: Count the roots, which every prediction gets right.
        replace_obsolete: Follow replaced_by. By default obsolete terms are dropped, as by cafaeval.
        bootstrap: The number of resamples of the proteins for 95 percent intervals; 0 for none.
        seed: The seed of those resamples.
        plot: A .png, .svg or .pdf file for the precision-recall curves.

    Returns:
        What ``output`` holds: ``{namespace: {"fmax": ..., "protocol": ...}}``.
    """
    if ia is not None and ia_annotations is not None:
        raise ValueError("give ia or ia_annotations, not both")
    if not 0 <= bootstrap <= MAX_BOOTSTRAP:
        raise ValueError(f"bootstrap must be from 0 to {MAX_BOOTSTRAP}, got {bootstrap}")
    _protect([ontology, truth, predictions, targets, ia, ia_annotations], [output, plot])

    # Sorted, so that the bootstrap does not depend on the order of the file.
    true_rows = sorted(read_annotations(truth, evidence))
    if targets is not None:
        listed = set(read_ids(targets))
        true_rows = [row for row in true_rows if row[0] in listed]
    table = read_predictions(predictions)
    bits = None if ia is None else read_accretion(ia)
    reference = None if ia_annotations is None else list(read_annotations(ia_annotations))
    terms = read_ontology(ontology)
    protocol = {
        "ontology": str(ontology),
        "release": terms.release,
        "truth": str(truth),
        "evidence": evidence or "any but ND",
        "targets": str(targets or "all"),
        "predictions": str(predictions),
        "roots": "counted" if include_roots else "left out",
        "obsolete_terms": "replaced where possible" if replace_obsolete else "dropped",
        "information_accretion": (
            f"read from {ia}" if ia else f"computed from {ia_annotations or truth}"
        ),
        "intervals": f"95% percentile, {bootstrap} resamples, seed {seed}" if bootstrap else None,
        **_PROTOCOL,
    }

    results, curves = {}, {}
    for name in _namespaces(terms, true_rows, namespace, replace_obsolete):
        labels = resolve_annotations(true_rows, terms, name, replace_obsolete=replace_obsolete)
        if bits is not None:
            weights = accretion_by_element(bits, terms, labels.poset)
        else:
            source = labels if reference is None else resolve_annotations(reference, terms, name)
            weights = information_accretion(labels.poset, source.matrix)
        if not weights.any():
            logger.warning("%s: no term has information accretion; weighted scores are 0", name)
        if weights[labels.poset.ranks == 0].any() and not include_roots:
            logger.warning(
                "%s gives a root of %s a weight, so it counts in weighted scores", ia, name
            )
        pairs, counts = _match(table, labels, terms, replace_obsolete)
        sums = score(
            labels.poset,
            labels.matrix,
            pairs,
            weights,
            include_roots=include_roots,
            resamples=bootstrap,
            seed=seed,
        )
        curves[name] = Curves.from_sums(sums[0, 0])
        results[name] = {**_measures(sums), **counts, "protocol": protocol}

    if not results:
        raise ValueError(
            f"{truth}: no annotation to score in {namespace or 'any namespace'} of {ontology}"
            + (" after the filters" if evidence or targets else "")
        )
    if not any(result["predicted_proteins"] for result in results.values()):
        raise ValueError(
            f"{predictions} predicts no term of {', '.join(results)} for any protein of {truth}.\n"
            f"It has rows such as {table.ids[0]} {table.labels[0]}; "
            f"the truth has {' '.join(true_rows[0])}"
        )
    if plot is not None:
        from poset_sol.plot import plot_precision_recall

        plot_precision_recall(plot, curves, title=Path(predictions).name)
    if output is not None:
        with create_text(output) as file:
            print(json.dumps(results, indent=2, allow_nan=False), file=file)
    return results


def summary(results: dict[str, dict[str, Any]]) -> str:
    """The result of :func:`evaluate` as a table for the terminal, with its protocol in brief."""
    rows = [["namespace", "proteins", "Fmax", "at", "weighted Fmax", "Smin", "AUPR", "coverage"]]
    notes = []
    for name, result in results.items():
        cells = [f"{result[key]:.3f}" for key in ("fmax", "wfmax", "smin", "aupr", "coverage")]
        if "fmax" in result["intervals"]:
            cells[0] += " [{:.3f}, {:.3f}]".format(*result["intervals"]["fmax"])
        cells.insert(1, f"{result['threshold']:.2f}")
        rows.append([name, f"{result['proteins']:,}", *cells])
    for kind in ("truth", "prediction"):
        counts = result[f"{kind}_rows"]  # An id that is dropped is so in every namespace.
        if counts["obsolete"] or counts["unknown"]:
            notes.append(
                f"Dropped {counts['obsolete']:,} {kind} rows with obsolete terms "
                f"and {counts['unknown']:,} with unknown ones."
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    stated = "Roots {roots}; information accretion {information_accretion}."
    return "\n".join([*table, "", stated.format(**result["protocol"]), *notes])


def _protect(inputs: list[str | Path | None], outputs: list[str | Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if Path(path).resolve() in taken:
            raise ValueError(f"{path} is given twice, and writing to it would destroy it")
        taken.add(Path(path).resolve())


def _namespaces(
    ontology: Ontology, rows: list[tuple[str, str]], wanted: str | None, replace_obsolete: bool
) -> list[str]:
    """The namespaces to score: those with truth, or the wanted one if it has any."""
    found = {
        ontology.namespace(key)
        for term in {term for _, term in rows}
        for key in ontology.current(term, replace_obsolete)
    }
    return sorted(found if wanted is None else found & {ontology.find_namespace(wanted)})


def _match(
    table: Predictions, labels: Labels, ontology: Ontology, replace_obsolete: bool
) -> tuple[ScoredPairs, dict[str, Any]]:
    """The predictions that concern the proteins and terms of ``labels``, and what was left out."""
    uses = np.bincount(table.columns)
    terms, report = map_terms(table.labels, uses, ontology, labels.poset, replace_obsolete)
    numbers = {protein: i for i, protein in enumerate(labels.proteins)}
    proteins = np.array([numbers.get(name, -1) for name in table.ids], np.int32)[table.rows]
    keep = (proteins >= 0) & (np.diff(terms.indptr) > 0)[table.columns]
    pairs = ScoredPairs(proteins[keep], table.columns[keep], table.scores[keep], terms)
    return pairs, {
        "proteins": len(numbers),
        "predicted_proteins": int(np.count_nonzero(np.bincount(pairs.proteins))),
        "truth_rows": asdict(labels.report),
        "prediction_rows": asdict(report),
    }


def _measures(sums: np.ndarray) -> dict[str, Any]:
    """The figures of the data themselves, which come first, and intervals from the resamples."""
    plain, weighted = Curves.from_sums(sums[:, 0]), Curves.from_sums(sums[:, 1])
    measures = {
        "fmax": plain.fmax,
        "wfmax": weighted.fmax,
        "smin": weighted.smin,
        "smin_unweighted": plain.smin,
        "aupr": plain.aupr,
        "coverage": plain.max_coverage,
    }
    best = plain.f[0].argmax()
    return {
        **{key: float(values[0]) for key, values in measures.items()},
        "threshold": float(plain.fmax_threshold[0]),
        "precision": float(plain.precision[0, best]),
        "recall": float(plain.recall[0, best]),
        "wfmax_threshold": float(weighted.fmax_threshold[0]),
        "smin_threshold": float(weighted.smin_threshold[0]),
        "intervals": {
            key: np.percentile(values[1:], [2.5, 97.5]).tolist()
            for key, values in measures.items()
            if len(values) > 1
        },
    }
