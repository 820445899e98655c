"""Samples and targets that are both signals on one poset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from poset_sol.datamodules.inputs import Inputs, Vectors
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.order import Poset
from poset_sol.order.storage import pack, unpack


@dataclass(frozen=True)
class Signals(Inputs):
    """One value for each element, in the poset's numbering. Files hold them like embeddings."""

    poset: Poset

    def __post_init__(self) -> None:
        if isinstance(self.poset, dict):
            object.__setattr__(self, "poset", unpack(self.poset))

    @property
    def in_features(self) -> int:
        return 1

    @property
    def domain(self) -> Poset:
        return self.poset

    def read(self, path: str | Path) -> Iterator[tuple[str, np.ndarray]]:
        return Vectors(self.poset.num_nodes).read(path)

    def collate(self, samples: Sequence[np.ndarray]) -> Tensor:
        return Vectors(self.poset.num_nodes).collate(samples)[..., None]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"init_args": {"poset": pack(self.poset)}}


class SignalSet(LabelledSet):
    """A split whose ``samples`` and ``target`` are dense ``[samples, num_nodes]`` arrays."""

    samples: Any

    def __getitem__(self, rows: Sequence[int]) -> Batch:
        index = np.asarray(rows, np.intp)
        known = self.known_at(index)
        arrays = self.target[index], known, np.zeros(known.shape, np.int64), index
        return Batch(self.inputs.collate(self.samples[index]), *map(torch.from_numpy, arrays))


def signal_splits(
    poset: Poset, splits: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> tuple[Schema, dict[str, LabelledSet]]:
    """What a data module's ``load`` returns, from each split's inputs and targets.

    Args:
        poset: Where the signals lie.
        splits: Under ``train``, ``val`` and ``test``, two ``[samples, num_nodes]`` arrays.
    """
    inputs, sets = Signals(poset), dict[str, LabelledSet]()
    for split, pair in splits.items():
        x, y = (np.asarray(array, np.float32) for array in pair)
        if x.shape != y.shape or x.shape[1:] != (poset.num_nodes,):
            raise ValueError(
                f"expected {split} inputs and targets [samples, {poset.num_nodes}], "
                f"got {list(x.shape)} and {list(y.shape)}"
            )
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise ValueError(f"the {split} signals are not all finite")
        sets[split] = SignalSet([f"{split}{row}" for row in range(len(x))], x, inputs, y)  # type: ignore[arg-type]
    return Schema(poset, inputs, torch.zeros(0)), sets
