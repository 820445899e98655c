"""The task whose target is a set of labels, closed over ancestors in a poset."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.datamodules.inputs import Sequences
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.encoders import Identity
from poset_sol.heads import FlatHead, FrequencyHead, Head
from poset_sol.order import Poset
from poset_sol.tasks.label_scores import LabelScores
from poset_sol.tasks.optimizer import Schedule
from poset_sol.tasks.passes import Scores
from poset_sol.tasks.scores import MultiLabelScores
from poset_sol.tasks.specs import build, describe
from poset_sol.tasks.task import Task


class MultiLabelTask(Task):
    """An encoder and a head, trained to predict every label of a sample.

    Args:
        schema: The data's labels and inputs.
        encoder: The class, or a partial of it, that turns inputs into features.
        head: The class, or a partial of it, that turns features into the labels' scores.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.
        max_labels: The head learns only this many labels, the commonest; the others score 0.
    """

    part_index: Tensor
    learned: Tensor

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], Head] = FlatHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
        max_labels: int | None = None,
    ) -> None:
        super().__init__(schema, encoder, lr, weight_decay, schedule, freeze_encoder)
        self.settings["head"] = describe(head, Head, positional=2)
        self.settings["max_labels"] = max_labels
        poset, learned = _commonest(schema, max_labels)
        self.head = build(self.settings["head"], Head, self.encoder.out_features, poset)
        raw = isinstance(schema.inputs, Sequences) and isinstance(self.encoder, Identity)
        if raw and not isinstance(self.head, FrequencyHead):
            raise ValueError(
                f"{type(self.head).__name__} cannot read bare sequences; choose a --model.encoder "
                "such as poset_sol.encoders.DilatedCNN, or give --data.embeddings"
            )
        self.head.set_frequencies(schema.frequencies[learned])
        self.register_buffer("learned", learned, persistent=False)
        self.register_buffer("part_index", schema.part_index.clone(), persistent=False)

    @property
    def monitor(self) -> str:
        return "val/fmax" if self.schema.measures == "cafa" else "val/auprc"

    def forward(self, inputs: Tensor) -> Tensor:
        return self._network_scores(self.head(self.encoder(inputs)))

    def _network_scores(self, logits: Tensor) -> Tensor:
        learned = self.head.probabilities(logits)
        scores = learned.new_zeros(*learned.shape[:-1], len(self.part_index))
        return scores.index_copy(-1, self.learned, learned)

    def _known(self, batch: Batch) -> Tensor:
        return batch.counted(self.part_index)[:, self.learned]

    def logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self.head(self.encoder(batch.inputs))
        target = batch.target[:, self.learned].float()
        return logits, self.head.loss(logits, target, self._known(batch))

    def loss_terms(self, batch: Batch) -> Tensor:
        return self._known(batch).sum()

    def outputs(self, logits: Tensor, batch: Batch) -> Tensor:
        return self._network_scores(logits)

    def new_scores(self, schema: Schema) -> Scores:
        return MultiLabelScores(schema) if schema.measures == "cafa" else LabelScores(schema)


def _commonest(schema: Schema, count: int | None) -> tuple[Poset, Tensor]:
    """The order on the ``count`` commonest labels, which is down-closed, and their columns."""
    poset = schema.poset
    if count is None or count >= len(poset):
        return poset, torch.arange(len(poset))
    if count < 1:
        raise ValueError(f"max_labels must be positive, got {count}")
    columns = np.sort(np.lexsort((poset.ranks, -schema.frequencies.numpy()))[:count])
    return poset.restrict([poset.elements[i] for i in columns]), torch.from_numpy(columns)
