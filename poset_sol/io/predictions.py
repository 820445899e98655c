"""Prediction files: our TSV, and classic CAFA and Kaggle submissions."""

import logging
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from poset_sol.io.fasta import accession
from poset_sol.io.rows import (
    ID,
    TERM,
    Column,
    Row,
    parse_number,
    select_columns,
    split_rows,
    text_cell,
)
from poset_sol.io.text import create_text
from poset_sol.order import Poset

logger = logging.getLogger(__name__)

Format = Literal["tsv", "cafa", "kaggle"]
MAX_SUBMITTED_TERMS = 1500
_DECIMALS = {"tsv": 4, "cafa": 2, "kaggle": 3}
_COLUMNS = [ID, TERM, Column("score", "scores?|prob|probability|confidence|conf|prediction|value")]
_CAFA_KEYWORDS = ("AUTHOR", "MODEL", "KEYWORDS", "ACCURACY")


@contextmanager
def prediction_writer(
    path: str | Path,
    poset: Poset,
    *,
    names: Sequence[str] | None = None,
    namespaces: Sequence[str] | None = None,
    format: Format = "tsv",
    min_score: float = 0.01,
    top_k: int | None = None,
    most_specific: bool = False,
    author: str = "poset_sol",
    model: int = 1,
    keywords: Sequence[str] = (),
) -> Iterator[Callable[[Sequence[str], ArrayLike], None]]:
    """Yield ``write(ids, scores)``, which appends a batch. The file appears when the block ends.

    Ids keep their order. Each one's labels are sorted by rounded score, with parents first among
    equals, so consistent scores give a file that holds every ancestor of a label before it.

    Args:
        path: The file; gzipped if its name ends in ``.gz``.
        poset: The labels; ``scores`` is ``[len(ids), poset.num_nodes]``, within [0, 1].
        names: One for each label, for the TSV's ``name`` column.
        namespaces: One for each label, for the TSV's ``namespace`` column.
        format: ``"tsv"`` has four decimals. The submissions ``"cafa"`` and ``"kaggle"`` have two
            and three, no score of zero, and at most 1,500 labels an id.
        min_score: Leave out lower scores.
        top_k: Write at most this many labels an id.
        most_specific: Of the labels that reach ``min_score``, leave out those that another implies.
        author: The team, in a classic CAFA submission.
        model: The model's number there.
        keywords: The method's keywords there.
    """
    if format not in _DECIMALS:
        raise ValueError(f"format must be one of {', '.join(_DECIMALS)}, got {format!r}")
    if not 0 <= min_score <= 1:
        raise ValueError(f"min_score must be between 0 and 1, got {min_score}")
    if top_k is not None and top_k < 1:
        raise ValueError(f"top_k must be at least 1, got {top_k}")
    decimals = _DECIMALS[format]
    scale = 10**decimals
    numbers = [f"{step / scale:.{decimals}f}" for step in range(scale + 1)]
    if format == "tsv":
        given = {"name": names, "namespace": namespaces}
        extra = {heading: cells for heading, cells in given.items() if cells is not None}
        cell, header, footer = text_cell, "\t".join(["id", "label", "score", *extra]) + "\n", ""
    else:
        extra, cell, header, footer = {}, _submission_cell, "", ""
        top_k = min(top_k or MAX_SUBMITTED_TERMS, MAX_SUBMITTED_TERMS)
    if format == "cafa":
        header, footer = f"AUTHOR {'_'.join(author.split())}\nMODEL {model}\n", "END\n"
        header += f"KEYWORDS {' '.join(', '.join(keywords).split())}.\n" if keywords else ""
    labels, endings = [], []
    for label, *cells in zip(poset.elements, *extra.values(), strict=True):
        labels.append(f"\t{cell(str(label))}\t")
        endings.append("".join(f"\t{cell(text)}" for text in cells) + "\n")
    unlabelled = 0

    def write(ids: Sequence[str], scores: ArrayLike) -> None:
        nonlocal unlabelled
        scores = _checked(ids, scores, poset)
        steps = np.rint(scores * scale).astype(np.int32)
        keep = (scores >= min_score) & (steps > 0 if format != "tsv" else True)
        if most_specific:
            keep &= ~_implied(keep, poset)
        for name, kept, row in zip(ids, keep, steps, strict=True):
            chosen = np.flatnonzero(kept)
            chosen = chosen[np.lexsort((poset.ranks[chosen], -row[chosen]))[:top_k]]
            unlabelled += not len(chosen)
            start, pairs = cell(str(name)), zip(chosen.tolist(), row[chosen].tolist(), strict=True)
            file.write("".join([f"{start}{labels[i]}{numbers[s]}{endings[i]}" for i, s in pairs]))

    with create_text(path) as file:
        file.write(header)
        yield write
        file.write(footer)
    if unlabelled:
        logger.warning("%s: %d ids have no score of %g or more", path, unlabelled, min_score)


def _checked(ids: Sequence[str], scores: ArrayLike, poset: Poset) -> np.ndarray:
    scores = np.asarray(scores, dtype=np.float64)
    if scores.shape != (len(ids), poset.num_nodes):
        raise ValueError(
            f"expected scores of shape {(len(ids), poset.num_nodes)}, got {scores.shape}"
        )
    valid = ((scores >= 0) & (scores <= 1 + 1e-6)).all(axis=1)
    if not valid.all():
        raise ValueError(f"the scores of {ids[int(valid.argmin())]!r} are not all between 0 and 1")
    return scores


def _implied(chosen: np.ndarray, poset: Poset) -> np.ndarray:
    """The labels that lie strictly below a chosen one."""
    lower, upper = poset.covers
    shape = (poset.num_nodes, poset.num_nodes)
    parents = sparse.csr_array((np.ones(len(lower), dtype=bool), (upper, lower)), shape=shape)
    return poset.close_down(sparse.csr_array(chosen) @ parents).toarray()


def _submission_cell(text: str) -> str:
    if text.split() != [text]:
        raise ValueError(f"{text!r} cannot stand in a submission, whose fields end at white space")
    return text


@dataclass(frozen=True)
class Predictions:
    """A prediction file, whose row ``i`` is ``ids[rows[i]], labels[columns[i]], scores[i]``."""

    ids: list[str]
    labels: list[str]
    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray


def read_predictions(path: str | Path) -> Predictions:
    """Read ``id, label, score`` rows, with or without a header, or a classic CAFA submission."""
    ids: dict[str, int] = {}
    labels: dict[str, int] = {}
    rows, columns, scores = array("i"), array("i"), array("d")
    table = select_columns(path, _body(path, split_rows(path, width=3)), _COLUMNS)
    for number, (name, label, cell) in table:
        score = parse_number(cell)
        if not 0 <= score <= 1 + 1e-6:
            raise ValueError(f"{path}, line {number}: expected a score from 0 to 1, found {cell!r}")
        rows.append(ids.setdefault(name, len(ids)))
        columns.append(labels.setdefault(label, len(labels)))
        scores.append(score)
    accessions: dict[str, int] = {}
    merged = np.array(
        [accessions.setdefault(accession(name), len(accessions)) for name in ids], "i"
    )
    return Predictions(
        list(accessions), list(labels), merged[rows], np.asarray(columns), np.asarray(scores)
    )


def _body(path: str | Path, rows: Iterable[Row]) -> Iterator[Row]:
    """Drop a classic submission's opening lines and its ``END``, which must then be there."""
    rows = iter(rows)
    framed, opening = False, True
    for row in rows:
        number, cells = row
        if opening and cells[0].upper().partition(" ")[0] in _CAFA_KEYWORDS:
            framed = framed or cells[0].upper().startswith("AUTHOR")
            continue
        opening = False
        if len(cells) != 3 or not cells[1]:
            if cells[0].upper() == "END" and not any(cells[1:]):
                for number, _ in rows:
                    raise ValueError(
                        f"{path}, line {number}: rows after END; give one model a file"
                    )
                return
            if len(cells) > 3 and cells[2] == "0" and cells[3].isdigit():
                raise ValueError(f"{path}, line {number}: write 0,{cells[3]} with a decimal point")
        yield row
    if framed:
        raise ValueError(f"{path}: the submission has no END line; is it truncated?")
