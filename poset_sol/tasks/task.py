"""What every task shares: its encoder, its steps, its checkpoint and batched prediction."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from poset_sol.datamodules.batching import LengthMatchedBatches, scoring_batches
from poset_sol.datamodules.classes import class_path
from poset_sol.datamodules.inputs import Inputs
from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.tasks.checkpoint import FORMAT_VERSION, load_model, read_checkpoint
from poset_sol.tasks.optimizer import Schedule, adamw
from poset_sol.tasks.output import OutputOptions, Records, Write, label_writer
from poset_sol.tasks.passes import DEFAULT_THRESHOLD, Pass, Scores
from poset_sol.tasks.specs import Spec, build, describe, differences, require_first_argument

logger = logging.getLogger(__name__)
_PREDICT_BATCH = 256
_WINDOW_SAMPLES, _WINDOW_SCORES = 2048, 1 << 22


class Window:
    """Records that Lightning passes on as they are, where it would walk through a list's."""

    def __init__(self, records: Records) -> None:
        self.records = records


class Task(LightningModule):
    """Base of the tasks. Its ``forward`` maps collated inputs to the labels' probabilities.

    A subclass implements that, :meth:`logits_and_loss`, :meth:`outputs` and :meth:`new_scores`.

    Args:
        schema: The data's labels and inputs.
        encoder: The class, or a partial of it, that turns inputs into features.
        lr: AdamW's learning rate.
        weight_decay: AdamW's weight decay.
        schedule: ``cosine`` warms up, then lowers the rate to zero at the trainer's last step.
        freeze_encoder: Train only the head.

    Attributes:
        thresholds: For each namespace, the threshold that was best on validation with exactly these
            weights. Empty if they were never validated.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: Callable[[int], nn.Module],
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Schedule = "constant",
        freeze_encoder: bool = False,
    ) -> None:
        super().__init__()
        self.schema = schema
        self.settings: dict[str, Any] = {
            "encoder": describe(encoder, nn.Module, positional=1),
            "lr": float(lr),
            "weight_decay": float(weight_decay),
            "schedule": schedule,
            "freeze_encoder": freeze_encoder,
        }
        require_first_argument(self.settings["encoder"], schema.inputs.domain)
        self.encoder: Any = build(self.settings["encoder"], nn.Module, schema.inputs.domain)
        if not hasattr(self.encoder, "out_features"):
            raise ValueError(f"the encoder {type(self.encoder).__name__} needs an out_features")
        if freeze_encoder:
            self.encoder.requires_grad_(False).eval()
        self.thresholds: dict[str, float] = {}
        # In a list, so that the sums of a pass are no part of the model that DDP and copies see.
        self._pass: list[Pass] = []

    def logits_and_loss(self, batch: Batch) -> tuple[Any, Tensor]:
        """The head's raw result for a batch, and its mean loss."""
        raise NotImplementedError

    def loss_terms(self, batch: Batch) -> Tensor | int:
        """The number of terms of which that loss is the mean."""
        return len(batch.rows)

    def outputs(self, logits: Any, batch: Batch) -> Tensor:
        """What the scores are given for a batch that is being validated or tested."""
        raise NotImplementedError

    def new_scores(self, schema: Schema) -> Scores:
        """The measures of one pass over data with that schema."""
        raise NotImplementedError

    @property
    def monitor(self) -> str:
        """The measure that decides by default which weights are best."""
        return "val/loss"

    @property
    def output_width(self) -> int:
        """The number of values that ``forward`` gives for a sample."""
        return self.schema.poset.num_nodes

    def for_prediction(self, options: OutputOptions) -> "Task":
        """The model whose outputs :meth:`writer` needs under those options."""
        if options.sets:
            raise ValueError(f"--sets needs a model of label sets, not a {type(self).__name__}")
        return self

    def writer(self, path: str, options: OutputOptions) -> AbstractContextManager[Write]:
        """Yield ``write(records, outputs)`` for ``(id, sample)`` records; the file comes last."""
        return label_writer(path, self.schema, self.thresholds, options)

    @property
    def spec(self) -> Spec:
        """With the schema, all that it takes to build this model again."""
        return {"class_path": class_path(type(self)), "init_args": self.settings}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.settings["freeze_encoder"]:
            self.encoder.eval()
        return self

    def configure_optimizers(self) -> Any:
        return adamw(self, *(self.settings[name] for name in ("lr", "weight_decay", "schedule")))

    def setup(self, stage: str) -> None:
        learns = any(parameter.requires_grad for parameter in self.parameters())
        if stage == "fit" and self.trainer.world_size > 1 and not learns:
            raise ValueError("this model has nothing to learn; fit it with --trainer.devices 1")
        schema = getattr(self.trainer.datamodule, "schema", None)  # type: ignore[attr-defined]
        if schema is None or schema is self.schema:
            return
        self.schema.require_same(schema)
        self._warn_of_leaks(schema.training_digest, "The model")

    def training_step(self, batch: Batch) -> Tensor:
        self.thresholds = {}  # They belonged to the weights before this step.
        _, loss = self._checked_step(batch)
        self.log("train/loss", loss, prog_bar=True)
        return loss if loss.requires_grad else loss.requires_grad_()  # A baseline learns nothing.

    def _checked_step(self, batch: Batch) -> tuple[Any, Tensor]:
        logits, loss = self.logits_and_loss(batch)
        if not loss.isfinite():
            raise ValueError(
                f"the loss is {loss.item()} at step {self.global_step}; try a lower --model.lr"
            )
        return logits, loss

    def on_validation_epoch_start(self) -> None:
        trainer = self.trainer
        loader = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        sampler = getattr(loader, "sampler", None)
        if trainer.world_size > 1 and not isinstance(sampler, LengthMatchedBatches):
            raise ValueError(
                "on several processes, only a PosetDataModule's loaders count each sample once"
            )
        schema = getattr(trainer.datamodule, "schema", self.schema)  # type: ignore[attr-defined]
        self._pass = [Pass(self.new_scores(schema)).to(self._scoring_device)]

    def validation_step(self, batch: Batch) -> None:
        if len(batch.rows):  # Or else this process has run out of samples before another.
            logits, loss = self._checked_step(batch)
            self._pass[0].update(self.outputs(logits, batch), batch, loss, self.loss_terms(batch))

    def on_validation_epoch_end(self) -> None:
        choosing = self._choosing
        results, thresholds = self._pass.pop().compute(None if choosing else self.thresholds)
        if thresholds and not (choosing or self.thresholds):
            logger.warning("These weights were never validated: F1 is at %s.", DEFAULT_THRESHOLD)
        if choosing and not self.trainer.sanity_checking:
            self.thresholds = thresholds
        for key, value in results.items():
            name = f"{self._split}/{key}"
            # The value is the same everywhere already, so its maximum is exact.
            self.log(name, value, prog_bar=name == self.monitor, sync_dist=True, reduce_fx="max")

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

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

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Not as hyper_parameters, which Lightning would silently put before command-line flags.
        checkpoint["poset_sol"] = {
            "format_version": FORMAT_VERSION,
            "model": self.spec,
            "schema": self.schema.to_dict(),
            "thresholds": self.thresholds,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        Schema.from_dict(checkpoint["poset_sol"]["schema"]).require_same(self.schema)
        self.thresholds = checkpoint["poset_sol"]["thresholds"]

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path) -> "Task":  # type: ignore[override]
        """Lightning's name for :func:`~poset_sol.tasks.load_model`."""
        return load_model(checkpoint_path)

    def load_encoder(self, path: str | Path) -> None:
        """Take the encoder's weights from a checkpoint, whatever that one's labels and head."""
        checkpoint = read_checkpoint(path)
        saved = checkpoint["poset_sol"]
        if (inputs := Inputs.from_dict(saved["schema"]["inputs"])) != self.schema.inputs:
            raise ValueError(f"{path} reads {inputs}, but this model reads {self.schema.inputs}")
        theirs = saved["model"]["init_args"]["encoder"]
        for key, there, here in differences(theirs, self.settings["encoder"], "encoder"):
            if "dropout" not in key:
                raise ValueError(f"{path} has {key} = {there}, but this model has {here}")
        self._warn_of_leaks(saved["schema"]["training_digest"], f"The encoder of {path}")
        weights = checkpoint["state_dict"].items()
        self.encoder.load_state_dict(
            {key.removeprefix("encoder."): w for key, w in weights if key.startswith("encoder.")}
        )

    def _warn_of_leaks(self, digest: str | None, subject: str) -> None:
        if digest != self.schema.training_digest:
            logger.warning(
                "%s was trained on another split than this one, and may have seen its validation "
                "or test samples.",
                subject,
            )

    def windows(self, records: Iterable[tuple[str, Any]]) -> Iterator[Records]:
        """Runs of consecutive records, long enough to sort by length and short enough to hold."""
        records = iter(records)
        count = int(np.clip(_WINDOW_SCORES // self.output_width, 1, _WINDOW_SAMPLES))
        while window := list(islice(records, count)):
            yield window

    @torch.no_grad()
    def predict(self, samples: Sequence[Any]) -> Tensor:
        """``[len(samples), labels]`` probabilities, on the CPU, of samples such as sequences."""
        if isinstance(samples, str):
            raise ValueError("expected a list of samples, got one string")
        training = self.training
        try:
            return self.eval()._score(samples).cpu()
        finally:
            self.train(training)

    def predict_step(self, window: Window) -> Tensor:
        """The probabilities of a window, which all processes are given and share out."""
        trainer = self.trainer
        samples = [sample for _, sample in window.records]
        order = np.argsort([-self.schema.inputs.size(sample) for sample in samples], kind="stable")
        share = order[trainer.global_rank :: trainer.world_size]
        scores = torch.zeros(len(samples), self.output_width, device=self.device)
        scores[share] = self._score([samples[row] for row in share])
        return trainer.strategy.reduce(scores, reduce_op="sum").cpu()

    def _score(self, samples: Sequence[Any]) -> Tensor:
        return self._probabilities(samples, self.schema.inputs.prepare(samples, self.device))

    def _probabilities(self, samples: Sequence[Any], prepared: Sequence[Any]) -> Tensor:
        inputs = self.schema.inputs
        sizes = np.array([inputs.size(sample) for sample in samples], np.int64)
        scores = torch.zeros(len(samples), self.output_width, device=self.device)
        for rows in scoring_batches(sizes, _PREDICT_BATCH):
            batch = inputs.collate([prepared[row] for row in rows]).to(self.device)
            scores[rows] = self(
                batch.to(self.dtype) if batch.is_floating_point() else batch
            ).float()
        return scores
