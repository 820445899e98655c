"""An assignment of nodes to clusters."""

from typing import Any

import numpy as np
from torch import Tensor

from poset_sol.order.limits import MAX_ELEMENTS, check_size
from poset_sol.order.poset import read_only, sorted_covers


class Clusters:
    """Which nodes pool into which clusters. A node may be in several clusters, or in none.

    Args:
        assignment: ``[num_nodes]`` cluster numbers, with -1 for none; or ``[2, m]`` pairs, nodes
            over clusters, in any order. A repeated pair counts once.
        num_nodes: By default the length of ``assignment``, or one more than its largest node.
        num_clusters: By default one more than the largest cluster.

    Attributes:
        pairs: ``[2, m]`` nodes over their clusters, sorted.

    Example:
        >>> Clusters([[0, 1, 1, 2], [0, 0, 1, 1]])
        Clusters(num_nodes=3, num_clusters=2)
    """

    def __init__(
        self, assignment: Any, num_nodes: int | None = None, num_clusters: int | None = None
    ) -> None:
        pairs = np.asarray(assignment.cpu() if isinstance(assignment, Tensor) else assignment)
        if pairs.dtype.kind not in "iu" or pairs.shape[:-1] not in ((), (2,)) or not pairs.ndim:
            raise ValueError(
                "Expected integer cluster numbers [num_nodes] or pairs [2, m],"
                f" got {pairs.dtype} {list(pairs.shape)}."
            )
        pairs = pairs.astype(np.int64)
        one_each = pairs.ndim == 1
        if one_each:
            if num_nodes not in (None, len(pairs)):
                raise ValueError(f"Expected clusters for {num_nodes} nodes, got {len(pairs)}.")
            num_nodes, nodes = len(pairs), np.flatnonzero(pairs != -1)
            pairs = np.stack([nodes, pairs[nodes]])
        if not pairs.size:
            raise ValueError("No node is in any cluster.")
        self.num_nodes = _count(pairs[0], num_nodes, "nodes")
        self.num_clusters = _count(pairs[1], num_clusters, "clusters")
        if not one_each:
            pairs = sorted_covers(pairs)
            pairs = pairs[:, np.append(True, np.diff(pairs).any(0))]
        self.pairs = read_only(pairs)

    def by_node(self) -> tuple[np.ndarray, np.ndarray]:
        """``ptr`` and ``index``, where ``index[ptr[i] : ptr[i + 1]]`` are the clusters of ``i``."""
        return _compressed(self.pairs, self.num_nodes)

    def by_cluster(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the nodes of each cluster, in ascending order."""
        return _compressed(sorted_covers(self.pairs[::-1]), self.num_clusters)

    def __repr__(self) -> str:
        return f"Clusters(num_nodes={self.num_nodes}, num_clusters={self.num_clusters})"


def _count(numbers: np.ndarray, given: int | None, what: str) -> int:
    low, high = int(numbers.min()), int(numbers.max())
    count = high + 1 if given is None else int(given)
    check_size("The assignment", count, what, MAX_ELEMENTS, f"Number the {what} from 0.")
    if low < 0 or high >= count:
        wrong = low if low < 0 else high
        raise ValueError(f"Expected {what} numbered from 0 to {count - 1}, got {wrong}.")
    return count


def _compressed(pairs: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    ptr = np.append(0, np.bincount(pairs[0], minlength=rows).cumsum())
    return ptr, pairs[1].astype(np.int32)
