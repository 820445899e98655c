"""What ``predict`` is asked to write, and the writer of one score for each label."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from poset_sol.datamodules.schema import Schema
from poset_sol.io.predictions import Format, prediction_writer
from poset_sol.tasks.passes import DEFAULT_THRESHOLD

logger = logging.getLogger(__name__)
Records = Sequence[tuple[str, Any]]
Write = Callable[[Records, Tensor], None]


@dataclass(frozen=True)
class OutputOptions:
    """Which predictions are written, and in what form.

    Args:
        format: A table with names, or a submission in the classic CAFA or the Kaggle form.
        min_score: Leave out lower scores; by default those under 0.01.
        threshold: Leave out the scores under the threshold that fit chose.
        top_k: Write at most this many labels, sets or rankings a sample.
        most_specific: Leave out the labels that another implies. Without min_score, this sets
            threshold.
        sets: With a model of label sets, write the most probable sets in place of single labels.
        network_only: Leave out the votes of a model with homology; DIAMOND is then not needed.
        author: The team, in a classic CAFA submission.
        model_number: The model's number there.
        keywords: The method's keywords there, separated by commas.
    """

    format: Format = "tsv"
    min_score: float | None = None
    threshold: bool = False
    top_k: int | None = None
    most_specific: bool = False
    sets: bool = False
    network_only: bool = False
    author: str = "poset_sol"
    model_number: int = 1
    keywords: str = ""

    def __post_init__(self) -> None:
        if self.threshold and self.min_score is not None:
            raise ValueError("give --threshold or --min_score, not both")


@contextmanager
def label_writer(
    path: str, schema: Schema, thresholds: Mapping[str, float], options: OutputOptions
) -> Iterator[Write]:
    """Yield ``write(records, scores)`` for ``[len(records), labels]`` scores."""
    cuts = [thresholds.get(part, DEFAULT_THRESHOLD) for part in schema.parts]
    min_score = options.min_score
    cutting = options.threshold or (options.most_specific and min_score is None)
    if cutting:
        min_score = min(cuts)
        if not thresholds:
            logger.warning("These scores were never validated: they are cut at %s.", min_score)
    floors = [cuts[part] if cutting else 0.0 for part in schema.part_index.tolist()]
    with prediction_writer(
        path,
        schema.poset,
        names=schema.names,
        namespaces=schema.namespaces,
        format=options.format,
        min_score=0.01 if min_score is None else min_score,
        top_k=options.top_k,
        most_specific=options.most_specific,
        author=options.author,
        model=options.model_number,
        keywords=[options.keywords] if options.keywords else [],
    ) as write:

        def write_floored(records: Records, scores: Tensor) -> None:
            values = scores.numpy()
            write([name for name, _ in records], values * ~(values < floors))

        yield write_floored
