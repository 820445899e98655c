"""The task whose target is a set of labels, closed over ancestors in a poset."""

import logging
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.datamodules.batching import LengthMatchedBatches
from poset_sol.datamodules.inputs import Sequences
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.encoders import Identity
from poset_sol.heads import FlatHead, FrequencyHead, Head
from poset_sol.order import Poset
from poset_sol.tasks.scores import DEFAULT_THRESHOLD, MultiLabelScores
from poset_sol.tasks.specs import build, describe
from poset_sol.tasks.task import Task

logger = logging.getLogger(__name__)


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
        schedule: Literal["constant", "cosine"] = "constant",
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
        # In a list, so that the sums of a pass are no part of the model that DDP and copies see.
        self._pass: list[MultiLabelScores] = []

    def forward(self, inputs: Tensor) -> Tensor:
        return self._network_scores(self.head(self.encoder(inputs)))

    def _network_scores(self, logits: Tensor) -> Tensor:
        learned = self.head.probabilities(logits)
        scores = learned.new_zeros(*learned.shape[:-1], len(self.part_index))
        return scores.index_copy(-1, self.learned, learned)

    def _scores(self, network: Tensor, batch: Batch) -> Tensor:
        """The final scores of a batch that is being validated or tested."""
        return network

    def _known(self, batch: Batch) -> Tensor:
        return batch.known[:, self.part_index[self.learned]]

    def _logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self.head(self.encoder(batch.inputs))
        loss = self.head.loss(logits, batch.target[:, self.learned].float(), self._known(batch))
        if not loss.isfinite():
            raise ValueError(
                f"the loss is {loss.item()} at step {self.global_step}; try a lower --model.lr"
            )
        return logits, loss

    def training_step(self, batch: Batch) -> Tensor:
        self.thresholds = {}  # They belonged to the weights before this step.
        _, loss = self._logits_and_loss(batch)
        self.log("train/loss", loss, prog_bar=True)
        return loss if loss.requires_grad else loss.requires_grad_()  # A baseline learns nothing.

    def on_validation_epoch_start(self) -> None:
        trainer = self.trainer
        loader = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        sampler = getattr(loader, "sampler", None)
        if trainer.world_size > 1 and not isinstance(sampler, LengthMatchedBatches):
            raise ValueError(
                "on several processes, only a PosetDataModule's loaders count each sample once"
            )
        schema = getattr(trainer.datamodule, "schema", self.schema)  # type: ignore[attr-defined]
        self._pass = [MultiLabelScores(schema).to(self._scoring_device)]

    def validation_step(self, batch: Batch) -> None:
        if len(batch.target):
            logits, loss = self._logits_and_loss(batch)
            probabilities = self._scores(self._network_scores(logits), batch)
        else:  # This process has run out of samples before another.
            probabilities, loss = batch.target.float(), torch.zeros(())
        device = self._scoring_device
        cells, labels = self._known(batch).sum().to(device), batch.labels_to(device)
        self._pass[0].update(probabilities.to(device), labels, loss.to(device), cells)

    def on_validation_epoch_end(self) -> None:
        trainer, choosing = self.trainer, self._choosing
        if not (choosing or self.thresholds):
            logger.warning("These weights were never validated: F1 is at %s.", DEFAULT_THRESHOLD)
        results, thresholds = self._pass.pop().compute(None if choosing else self.thresholds)
        if choosing and not trainer.sanity_checking:
            self.thresholds = thresholds
        for key, value in results.items():
            name = f"{self._split}/{key}"
            # The value is the same everywhere already, so its maximum is exact.
            self.log(name, value, prog_bar=key == "fmax", sync_dist=True, reduce_fx="max")

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end

    @property
    def _split(self) -> str:
        return "test" if self.trainer.testing else "val"

    @property
    def _choosing(self) -> bool:
        """Whether this pass makes the choices that belong to validation, or applies them."""
        return self.trainer.state.fn == "fit" or not (self.thresholds or self.trainer.testing)

    @property
    def _scoring_device(self) -> torch.device:
        return torch.device("cpu") if self.device.type == "mps" else self.device  # No float64.


def _commonest(schema: Schema, count: int | None) -> tuple[Poset, Tensor]:
    """The order on the ``count`` commonest labels, which is down-closed, and their columns."""
    poset = schema.poset
    if count is None or count >= len(poset):
        return poset, torch.arange(len(poset))
    if count < 1:
        raise ValueError(f"max_labels must be positive, got {count}")
    columns = np.sort(np.lexsort((poset.ranks, -schema.frequencies.numpy()))[:count])
    return poset.restrict([poset.elements[i] for i in columns]), torch.from_numpy(columns)
