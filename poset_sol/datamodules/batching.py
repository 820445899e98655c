"""Batches of samples of like length, shared out among processes."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

MAX_POSITIONS = 1 << 15  # In a batch that is only scored, padding included.
_POOL = 50  # Batches sorted together in training: enough to match lengths, few enough to vary.


def scoring_batches(sizes: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Every index once, longest first; a batch of long samples holds fewer of them."""
    order = np.argsort(-sizes, kind="stable")
    batches, start = [], 0
    while start < len(order):
        count = int(np.clip(MAX_POSITIONS // max(sizes[order[start]], 1), 1, batch_size))
        batches.append(order[start : start + count])
        start += count
    return batches


def epoch_seed(seed: int, epoch: int, rank: int) -> int:
    """A seed of its own for each epoch and process."""
    return int(np.random.SeedSequence([seed, epoch, rank]).generate_state(1)[0])


class LengthMatchedBatches(DistributedSampler):
    """One process's batches, as lists of indices. All processes take the same number of steps.

    In training the batches of one step are neighbours in length, so that no process waits, and the
    last step is filled with repeats. Otherwise it is filled with empty batches, so each sample
    counts exactly once. Lightning leaves a ``DistributedSampler`` as it is, hence the base class.

    Args:
        sizes: Each sample's length.
        batch_size: Samples in a batch of one process.
        seed: Shuffle by this and the epoch; ``None`` for scoring.
        rank: This process.
        world_size: The number of processes.
    """

    def __init__(
        self,
        sizes: np.ndarray,
        batch_size: int,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        super().__init__(sizes, world_size, rank, seed is not None, seed or 0)  # type: ignore[arg-type]
        self.sizes, self.batch_size = sizes, batch_size
        self.first_step = 0
        self._scoring = [] if self.shuffle else scoring_batches(sizes, batch_size)

    def __len__(self) -> int:
        shuffled = math.ceil(len(self.sizes) / self.batch_size)
        return math.ceil((shuffled if self.shuffle else len(self._scoring)) / self.num_replicas)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch if self.shuffle else 0])
        batches = self._shuffled(random) if self.shuffle else self._scoring
        # Scoring mixes its steps too, so that limit_val_batches does not take only the longest.
        for step in random.permutation(len(self))[self.first_step :].tolist():
            place = step * self.num_replicas + self.rank
            exists = self.shuffle or place < len(batches)
            yield batches[place % len(batches)].tolist() if exists else []

    def _shuffled(self, random: np.random.Generator) -> list[np.ndarray]:
        order = random.permutation(len(self.sizes))
        pools = np.arange(len(order)) // (_POOL * self.batch_size * self.num_replicas)
        order = order[np.lexsort((self.sizes[order], pools))]
        return np.split(order, range(self.batch_size, len(order), self.batch_size))


class ResumingLoader(DataLoader):
    """A loader whose batches and workers' seeds depend only on the epoch, even in a resumed run.

    Lightning makes its first iterator before it restores the epoch, and does not skip the steps
    that were taken. So nothing is drawn until the first batch is asked for.

    Args:
        samples: Gives a batch for a list of indices.
        batches: Those lists.
        num_workers: Processes that assemble batches.
        steps_taken: How far the current epoch has come.
    """

    def __init__(
        self,
        samples: Dataset,
        batches: LengthMatchedBatches,
        num_workers: int = 0,
        steps_taken: Callable[[], int] = int,
    ) -> None:
        # With a generator of its own, starting an epoch leaves the global one, and dropout, alone.
        self._random, self._batches, self._steps_taken = torch.Generator(), batches, steps_taken
        super().__init__(
            samples, None, sampler=batches, num_workers=num_workers, generator=self._random
        )

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        batches = self._batches
        batches.first_step = self._steps_taken()
        self._random.manual_seed(epoch_seed(batches.seed, batches.epoch, batches.rank))
        yield from super().__iter__()
