"""The annotated proteins that vote on another's labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.homology.neighbours import Neighbours

_HALF_TRUST_BITS = 30.0


@dataclass(frozen=True, eq=False)
class Reference:
    """Proteins with their labels.

    Attributes:
        ids: The proteins.
        sequences: Their sequences.
        labels: Boolean ``[proteins, labels]``, closed over ancestors.
        known: Boolean ``[proteins, namespaces]``. A protein votes only where it is known.
        part_index: For each label, its column of ``known``.
        neighbours: Their embeddings, if those vote too.
    """

    ids: list[str]
    sequences: list[str]
    labels: sparse.csr_array
    known: np.ndarray
    part_index: np.ndarray
    neighbours: Neighbours | None = None

    def without(self, ids: Iterable[str]) -> "Reference":
        """The other proteins."""
        dropped = set(ids)
        rows = np.flatnonzero([name not in dropped for name in self.ids])
        return Reference(
            [self.ids[row] for row in rows],
            [self.sequences[row] for row in rows],
            self.labels[rows],
            self.known[rows],
            self.part_index,
            self.neighbours and self.neighbours._replace(points=self.neighbours.points[rows]),
        )

    def vote(self, weights: sparse.csr_array) -> tuple[Tensor, Tensor]:
        """Each label's share of the ``[queries, proteins]`` weights, and whether it had voters.

        A parent's sum has its child's terms, in the same order, so it is never the smaller.
        """
        weights = weights.astype(np.float64)
        totals, sums = weights @ self.known, (weights @ self.labels).tocoo()
        shares = np.zeros(sums.shape, np.float32)
        shares[sums.row, sums.col] = sums.data / totals[sums.row, self.part_index[sums.col]]
        return torch.from_numpy(shares), torch.from_numpy((totals > 0)[:, self.part_index])

    def strengths(self, weights: sparse.csr_array) -> tuple[Tensor, Tensor]:
        """``[queries, namespaces]`` each: the highest weight on a known protein, and their sum."""
        hits = weights.tocoo()
        best = np.zeros((weights.shape[0], self.known.shape[1]), np.float32)
        np.maximum.at(best, hits.row, hits.data[:, None] * self.known[hits.col])
        return torch.from_numpy(best), torch.from_numpy(weights @ self.known).float()

    def trust(self, bits: sparse.csr_array) -> Tensor:
        """``[queries, labels]``: 0 with no hit known in the namespace, near 1 for a strong one."""
        best, _ = self.strengths(bits)
        return (best / (best + _HALF_TRUST_BITS))[:, self.part_index]

    def to_dict(self) -> dict[str, Any]:
        """Plain values and tensors, which load with ``weights_only=True``."""
        # Long lists are joined, as safe loading takes its time over each separate string.
        return {
            "ids": "\n".join(self.ids),
            "sequences": "\n".join(self.sequences),
            "columns": torch.from_numpy(self.labels.indices),
            "starts": torch.from_numpy(self.labels.indptr),
            "known": torch.from_numpy(self.known),
            "part_index": torch.from_numpy(self.part_index),
            "neighbours": self.neighbours and list(self.neighbours),
        }

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Reference":
        columns, starts, known, part_index = (
            state[key].cpu().numpy() for key in ("columns", "starts", "known", "part_index")
        )
        shape = (len(known), len(part_index))
        return Reference(
            state["ids"].split("\n"),
            state["sequences"].split("\n"),
            sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape),
            known,
            part_index,
            state["neighbours"] and Neighbours(*(part.cpu() for part in state["neighbours"])),
        )
