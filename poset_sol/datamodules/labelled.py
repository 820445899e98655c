"""One split's samples and labels, read a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.data import Dataset

from poset_sol.datamodules.inputs import Inputs


class Batch(NamedTuple):
    """Rows of a :class:`LabelledSet`, as tensors. There may be none."""

    inputs: Tensor
    target: Tensor
    known: Tensor
    missing: Tensor


@dataclass(eq=False)
class LabelledSet(Dataset[Batch]):
    """Samples with labels on a poset. Indexing by a list of rows gives a :class:`Batch`.

    Attributes:
        ids: The samples' names.
        samples: What ``inputs`` collates.
        inputs: The kind of sample.
        target: Boolean ``[samples, labels]``, closed over ancestors.
        known: Boolean ``[samples, namespaces]``: where a sample's labels are known. By default
            there is one namespace, known for all.
        missing: ``[samples, namespaces]``: how many true labels the poset lacks. They lower recall.
        augment: Applied to a sample each time that it is drawn.
    """

    ids: Sequence[str]
    samples: Sequence[Any]
    inputs: Inputs
    target: sparse.csr_array
    known: np.ndarray | None = None
    missing: np.ndarray | None = None
    augment: Callable[[Any], Any] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Sequence[int]) -> Batch:
        index = np.asarray(rows, np.intp)
        samples = [self.samples[row] for row in index]
        if self.augment:
            samples = [self.augment(sample) for sample in samples]
        known = np.ones((len(index), 1), bool) if self.known is None else self.known[index]
        missing = np.zeros(known.shape, np.int64) if self.missing is None else self.missing[index]
        labels = map(torch.from_numpy, (self.target[index].toarray(), known, missing))
        return Batch(self.inputs.collate(samples), *labels)

    def sizes(self) -> np.ndarray:
        return np.array([self.inputs.size(sample) for sample in self.samples], np.int64)
