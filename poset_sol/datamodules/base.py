"""What the command line asks of a data module."""

from dataclasses import replace
from functools import cached_property

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from poset_sol.datamodules.batching import LengthMatchedBatches, ResumingLoader
from poset_sol.datamodules.inputs import Inputs
from poset_sol.datamodules.label_sets import commonest_sets
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.schema import Schema


class PosetDataModule(LightningDataModule):
    """Base of the data modules. A subclass implements :meth:`load`.

    A model is sized by :attr:`schema`, before any trainer could call ``prepare_data``. So the data
    load on first use, in every process, and whatever is written meanwhile needs a file lock.

    Args:
        batch_size: Samples in a batch of one process.
        num_workers: Processes that assemble batches; 0 does it in the main one.
    """

    def __init__(self, batch_size: int = 32, num_workers: int = 0) -> None:
        super().__init__()
        if batch_size < 1:
            raise ValueError(f"batch_size must be positive, got {batch_size}")
        self.batch_size, self.num_workers = batch_size, num_workers

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        """The schema, and the sets named ``train``, ``val`` and ``test``. It is called once."""
        raise NotImplementedError

    @cached_property
    def _loaded(self) -> tuple[Schema, dict[str, LabelledSet]]:
        schema, sets = self.load()
        if schema.measures != "cafa" and schema.label_sets is None and sets.get("train"):
            train = sets["train"]
            schema = replace(
                schema, label_sets=commonest_sets(train.target), training_size=len(train)
            )
        return schema, sets

    @property
    def schema(self) -> Schema:
        return self._loaded[0]

    @property
    def sets(self) -> dict[str, LabelledSet]:
        return self._loaded[1]

    def trained_schema(self, *kinds: type[Inputs]) -> Schema | None:
        """The schema of the model being validated or tested, if it reads one of those kinds.

        With it, :meth:`load` need not fit anything on the training files again.
        """
        if self.trainer is None or self.trainer.state.fn == "fit":
            return None
        schema = getattr(self.trainer.lightning_module, "schema", None)
        return schema if schema and isinstance(schema.inputs, kinds) else None

    def train_dataloader(self) -> DataLoader:
        return self._loader("train")

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        fitting = self.trainer is not None and self.trainer.state.fn == "fit"
        return [] if fitting and not self.sets.get("val") else self._loader("val")

    def test_dataloader(self) -> DataLoader:
        return self._loader("test")

    def _batch_size(self, split: str) -> int:
        return self.batch_size

    def _loader(self, split: str) -> DataLoader:
        if not self.sets.get(split):
            raise ValueError(f"the {split} split is empty")
        samples, trainer = self.sets[split], self.trainer
        samples.prepare(trainer.strategy.root_device if trainer else "cpu")  # Before workers fork.
        seed = torch.initial_seed()
        place = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        if trainer and split == "train":
            seed = trainer.strategy.broadcast(seed)
        batches = LengthMatchedBatches(
            samples.sizes(), self._batch_size(split), seed if split == "train" else None, *place
        )
        if not (trainer and split == "train"):
            return ResumingLoader(samples, batches, self.num_workers)
        progress = trainer.fit_loop.epoch_loop.batch_progress
        return ResumingLoader(samples, batches, self.num_workers, lambda: progress.current.ready)
