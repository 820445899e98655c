"""Elections as inputs: a count of votes for each ranking."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from poset_sol.datamodules.inputs import Inputs
from poset_sol.io.preflib import Election, election_files, read_preflib
from poset_sol.order import Poset, permutations
from poset_sol.rankings.ballots import spread_ballots
from poset_sol.rankings.numbering import MAX_ITEMS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Votes(Inputs):
    """Elections on ``num_items`` items, from a PrefLib file or a folder of them.

    A sample is an :class:`~poset_sol.io.preflib.Election`, or else ``num_items!`` counts in the
    numbering of ``permutations(num_items)``. A batch is ``[samples, num_items!, 1]``.
    """

    num_items: int

    @property
    def in_features(self) -> int:
        return 1

    @property
    def domain(self) -> Poset:
        return permutations(self.num_items)

    def read(self, path: str | Path) -> Iterator[tuple[str, Election]]:
        for file in election_files(path):
            election = read_preflib(file)
            self._check(election, str(file))
            loose = sum(n for ballot, n in election.ballots.items() if len(ballot) < self.num_items)
            if loose:
                logger.info(
                    "%s: %d of %d ballots have ties or unranked items. Each is shared equally "
                    "among the rankings that agree with it, with unranked items last.",
                    *(file, loose, election.voters),
                )
            yield file.name, election

    def collate(self, samples: Sequence[Election | np.ndarray]) -> Tensor:
        batch = np.empty((len(samples), math.factorial(self.num_items)), np.float32)
        for row, sample in zip(batch, samples, strict=True):
            if isinstance(sample, Election):
                self._check(sample, "an election")
                sample = spread_ballots(sample.ballots, self.num_items)
            if np.shape(sample) != row.shape:
                raise ValueError(f"expected {len(row)} counts, got {list(np.shape(sample))}")
            row[:] = sample
        if not (np.isfinite(batch) & (batch >= 0)).all():
            raise ValueError("counts of votes must be finite and not negative")
        return torch.from_numpy(batch[..., None])

    def _check(self, election: Election, name: str) -> None:
        if (count := len(election.items)) != self.num_items:
            advice = f"fit one with --data.num_items {count}"
            if not 2 <= count <= MAX_ITEMS:
                advice = f"a model can rank from 2 to {MAX_ITEMS}"
            raise ValueError(
                f"{name} has {count} items, but the model ranks {self.num_items}; {advice}"
            )
