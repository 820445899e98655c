"""One split's samples and labels, read a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
    rows: Tensor
    ignored: Tensor | None = None
    missing_bits: Tensor | None = None

    def counted(self, part_index: Tensor) -> Tensor:
        """``[samples, labels]``: the cells that are known and not ignored."""
        known = self.known[:, part_index]
        return known if self.ignored is None else known & ~self.ignored

    def labels_to(self, device: torch.device) -> "Batch":
        """This batch with all but its inputs on ``device``."""
        moved: Any = (None if tensor is None else tensor.to(device) for tensor in self[1:])
        return Batch(self.inputs, *moved)


@dataclass(eq=False)
class LabelledSet(Dataset[Batch]):
    """Samples with labels on a poset. Indexing by a list of rows gives a :class:`Batch`.

    Attributes:
        ids: The samples' names.
        samples: What ``inputs`` prepares and collates.
        inputs: The kind of sample.
        target: Boolean ``[samples, labels]``, closed over ancestors.
        known: Boolean ``[samples, namespaces]``: where a sample's labels are known. By default
            there is one namespace, known for all.
        missing: ``[samples, namespaces]``: how many true labels the poset lacks. They lower recall.
        augment: Applied to a prepared sample each time that it is drawn.
        ignored: Boolean ``[samples, labels]``: cells that count in neither the loss nor the scores.
        missing_bits: The information accretion of the ``missing`` labels, in the same shape.
    """

    ids: Sequence[str]
    samples: Sequence[Any]
    inputs: Inputs
    target: sparse.csr_array
    known: np.ndarray | None = None
    missing: np.ndarray | None = None
    augment: Callable[[Any], Any] | None = None
    ignored: sparse.csr_array | None = None
    missing_bits: np.ndarray | None = None
    _prepared: Sequence[Any] | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Sequence[int]) -> Batch:
        index, prepared = np.asarray(rows, np.intp), self.prepare()
        samples = [prepared[row] for row in index]
        if self.augment:
            samples = [self.augment(sample) for sample in samples]
        known = self.known_at(index)
        missing = np.zeros(known.shape, np.int64) if self.missing is None else self.missing[index]
        labels = map(torch.from_numpy, (self.target[index].toarray(), known, missing, index))
        batch = Batch(self.inputs.collate(samples), *labels)
        if self.missing_bits is not None:  # Not in float64, which Apple's GPUs lack.
            batch = batch._replace(missing_bits=torch.from_numpy(self.missing_bits[index]).float())
        if self.ignored is None:
            return batch
        return batch._replace(ignored=torch.from_numpy(self.ignored[index].toarray()))

    def known_at(self, rows: np.ndarray) -> np.ndarray:
        return np.ones((len(rows), 1), bool) if self.known is None else self.known[rows]

    def prepare(self, device: torch.device | str = "cpu") -> Sequence[Any]:
        """The prepared samples; the first call prepares them, on ``device``."""
        if self._prepared is None:
            self._prepared = self.inputs.prepare(self.samples, device)
        return self._prepared

    def sizes(self) -> np.ndarray:
        return np.array([self.inputs.size(sample) for sample in self.samples], np.int64)
