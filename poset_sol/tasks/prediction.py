"""From a file of samples to a file of predictions, a window at a time."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from poset_sol.tasks.output import OutputOptions, Write
from poset_sol.tasks.task import Records, Task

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
    if hasattr(trainer.strategy.launcher, "_start_method"):  # Its workers would copy our file.
        raise ValueError("predict cannot spawn or fork its processes; use --trainer.strategy ddp")
    model = model.for_prediction(options)
    writer: AbstractContextManager = nullcontext()
    if trainer.is_global_zero:
        writer = model.writer(output, options)
    windows = _Windows(model, Path(input))
    with writer as write, tqdm(unit=" samples", disable=None if write else True) as progress:
        sink = _Sink(write, progress)
        trainer.callbacks.append(sink)  # type: ignore[attr-defined]
        try:
            trainer.predict(model, windows, return_predictions=False)
        finally:
            trainer.callbacks.remove(sink)  # type: ignore[attr-defined]
    chosen = ", ".join(f"{value} for {name}" for name, value in model.thresholds.items())
    advice = f"; the best threshold on validation was {chosen}" if chosen else ""
    logger.info("Wrote %s, for %d samples%s", output, sink.samples, advice)


class _Windows:
    def __init__(self, model: Task, path: Path) -> None:
        self.model, self.path = model, path

    def __iter__(self) -> Iterator[Records]:
        return self.model.windows(self.model.schema.inputs.read(self.path))


class _Sink(Callback):
    def __init__(self, write: Write | None, progress: tqdm) -> None:
        self.write, self.progress, self.samples = write, progress, 0

    def on_predict_batch_end(  # type: ignore[override]
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        ids, scores = outputs
        if self.write:
            self.write(ids, scores)
        self.samples += len(ids)
        self.progress.update(len(ids))
