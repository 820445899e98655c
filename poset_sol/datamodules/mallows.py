"""Generated elections, whose targets are the reference rankings that their voters follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.utils.data import DataLoader

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.votes import Votes
from poset_sol.order.limits import check_size
from poset_sol.rankings.mallows import raw_dispersion, sample_references, sample_votes
from poset_sol.rankings.numbering import check_items, count_votes

MAX_VOTES, MAX_BATCH_CELLS = 1 << 28, 1 << 29
Dispersion = float | tuple[float, float]
# What is not given has the first value, or less where its elections would pass the second in cells.
_DEFAULTS = {
    "batch_size": (64, 1 << 20),
    "train_elections": (6400, 1 << 26),
    "val_elections": (2000, 1 << 23),
    "test_elections": (10_000, 1 << 26),
}


class MallowsDataModule(PosetDataModule):
    """Elections drawn exactly from a Mallows model, or from equal parts of several.

    Training draws new elections for every batch, from a stream of that batch's own, so workers,
    processes and epochs never share one. Validation and test depend on ``seed`` alone.

    Args:
        num_items: How many items are ranked, from 2 to 10.
        num_voters: Voters in each election.
        num_references: Distinct reference rankings in each election, drawn uniformly.
        dispersion: From 0 (voters copy their reference) to 1 (uniform votes). With two values,
            each election draws its own, uniformly between them.
        fit_dispersion: Replaces ``dispersion`` in training and validation.
        normalized: Whether dispersions are mean distances, as fractions of that of uniform votes.
        train_elections: Elections in an epoch: by default 6,400, and fewer from 8 items on.
        val_elections: By default 2,000, and fewer from 7 items on.
        test_elections: By default 10,000, and fewer from 8 items on.
        seed: Decides the elections, in training together with the trainer's seed.
        batch_size: Elections in a batch of one process: by default 64, and fewer from 8 items on.
        num_workers: Processes that draw batches; 0 does it in the main one.
    """

    def __init__(
        self,
        num_items: int = 4,
        num_voters: int = 100,
        num_references: int = 1,
        dispersion: Dispersion = 0.5,
        fit_dispersion: Dispersion | None = None,
        normalized: bool = False,
        train_elections: int | None = None,
        val_elections: int | None = None,
        test_elections: int | None = None,
        seed: int = 0,
        batch_size: int | None = None,
        num_workers: int = 0,
    ) -> None:
        check_items(num_items)
        size = math.factorial(num_items)
        given = batch_size, train_elections, val_elections, test_elections
        batch_size, *counts = (
            max(1, min(most, cells // size)) if value is None else value
            for value, (most, cells) in zip(given, _DEFAULTS.values(), strict=True)
        )
        super().__init__(batch_size, num_workers)
        if num_voters < 1 or min(*counts, seed) < 0:
            raise ValueError("num_voters must be positive, and seed and elections not negative")
        check_size("A batch", batch_size * size, "cells", MAX_BATCH_CELLS, "Lower batch_size.")
        most_votes = max(batch_size, *counts[1:]) * num_voters
        check_size("A split", most_votes, "votes", MAX_VOTES, "Use fewer voters or elections.")
        check_size("An epoch", counts[0], "elections", MAX_VOTES, "Use more, shorter epochs.")
        testing = _Electorate(num_items, num_voters, num_references, _span(dispersion), normalized)
        fitting = replace(
            testing, span=testing.span if fit_dispersion is None else _span(fit_dispersion)
        )
        self.num_items, self.seed = num_items, seed
        self._plan = dict(zip(("train", "val", "test"), counts, strict=True))
        self._electorates = {"train": fitting, "val": fitting, "test": testing}

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        inputs, sets = Votes(self.num_items), dict[str, LabelledSet]()
        for stream, (split, count) in enumerate(self._plan.items()):
            kind = _FreshElections if split == "train" else _Elections
            sets[split] = kind(self._electorates[split], count, [self.seed, stream])
        poset = inputs.domain
        share = self._electorates["train"].num_references / len(poset)
        return Schema(poset, inputs, torch.tensor(share).expand(len(poset))), sets

    def train_dataloader(self) -> DataLoader:
        loader: Any = super().train_dataloader()
        loader.dataset.batches = loader.sampler
        return loader


def _span(dispersion: Dispersion) -> tuple[float, float]:
    ends = np.ravel(dispersion)
    if len(ends) not in (1, 2) or not 0 <= ends[0] <= ends[-1] <= 1:
        raise ValueError(
            f"a dispersion must be one value from 0 to 1, or [lowest, highest], got {dispersion}"
        )
    return float(ends[0]), float(ends[-1])


@dataclass(frozen=True)
class _Electorate:
    num_items: int
    num_voters: int
    num_references: int
    span: tuple[float, float]
    normalized: bool

    def draw(self, count: int, seed: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The votes and the references of ``count`` elections."""
        rng, items = np.random.default_rng(seed), self.num_items
        references = sample_references(items, count, self.num_references, rng)
        dispersion = rng.uniform(*self.span, count)
        if self.normalized:
            dispersion = raw_dispersion(dispersion, items)
        return sample_votes(items, references, dispersion, self.num_voters, rng), references


class _Elections(LabelledSet):
    """Elections that are drawn once. Each sample is the number of each voter's ranking."""

    samples: Any

    def __init__(self, electorate: _Electorate, count: int, seed: list[int]) -> None:
        votes: Any
        votes, self.references = electorate.draw(count, seed)
        self.electorate, self.seed, parts = electorate, seed, electorate.num_references
        cells = np.ones(count * parts, bool), self.references.ravel(), np.arange(count + 1) * parts
        target = sparse.csr_array(cells, (count, math.factorial(electorate.num_items)), copy=True)
        super().__init__(list(map(str, range(count))), votes, Votes(electorate.num_items), target)

    def __getitem__(self, rows: Sequence[int]) -> Batch:
        index = np.asarray(rows, np.intp)
        votes, references = self._at(index)
        counts = count_votes(votes, self.electorate.num_items)
        target, known = np.zeros(counts.shape, bool), self.known_at(index)
        np.put_along_axis(target, references, True, 1)
        arrays = counts[..., None], target, known, np.zeros(known.shape, np.int64), index
        return Batch(*map(torch.from_numpy, arrays))

    def _at(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.samples[index], self.references[index]

    def sizes(self) -> np.ndarray:
        return np.ones(len(self), np.int64)


class _FreshElections(_Elections):
    """Elections that are drawn as they are asked for, so that none is stored."""

    batches: Any = None

    def __init__(self, electorate: _Electorate, count: int, seed: list[int]) -> None:
        super().__init__(electorate, 0, seed)
        self.count = count

    def __len__(self) -> int:
        return self.count

    def _at(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # No two batches of a process and epoch begin with the same row, whichever worker has them.
        place = [getattr(self.batches, name, 0) for name in ("epoch", "rank", "seed")]
        return self.electorate.draw(len(index), [*self.seed, *index[:1].tolist(), *place])
