"""From a file of samples to a file of predictions, a window at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from poset_sol.io.predictions import Format, prediction_writer
from poset_sol.tasks.homology import HomologyTask
from poset_sol.tasks.scores import DEFAULT_THRESHOLD
from poset_sol.tasks.task import Records, Task

logger = logging.getLogger(__name__)


def predict_file(
    trainer: Trainer,
    model: Task,
    input: str,
    output: str,
    format: Format = "tsv",
    min_score: float | None = None,
    threshold: bool = False,
    top_k: int | None = None,
    most_specific: bool = False,
    network_only: bool = False,
    author: str = "poset_sol",
    model_number: int = 1,
    keywords: str = "",
) -> None:
    """Write the scores of every sample in a file, in its order and in bounded memory.

    Args:
        trainer: Sets the devices and precision. Its processes share the work; the first writes.
        model: The trained model.
        input: The samples: FASTA for a model of sequences; npz, npy or HDF5 for one of embeddings.
        output: The file to write; gzipped if its name ends in .gz.
        format: A table with names, or a submission in the classic CAFA or the Kaggle form.
        min_score: Leave out lower scores; by default those under 0.01.
        threshold: Leave out the scores under the threshold that was best on validation.
        top_k: Write at most this many labels a sample.
        most_specific: Leave out the labels that another implies. Without min_score, this sets
            threshold.
        network_only: Leave out the votes of a model with homology; DIAMOND is then not needed.
        author: The team, in a classic CAFA submission.
        model_number: The model's number there.
        keywords: The method's keywords there, separated by commas.
    """
    if threshold and min_score is not None:
        raise ValueError("give --threshold or --min_score, not both")
    if hasattr(trainer.strategy.launcher, "_start_method"):  # Its workers would copy our file.
        raise ValueError("predict cannot spawn or fork its processes; use --trainer.strategy ddp")
    if network_only and isinstance(model, HomologyTask):
        model = model.network()
    schema = model.schema
    cuts = [model.thresholds.get(part, DEFAULT_THRESHOLD) for part in schema.parts]
    threshold = threshold or (most_specific and min_score is None)
    if threshold:
        min_score = min(cuts)
        if not model.thresholds:
            logger.warning("These scores were never validated: they are cut at %s.", min_score)
    writer: AbstractContextManager = nullcontext()
    if trainer.is_global_zero:
        writer = prediction_writer(
            output,
            schema.poset,
            names=schema.names,
            namespaces=schema.namespaces,
            format=format,
            min_score=0.01 if min_score is None else min_score,
            top_k=top_k,
            most_specific=most_specific,
            author=author,
            model=model_number,
            keywords=[keywords] if keywords else [],
        )
    windows = _Windows(model, Path(input))
    floors = [cuts[part] if threshold else 0.0 for part in schema.part_index.tolist()]
    with writer as write, tqdm(unit=" samples", disable=None if write else True) as progress:
        sink = _Sink(write, floors, progress)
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
    def __init__(self, write: Callable | None, floors: list[float], progress: tqdm) -> None:
        self.write, self.floors, self.progress, self.samples = write, floors, progress, 0

    def on_predict_batch_end(  # type: ignore[override]
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        ids, scores = outputs
        if self.write:
            scores = scores.numpy()
            self.write(ids, scores * ~(scores < self.floors))
        self.samples += len(ids)
        self.progress.update(len(ids))
