"""The task whose target is the reference rankings of an election: one, or several."""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits, logsigmoid

from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.votes import Votes
from poset_sol.heads.head import Head
from poset_sol.io.consensus import HEADER, best_rankings, consensus_rows
from poset_sol.io.text import create_text
from poset_sol.metrics.recovery import recovery
from poset_sol.order import Poset
from poset_sol.tasks.optimizer import Schedule
from poset_sol.tasks.output import OutputOptions, Records, Write
from poset_sol.tasks.passes import Scores, total
from poset_sol.tasks.specs import build, describe
from poset_sol.tasks.task import Task

_WRITTEN, _PRINTED = 10, 5  # Rankings an election.
_ROUNDING = 1e-3  # Probabilities this close are tied, so that no batch size decides between them.


class RankingTask(Task):
    """A network from the votes on the rankings to a logit for each ranking.

    Args:
        schema: The rankings, and the kind of election.
        encoder: The class, or a partial of it, from ``[batch, rankings, 1]`` counts to logits.
            If it gives several channels, each is trained and the last is the answer.
        loss: With ``softmax``, a score is the probability that a voter's reference is that ranking.
            With ``binary``, the thesis's cross-entropy, it is the probability of being a reference.
        head: A multi-label head on the logits, such as the powerset head. Its own loss is used.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
    """

    _logarithms = False

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[Poset], nn.Module],
        loss: Literal["softmax", "binary"] = "softmax",
        head: Callable[[int, Poset], Head] | None = None,
        lr: float = 1e-2,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
    ) -> None:
        if not isinstance(schema.inputs, Votes):
            raise ValueError(f"RankingTask reads votes, but the data holds {schema.inputs}")
        if loss not in ("softmax", "binary"):
            raise ValueError(f"loss must be softmax or binary, got {loss!r}")
        spec = describe(encoder, nn.Module, positional=1)
        if spec["init_args"].get("references", 0) is None:
            spec["init_args"]["references"] = round(float(schema.frequencies.sum()))
        super().__init__(schema, spec, lr, weight_decay, schedule, freeze_encoder)  # type: ignore[arg-type]
        self.settings["loss"] = loss
        self.settings["head"] = None if head is None else describe(head, Head, positional=2)
        self.head = None
        if head is not None:
            # Plain labels: in the weak order, one ranking does not imply those below it.
            size = schema.poset.num_nodes
            self.head = build(self.settings["head"], Head, size, Poset(range(size), []))
            self.head.set_frequencies(schema.frequencies)

    def forward(self, inputs: Tensor) -> Tensor:
        scores = self._log_probabilities(self._logits(inputs))
        return scores if self._logarithms else scores.exp()

    def _logits(self, inputs: Tensor) -> Tensor:
        """``[estimates, batch, rankings]``."""
        logits = self.encoder(inputs).movedim(-1, 0)
        logits = logits if self.head is None else self.head(logits)
        return logits.to(torch.promote_types(logits.dtype, torch.float32))

    def _log_probabilities(self, logits: Tensor) -> Tensor:
        last = logits[-1]
        if self.head is not None:
            return self.head.probabilities(last).log()
        return last.log_softmax(-1) if self.settings["loss"] == "softmax" else logsigmoid(last)

    def logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self._logits(batch.inputs)
        if self.head is None and self.settings["loss"] == "softmax":
            rows, references = batch.target.nonzero(as_tuple=True)
            return logits, -logits.log_softmax(-1)[:, rows, references].mean()
        loss = binary_cross_entropy_with_logits if self.head is None else self.head.loss
        return logits, loss(logits, batch.target.to(logits.dtype).expand_as(logits))

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        return self._log_probabilities(logits).exp()

    def new_scores(self, schema: Schema) -> Scores:
        return _Recovery()

    def for_prediction(self, options: OutputOptions) -> Task:
        """A copy that gives logarithms: with many voters, all but one probability round to zero."""
        usable = OutputOptions(min_score=options.min_score, top_k=options.top_k)
        if options != usable:
            raise ValueError("of predict's options, only --top_k and --min_score apply to rankings")
        if options.top_k is not None and options.top_k < 1:
            raise ValueError(f"top_k must be at least 1, got {options.top_k}")
        if not 0 <= (options.min_score or 0) <= 1:
            raise ValueError(f"min_score must be between 0 and 1, got {options.min_score}")
        twin = copy.deepcopy(self)
        twin._logarithms = True
        return twin

    def on_predict_start(self) -> None:
        # Among a million voters, float32's rounding would be enough to split an exact tie.
        if self._logarithms and self.device.type != "mps":
            self.double()

    @contextmanager
    def writer(self, path: str, options: OutputOptions) -> Iterator[Write]:
        """Write each election's best rankings by item name, and print the first few."""

        def write(records: Records, outputs: Tensor) -> None:
            logs = outputs if self._logarithms else outputs.log()
            for (name, election), row in zip(records, logs.numpy(), strict=True):
                count, floor = options.top_k or _WRITTEN, options.min_score or 0.0
                best = best_rankings(election.items, row, count, floor)
                file.write(consensus_rows(name, best))
                shown = "".join(f"\n  {score:.4f}  {label}" for label, score in best[:_PRINTED])
                _print(f"{name}, {election.voters:,} voters:{shown}")

        with create_text(path) as file:
            file.write(HEADER)
            yield write


def _print(text: str) -> None:
    """A name that the terminal cannot show must not cost the user the file."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


class _Recovery(Scores):
    """With as many rankings picked as there are references: how often all are right (accuracy),
    the share that is right (recall), and the binary cross-entropy of a ranking's score."""

    def __init__(self) -> None:
        super().__init__()
        self.sums: Any = nn.ModuleDict({name: total() for name in ("accuracy", "recall", "bce")})
        self.samples = total()

    def update(self, outputs: Tensor, batch: Batch) -> None:
        cells = binary_cross_entropy(
            outputs.clamp(0, 1), batch.target.to(outputs), reduction="none"
        )
        values = *recovery(outputs, batch.target, _ROUNDING), cells.mean(1).double()
        for metric, value in zip(self.sums.values(), values, strict=True):
            metric.update(value.sum())
        self.samples.update(len(outputs))

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        samples = self.samples.compute()
        return {name: float(part.compute() / samples) for name, part in self.sums.items()}, {}
