"""What every task shares: its encoder, optimizer, checkpoint and batched prediction."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from poset_sol.datamodules.batching import scoring_batches
from poset_sol.datamodules.classes import class_path
from poset_sol.datamodules.inputs import Inputs
from poset_sol.datamodules.schema import Schema
from poset_sol.tasks.checkpoint import FORMAT_VERSION, load_model, read_checkpoint
from poset_sol.tasks.specs import Spec, build, describe, differences

logger = logging.getLogger(__name__)
Records = Sequence[tuple[str, Any]]
_WARM_UP = 0.05  # Share of all steps.
_PREDICT_BATCH = 256
_WINDOW_SAMPLES, _WINDOW_SCORES = 2048, 1 << 22


class Task(LightningModule):
    """Base of the tasks. Its ``forward`` maps collated inputs to the labels' probabilities.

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
        schedule: Literal["constant", "cosine"] = "constant",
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
        self.encoder: Any = build(self.settings["encoder"], nn.Module, schema.inputs.in_features)
        if not hasattr(self.encoder, "out_features"):
            raise ValueError(f"the encoder {type(self.encoder).__name__} needs an out_features")
        if freeze_encoder:
            self.encoder.requires_grad_(False).eval()
        self.thresholds: dict[str, float] = {}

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
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in parameters if p.ndim > 1]},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(
            groups,
            self.settings["lr"],
            weight_decay=self.settings["weight_decay"],
            # Lightning cannot clip the scaled gradients of fp16 for a fused optimizer.
            fused=self.trainer.precision != "16-mixed" and self.device.type in ("cpu", "cuda"),
        )
        if self.settings["schedule"] == "constant":
            return optimizer
        steps = self.trainer.estimated_stepping_batches
        if not 0 <= steps < math.inf:
            raise ValueError("the cosine schedule needs --trainer.max_epochs or max_steps")
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, _cosine(max(int(steps), 1)))
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def setup(self, stage: str) -> None:
        learns = any(parameter.requires_grad for parameter in self.parameters())
        if stage == "fit" and self.trainer.world_size > 1 and not learns:
            raise ValueError("this model has nothing to learn; fit it with --trainer.devices 1")
        schema = getattr(self.trainer.datamodule, "schema", None)  # type: ignore[attr-defined]
        if schema is None or schema is self.schema:
            return
        self.schema.require_same(schema)
        self._warn_of_leaks(schema.training_digest, "The model")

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
        count = int(np.clip(_WINDOW_SCORES // self.schema.poset.num_nodes, 1, _WINDOW_SAMPLES))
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

    def predict_step(self, window: Records) -> tuple[list[str], Tensor]:
        """The ids and probabilities of a window, which all processes are given and share out."""
        trainer = self.trainer
        samples = [sample for _, sample in window]
        order = np.argsort([-self.schema.inputs.size(sample) for sample in samples], kind="stable")
        share = order[trainer.global_rank :: trainer.world_size]
        scores = torch.zeros(len(samples), self.schema.poset.num_nodes, device=self.device)
        scores[share] = self._score([samples[row] for row in share])
        return [name for name, _ in window], trainer.strategy.reduce(scores, reduce_op="sum").cpu()

    def _score(self, samples: Sequence[Any]) -> Tensor:
        return self._probabilities(samples, self.schema.inputs.prepare(samples, self.device))

    def _probabilities(self, samples: Sequence[Any], prepared: Sequence[Any]) -> Tensor:
        inputs = self.schema.inputs
        sizes = np.array([inputs.size(sample) for sample in samples], np.int64)
        scores = torch.zeros(len(samples), self.schema.poset.num_nodes, device=self.device)
        for rows in scoring_batches(sizes, _PREDICT_BATCH):
            batch = inputs.collate([prepared[row] for row in rows]).to(self.device)
            scores[rows] = self(
                batch.to(self.dtype) if batch.is_floating_point() else batch
            ).float()
        return scores


def _cosine(steps: int) -> Callable[[int], float]:
    warm_up = math.ceil(_WARM_UP * steps)

    def factor(step: int) -> float:
        return min((step + 1) / warm_up, (1 + math.cos(math.pi * min(step / steps, 1))) / 2)

    return factor
