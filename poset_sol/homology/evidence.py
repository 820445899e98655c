"""What the reference proteins say about some queries, and two ways to weigh it with a network."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.homology.reference import Reference

_LEAST = 0.01  # A label whose sources average less is not worth a learned score.
_NO_BITS, _NO_NEARNESS = 10.0, 1e-4  # Below any real match; they keep a logarithm finite.
_TINY = 1e-30


class Cells(NamedTuple):
    """Pairs of a protein (``rows``) and a label (``columns``), with ``[pairs, features]``."""

    rows: Tensor
    columns: Tensor
    features: Tensor


@dataclass(frozen=True, eq=False)
class Matches:
    """Some queries' bit scores against a reference, and their weights on its nearest embeddings."""

    reference: Reference
    bits: sparse.csr_array
    nearness: sparse.csr_array | None

    def __getitem__(self, rows: Tensor) -> "Matches":
        index = rows.cpu().numpy()
        nearness = None if self.nearness is None else self.nearness[index]
        return Matches(self.reference, self.bits[index], nearness)


class Evidence:
    """A network's scores for some queries, beside the votes of their matches. All is on the CPU.

    Args:
        network: ``[queries, labels]`` probabilities.
        matches: Those of the same queries.
        ranks: Each label's rank in the poset.
        neighbour_share: In :meth:`blend`, the share of the network's score that the nearest
            embeddings take.
    """

    def __init__(
        self, network: Tensor, matches: Matches, ranks: np.ndarray, neighbour_share: float = 0.0
    ) -> None:
        self.matches, self.ranks = matches, torch.tensor(ranks)
        reference, network = matches.reference, network.float().cpu()
        self.part_index = torch.from_numpy(reference.part_index)
        self.vote, _ = reference.vote(matches.bits.power(2))
        self.trust = reference.trust(matches.bits)
        self.base, self._sources = network, [network, self.vote]
        if matches.nearness is not None:
            near, voted = reference.vote(matches.nearness)
            self.base = _mix(network, near, neighbour_share * voted)
            self._sources.append(near)

    def blend(self, weights: Tensor, rescale: bool = False) -> Tensor:
        """The scores by a fixed formula, from the vote's weight in each namespace."""
        scores = _mix(self.base, self.vote, weights.float().cpu()[self.part_index] * self.trust)
        if rescale:
            tops = [(scores * self.specific(part)).amax(1) for part in range(len(weights))]
            scores = scores / torch.stack(tops, 1).clamp(min=_TINY)[:, self.part_index]
        return scores.float().clamp(max=1)

    def cells(self, part: int, frequencies: Tensor) -> Cells:
        """The pairs in one namespace that the sources speak for, as a stacker's input.

        Each source gives its score for the pair, that score against its others for the protein,
        and how much it predicts. To these come the strength of the protein's matches, and the
        label's frequency and depth.
        """
        matches, [labels] = self.matches, self.specific(part).nonzero(as_tuple=True)
        sources = [source[:, labels] for source in (*self._sources, self._headcount)]
        rows, places = (sum(sources) >= _LEAST * len(sources)).nonzero(as_tuple=True)  # type: ignore[union-attr]
        columns, features = labels[places], []
        for source in sources:
            own, top, total = source[rows, places], source.amax(1)[rows], source.sum(1)[rows]
            features += [own, (own + _LEAST).log(), own / top.clamp(min=_TINY), top, total.log1p()]
        for weights, floor in (matches.bits, _NO_BITS), (matches.nearness, _NO_NEARNESS):
            if weights is not None:
                strengths = matches.reference.strengths(weights)
                features += [(each[rows, part] + floor).log() for each in strengths]
        features += [(frequencies[columns] + 1e-5).log(), self.ranks[columns].log()]
        return Cells(rows, columns, torch.stack(features, 1).float())

    @cached_property
    def _headcount(self) -> Tensor:
        """The vote in which a weak hit counts as much as a strong one."""
        return self.matches.reference.vote(self.matches.bits.sign())[0]

    def specific(self, part: int) -> Tensor:
        """The labels of one namespace, other than its roots, as a mask."""
        return (self.ranks > 0) & (self.part_index == part)


def _mix(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    # Unlike lerp, this form is monotone in both after rounding, so no child passes its parent.
    return (1 - share) * first + share * second
