"""The distinct label sets of a training split, small enough to travel in a checkpoint."""

from collections import Counter
from itertools import chain, pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

MAX_KEPT = 2**15


def commonest_sets(target: sparse.csr_array) -> dict[str, Tensor]:
    """The distinct rows, commonest first: their ``labels`` end to end, ``sizes`` and ``counts``.

    It keeps one more than ``MAX_KEPT`` at most, which shows that there were too many.
    """
    rows = sparse.csr_array(target, copy=True)
    rows.eliminate_zeros()
    rows.sort_indices()
    labels = rows.indices.tolist()
    found = Counter(tuple(labels[start:stop]) for start, stop in pairwise(rows.indptr.tolist()))
    kept = dict(found.most_common(MAX_KEPT + 1))
    columns = {"labels": chain(*kept), "sizes": map(len, kept), "counts": kept.values()}
    return {name: torch.tensor(np.fromiter(values, np.int32)) for name, values in columns.items()}


def set_rows(sets: dict[str, Tensor], count: int, num_labels: int) -> np.ndarray:
    """The first ``count`` of :func:`commonest_sets`, as boolean rows."""
    sizes = sets["sizes"][:count].numpy()
    rows = np.zeros((len(sizes), num_labels), bool)
    rows[np.repeat(np.arange(len(sizes)), sizes), sets["labels"][: sizes.sum()].numpy()] = True
    return rows
