"""The task whose target is a whole set of labels."""

import copy
import json
import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.datamodules.label_sets import MAX_KEPT, set_rows
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.heads.label_set import LabelSetHead
from poset_sol.heads.set_head import SetHead
from poset_sol.io.rows import text_cell
from poset_sol.io.text import create_text
from poset_sol.order import Poset
from poset_sol.order.closure import intersection_closure
from poset_sol.tasks.label_scores import LabelScores
from poset_sol.tasks.optimizer import Schedule
from poset_sol.tasks.output import OutputOptions, Records, Write
from poset_sol.tasks.passes import Scores, total
from poset_sol.tasks.specs import build, describe
from poset_sol.tasks.task import Task

logger = logging.getLogger(__name__)
MAX_TOP_SETS = 1000
_TOP_SETS = 5
# What is chosen unasked keeps the head's part of a training step to a few milliseconds.
_POWERSET_LABELS, _CAPPED_SETS, _CLOSURE_SETS = 16, 2**15, 4096
_CAPPED_ROWS = 0.98


class LabelSetTask(Task):
    """An encoder and a head that gives a distribution over sets of labels.

    Its outputs are the labels' marginals, and its subset accuracy is that of the most probable set.

    Args:
        schema: The data's labels, inputs and training sets.
        encoder: The class, or a partial of it, that turns inputs into features.
        head: The class, or a partial of it, that turns features into the distribution.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
        family: The ``powerset``, up to the head's ``max_size``, or the intersection ``closure`` of
            the training sets. By default, for labels without a hierarchy: the powerset of up to 16,
            or else the least cap that holds 98% of the rows, if it has at most 32,768 sets. Failing
            that, the closure of the sets seen twice, less the rarest while it has over 4,096.
        commonest: The closure is of only this many training sets.
    """

    part_index: Tensor

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], SetHead] = LabelSetHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
        family: Literal["powerset", "closure"] | None = None,
        commonest: int | None = None,
    ) -> None:
        super().__init__(schema, encoder, lr, weight_decay, schedule, freeze_encoder)
        spec = describe(head, SetHead, positional=2)
        if spec["init_args"].get("sets") is not None:
            raise ValueError("the head's sets come from the training data; choose a --model.family")
        cap = spec["init_args"].get("max_size")
        if all(choice is None for choice in (family, commonest, cap)):
            spec["init_args"]["max_size"] = cap = _affordable_cap(schema)
        chosen, commonest = _choose(schema, family, commonest, cap)
        # The choice is saved as it was made, so the checkpoint does not depend on the rule.
        self.settings |= {"head": spec, "family": chosen, "commonest": commonest}
        if commonest is not None:
            spec = spec | {"init_args": spec["init_args"] | {"sets": _rows(schema, commonest)}}
        self.head = build(spec, SetHead, self.encoder.out_features, schema.poset)
        self.head.set_frequencies(schema.frequencies)
        self.register_buffer("part_index", schema.part_index.clone(), persistent=False)
        self._top_k: int | None = None

    def on_fit_start(self) -> None:
        family = self.head.family
        rest = "" if family.complete else "; the labels are independent in any other set"
        logger.info("The head scores %s sets, %r%s", f"{len(family):,}", family.poset, rest)

    def forward(self, inputs: Tensor) -> Tensor:
        logits = self.head(self.encoder(inputs))
        if self._top_k is None:
            return self.head.probabilities(logits)
        sets, probabilities = self.head.top_sets(logits, self._top_k)
        return torch.cat([probabilities[..., None], sets], -1).flatten(-2)

    def logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits, known = self.head(self.encoder(batch.inputs)), batch.counted(self.part_index)
        return logits, self.head.loss(logits, batch.target, None if known.all() else known)

    def loss_terms(self, batch: Batch) -> Tensor:
        return batch.counted(self.part_index).sum()

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        _, inside = self.head.family.find(batch.target > 0)
        parts = self.head.probabilities(logits), self.head.most_probable(logits), ~inside[:, None]
        return torch.cat(parts, 1)

    def new_scores(self, schema: Schema) -> Scores:
        return _SetScores(schema)

    @property
    def output_width(self) -> int:
        count = len(self.schema.poset)
        return count if self._top_k is None else self._top_k * (1 + count)

    def for_prediction(self, options: OutputOptions) -> Task:
        if not options.sets:
            return self
        if options.threshold or options.format != "tsv":
            raise ValueError("--sets goes with neither --threshold nor a submission's --format")
        k = _TOP_SETS if options.top_k is None else options.top_k
        if not 1 <= k <= MAX_TOP_SETS:
            raise ValueError(f"with --sets, top_k must be from 1 to {MAX_TOP_SETS:,}, got {k}")
        if not 0 <= (options.min_score or 0) <= 1:
            raise ValueError(f"min_score must be between 0 and 1, got {options.min_score}")
        model = copy.copy(self)
        model._top_k = min(k, 2 ** len(self.schema.poset))
        return model

    def writer(self, path: str, options: OutputOptions) -> AbstractContextManager[Write]:
        if self._top_k is None:
            return super().writer(path, options)
        return _set_writer(path, self.schema.poset, options)


class _SetScores(LabelScores):
    """Also the share of rows whose true set is not in the family: the outputs' last column."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema, own_sets=True)
        self.outside, self.rows = total(), total()

    def update(self, outputs: Tensor, batch: Batch) -> None:
        super().update(outputs[:, :-1], batch)
        self.outside.update(outputs[:, -1].sum())
        self.rows.update(len(outputs))

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        results, chosen = super().compute(thresholds)
        share = self.outside.compute() / self.rows.compute().clamp(min=1)
        return results | {"outside_family": float(share)}, chosen


def _affordable_cap(schema: Schema) -> int | None:
    """A size that holds nearly all training rows, if the sets up to it are few enough."""
    count = len(schema.poset)
    if schema.poset.covers.size:  # Most sets of any size would break the hierarchy.
        return None
    if count <= _POWERSET_LABELS:
        return count
    sets = _training_sets(schema)
    rows = np.bincount(sets["sizes"].numpy(), sets["counts"].numpy()).cumsum()
    cap = max(2, int(rows.searchsorted(_CAPPED_ROWS * rows[-1])))
    sizes = accumulate(math.comb(count, size) for size in range(cap + 1))
    return cap if all(size <= _CAPPED_SETS for size in sizes) else None


def _choose(
    schema: Schema, family: str | None, commonest: int | None, max_size: int | None
) -> tuple[str, int | None]:
    """The family and, for a closure, the number of training sets in it."""
    if family not in (None, "powerset", "closure"):
        raise ValueError(f"family must be powerset or closure, got {family!r}")
    if commonest is not None:
        if commonest < 0 or family == "powerset":
            raise ValueError(f"commonest is a number of sets in a closure, got {commonest}")
        return "closure", commonest
    if family == "powerset" or (family is None and max_size is not None):
        return "powerset", None
    counts = _training_sets(schema)["counts"]
    if family == "closure":
        if len(counts) > MAX_KEPT:
            raise ValueError(f"training has over {MAX_KEPT:,} label sets; set --model.commonest")
        return family, len(counts)
    # Rows with a set of their own stay outside, and so teach the head how often new sets come.
    count = min(int((counts > 1).sum()), _CLOSURE_SETS)
    while True:
        try:
            intersection_closure(map(np.flatnonzero, _rows(schema, count)), _CLOSURE_SETS)
        except ValueError:
            count = count * 3 // 4
        else:
            return "closure", count


def _training_sets(schema: Schema) -> dict[str, Tensor]:
    if schema.label_sets is None:
        raise ValueError("this data records no training sets; set the head's max_size")
    return schema.label_sets


def _rows(schema: Schema, count: int) -> np.ndarray:
    return set_rows(_training_sets(schema), count, len(schema.poset))


@contextmanager
def _set_writer(path: str, poset: Poset, options: OutputOptions) -> Iterator[Write]:
    """A row for each set, as ``{a, b}``. A name that would be ambiguous there is quoted."""
    names = [
        json.dumps(name, ensure_ascii=False) if re.search(r'[,{}"]|^\s|\s$|^$', name) else name
        for name in map(str, poset.elements)
    ]
    lower, upper = poset.covers

    def write(records: Records, outputs: Tensor) -> None:
        tables = outputs.numpy().reshape(len(records), -1, 1 + len(names))
        for (name, _), table in zip(records, tables, strict=True):
            start, scores = text_cell(str(name)), table[:, 0]
            kept = (scores > 0) & (scores >= (options.min_score or 0))
            for score, held in zip(scores[kept], table[kept, 1:] > 0, strict=True):
                if options.most_specific:
                    held[lower[held[upper]]] = False
                labels = ", ".join([names[label] for label in np.flatnonzero(held)])
                file.write(f"{start}\t{text_cell(f'{{{labels}}}')}\t{score:.4g}\n")

    with create_text(path) as file:
        file.write("id\tlabel\tscore\n")
        yield write
