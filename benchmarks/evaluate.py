"""Time ``poset-sol evaluate`` against cafaeval on a Biological Process prediction file.

    python benchmarks/evaluate.py go.obo.gz uniprot_sprot_exp.txt.gz

The truth is a sample of the annotated proteins. The predictions are generated: terms drawn by their
frequency, plus some true ones, with random scores. Both programs get the same plain files and the
same information accretion, and leave the roots out.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cafaeval.evaluation import evaluate_prediction
from cafaeval.parser import gt_parser, obo_parser, pred_parser

from poset_sol.io.annotations import Labels, map_terms, read_annotations, resolve_annotations
from poset_sol.io.obo import read_ontology
from poset_sol.io.ontology import Ontology
from poset_sol.io.predictions import read_predictions
from poset_sol.io.text import open_text
from poset_sol.metrics.accretion import information_accretion
from poset_sol.metrics.curves import THRESHOLDS, Curves
from poset_sol.metrics.scoring import ScoredPairs, score

NAMESPACE = "biological_process"


def write_inputs(folder: Path, labels: Labels, bits: np.ndarray, proteins: int, rows: int) -> None:
    random = np.random.default_rng(0)
    terms = labels.poset.elements
    frequency = labels.matrix.sum(axis=0) / labels.matrix.nnz
    (folder / "ia.tsv").write_text("".join(f"{t}\t{b}\n" for t, b in zip(terms, bits, strict=True)))
    (folder / "predictions").mkdir()
    with (folder / "truth.tsv").open("w") as truth, (folder / "predictions/p.tsv").open("w") as out:
        for row in random.choice(len(labels.proteins), proteins, replace=False):
            name, true = labels.proteins[row], labels.matrix[[row]].indices
            truth.writelines(f"{name}\t{terms[i]}\n" for i in true)
            odds = frequency.copy()
            odds[true] += 0.002
            chosen = random.choice(len(terms), rows // proteins, replace=False, p=odds / odds.sum())
            scores = random.beta(np.where(np.isin(chosen, true), 3, 1), 4).clip(0.001)
            out.writelines(
                f"{name}\t{terms[i]}\t{s:.3f}\n" for i, s in zip(chosen, scores, strict=True)
            )


def timed(function: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median of the wall-clock times, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def time_commands(folder: Path, threads: int, repeats: int) -> tuple[float, float]:
    def run(command: str) -> None:
        program, *arguments = command.split()
        path = Path(sys.executable).with_name(program)
        subprocess.run([path, *arguments], cwd=folder, check=True, capture_output=True)

    ours = (
        "poset-sol evaluate --ontology go.obo --truth truth.tsv --predictions predictions/p.tsv "
        "--ia ia.tsv --output metrics.json"
    )
    theirs = f"cafaeval go.obo predictions truth.tsv -ia ia.tsv -no_orphans -threads {threads}"
    return timed(lambda: run(ours), 3 * repeats)[0], timed(lambda: run(theirs), repeats)[0]


def time_our_scoring(folder: Path, ontology: Ontology, bits: np.ndarray, repeats: int) -> float:
    """From parsed rows to Fmax and Smin, with the propagation of scores to ancestors."""
    truth = resolve_annotations(read_annotations(folder / "truth.tsv"), ontology, NAMESPACE)
    table = read_predictions(folder / "predictions/p.tsv")
    assert table.ids == truth.proteins
    terms, _ = map_terms(table.labels, np.bincount(table.columns), ontology, truth.poset)
    pairs = ScoredPairs(table.rows, table.columns, table.scores, terms)

    def run() -> tuple[np.ndarray, np.ndarray]:
        curves = Curves.from_sums(score(truth.poset, truth.matrix, pairs, bits))
        return curves.fmax, curves.smin

    return timed(run, 3 * repeats)[0]


def time_their_scoring(folder: Path, threads: int, repeats: int) -> tuple[float, Any]:
    """From matrices that cafaeval has already parsed and propagated to its table of results."""
    graphs = obo_parser(folder / "go.obo", ("is_a", "part_of"), folder / "ia.tsv", False)
    truth = gt_parser(folder / "truth.tsv", graphs)
    scores = pred_parser(folder / "predictions/p.tsv", graphs, truth, "max")
    return timed(
        lambda: evaluate_prediction(scores, truth, graphs, THRESHOLDS, n_cpu=threads), repeats
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ontology", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--proteins", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=1, help="of cafaeval; ours runs 3x as often")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for cafaeval")
    options = parser.parse_args()

    ontology = read_ontology(options.ontology)
    labels = resolve_annotations(read_annotations(options.annotations), ontology, NAMESPACE)
    bits = information_accretion(labels.poset, labels.matrix)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open_text(options.ontology) as source, (folder / "go.obo").open("w") as copy:
            shutil.copyfileobj(source, copy)
        write_inputs(folder, labels, bits, options.proteins, options.rows)
        command = time_commands(folder, options.threads, options.repeats)
        ours = time_our_scoring(folder, ontology, bits, options.repeats)
        theirs, table = time_their_scoring(folder, options.threads, options.repeats)
        result = json.loads((folder / "metrics.json").read_text())[NAMESPACE]

    print(f"{options.rows:,} rows, {options.proteins:,} proteins, {len(labels.poset):,} terms")
    for step, (a, b) in {"whole command": command, "scoring": (ours, theirs)}.items():
        print(f"{step:14} poset-sol {a:7.3f} s   cafaeval {b:7.2f} s   {b / a:6.1f}x")
    table = table[table["cov"] > 0]
    for key, value in (
        ("fmax", table.f.max()),
        ("wfmax", table.f_w.max()),
        ("smin", table.s_w.min()),
    ):
        print(f"{key:14} {result[key]:.6f}, differs by {abs(result[key] - value):.1e}")


if __name__ == "__main__":
    main()
