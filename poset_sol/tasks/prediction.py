"""From a file of samples to a file of predictions, a window at a time."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from tqdm import tqdm

from poset_sol.tasks.output import OutputOptions
from poset_sol.tasks.task import Task, Window

logger = logging.getLogger(__name__)


def predict_file(
    trainer: Trainer, model: Task, input: str, output: str, options: OutputOptions
) -> None:
    """Write the scores of every sample in a file, in its order and in bounded memory.

    Args:
        trainer: Sets the devices and precision. Its processes share the work; the first writes.
        model: The trained model.
        input: The samples, of the kind that the model was trained on: FASTA, embeddings, a table,
            images or votes.
        output: The file to write; gzipped if its name ends in .gz.
        options: Which predictions are written, and in what form.
    """
    model = model.for_prediction(options)
    sink = _Sink(output, options)
    trainer.callbacks.append(sink)  # type: ignore[attr-defined]
    try:
        trainer.predict(model, _Windows(model, Path(input)), return_predictions=False)
    finally:
        trainer.callbacks.remove(sink)  # type: ignore[attr-defined]
    cuts = {name: value for name, value in model.thresholds.items() if name in model.schema.parts}
    chosen = ", ".join(f"{value} for {name}" for name, value in cuts.items())
    if chosen:
        logger.info("The recommended threshold is %s", chosen)


class _Windows:
    def __init__(self, model: Task, path: Path) -> None:
        self.model, self.path = model, path

    def __iter__(self) -> Iterator[Window]:
        return map(Window, self.model.windows(self.model.schema.inputs.read(self.path)))


class _Sink(Callback):
    """Opens the file in the first process, which the trainer may have spawned only just now."""

    def __init__(self, output: str, options: OutputOptions) -> None:
        self.output, self.options, self.samples, self.open = output, options, 0, ExitStack()

    def on_predict_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.is_global_zero:
            self.write = self.open.enter_context(pl_module.writer(self.output, self.options))
            self.progress = self.open.enter_context(tqdm(unit=" samples", disable=None))

    def on_predict_batch_end(  # type: ignore[override]
        self, trainer: Trainer, pl_module: LightningModule, outputs: Tensor, window: Window, *_: Any
    ) -> None:
        if trainer.is_global_zero:
            self.write(window.records, outputs)
            self.samples += len(outputs)
            self.progress.update(len(outputs))

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.open.close()
        if trainer.is_global_zero:
            logger.info("Wrote %s, for %d samples", self.output, self.samples)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self.open.__exit__(type(exception), exception, exception.__traceback__)
