"""The task whose target is a set of labels, closed over ancestors in a poset."""

import logging
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from poset_sol.datamodules.batching import LengthMatchedBatches
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.heads import FlatHead, Head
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
    """

    part_index: Tensor

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        head: Callable[[int, Poset], Head] = FlatHead,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Literal["constant", "cosine"] = "constant",
        freeze_encoder: bool = False,
    ) -> None:
        super().__init__(schema, encoder, lr, weight_decay, schedule, freeze_encoder)
        self.settings["head"] = describe(head, Head, positional=2)
        self.head = build(self.settings["head"], Head, self.encoder.out_features, schema.poset)
        self.head.set_frequencies(schema.frequencies)
        self.register_buffer("part_index", schema.part_index.clone(), persistent=False)
        # In a list, so that the sums of a pass are no part of the model that DDP and copies see.
        self._pass: list[MultiLabelScores] = []

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head.probabilities(self.head(self.encoder(inputs)))

    def _logits_and_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self.head(self.encoder(batch.inputs))
        loss = self.head.loss(logits, batch.target.float(), batch.known[:, self.part_index])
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
            probabilities = self.head.probabilities(logits)
        else:  # This process has run out of samples before another.
            probabilities, loss = batch.target.float(), torch.zeros(())
        device = self._scoring_device
        cells = batch.known[:, self.part_index].sum().to(device)
        labels = Batch(batch.inputs, *(tensor.to(device) for tensor in batch[1:]))
        self._pass[0].update(probabilities.to(device), labels, loss.to(device), cells)

    def on_validation_epoch_end(self) -> None:
        trainer = self.trainer
        choosing = trainer.state.fn == "fit" or not (self.thresholds or trainer.testing)
        if not (choosing or self.thresholds):
            logger.warning("These weights were never validated: F1 is at %s.", DEFAULT_THRESHOLD)
        results, thresholds = self._pass.pop().compute(None if choosing else self.thresholds)
        if choosing and not trainer.sanity_checking:
            self.thresholds = thresholds
        for key, value in results.items():
            name = f"{'test' if trainer.testing else 'val'}/{key}"
            # The value is the same everywhere already, so its maximum is exact.
            self.log(name, value, prog_bar=key == "fmax", sync_dist=True, reduce_fx="max")

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end

    @property
    def _scoring_device(self) -> torch.device:
        return torch.device("cpu") if self.device.type == "mps" else self.device  # No float64.
