"""The labels that a model learns, chosen by their counts in training."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.metrics.accretion import information_accretion
from poset_sol.order import Poset


class Vocabulary:
    """The labels that at least ``min_count`` training samples have, and targets on them.

    A parent is at least as common as its child, so the kept labels are closed over ancestors. A
    sample is known in a namespace if it has a label there other than a root.

    Args:
        poset: All labels.
        namespaces: Each label's namespace.
        labels: Boolean ``[samples, poset.num_nodes]``, closed over ancestors.
        train: Which samples are for training.
        min_count: The least count of a kept label.
        score_min_count: The least count of a scored label; rarer ones are not missed either.
        score_roots: Whether roots are scored.
        accretion: Each label's information accretion; by default that of the training samples.

    Attributes:
        columns: The kept labels' numbers in ``poset``.
        unscored: Those that metrics leave out, as places in ``columns``.
        frequencies: Each one's share of the training samples known in its namespace.
        target: ``labels`` on the kept labels.
        known: Boolean ``[samples, kept namespaces]``, with the namespaces sorted.
        missing: In the same shape, how many scored true labels were not kept.
        missing_bits: Their information accretion.
        accretion: That of each kept label.
    """

    def __init__(
        self,
        poset: Poset,
        namespaces: Sequence[str],
        labels: sparse.csr_array,
        train: np.ndarray,
        min_count: int,
        score_min_count: int = 0,
        score_roots: bool = False,
        accretion: np.ndarray | None = None,
    ) -> None:
        counts = np.bincount(labels[train].indices, minlength=poset.num_nodes)
        specific, frequent = poset.ranks > 0, counts >= min_count
        parts = np.unique(np.array(namespaces)[specific & frequent])
        if not len(parts):
            raise ValueError(
                f"no label but a root has {min_count} training samples; the commonest has "
                f"{counts[specific].max(initial=0)}. Lower --data.min_count"
            )
        member = np.array(namespaces)[:, None] == parts
        kept = frequent & member.any(axis=1)
        scored = (specific | score_roots) & (counts >= score_min_count)
        if not (scored & kept).any():
            raise ValueError(f"score_min_count {score_min_count} leaves no label to score")

        def count(chosen: np.ndarray) -> np.ndarray:
            return (labels @ (member & chosen[:, None]).astype(np.int32)).astype(np.int64)

        self.columns = np.flatnonzero(kept)
        self.unscored: list[int] = np.flatnonzero(~scored[kept]).tolist()
        self.target: sparse.csr_array = labels[:, self.columns]
        self.known, self.missing = count(specific) > 0, count(scored & ~kept)
        if accretion is None:
            accretion = information_accretion(poset, labels[train])
        self.accretion = torch.from_numpy(accretion[kept])
        self.missing_bits = labels @ (member * (accretion * (scored & ~kept))[:, None])
        known, part = self.known[train], member[kept].argmax(axis=1)
        positives = (known.T.astype(np.int32) @ self.target[train])[part, np.arange(len(part))]
        self.frequencies: Tensor = torch.from_numpy(positives / known.sum(axis=0)[part])
