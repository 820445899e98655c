"""The likeliest sets when each label whose parents are true is drawn with its own sigmoid."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from poset_sol.order import Poset
from poset_sol.transform.functional import extremum
from poset_sol.transform.program import covers_of


def likeliest_flat(logits: Tensor, k: int) -> Tensor:
    """``[batch, k, labels]``, without a hierarchy: only the least certain ``k - 1`` can flip."""
    costs, labels = logits.detach().abs().topk(min(k - 1, logits.shape[1]), largest=False)
    totals = costs.new_zeros(costs.shape[0], 1)
    flips = costs.new_zeros(costs.shape[0], 1, costs.shape[1], dtype=torch.bool)
    steps = torch.arange(costs.shape[1], device=costs.device)
    for step in range(costs.shape[1]):
        totals = torch.cat([totals, totals + costs[:, step, None]], 1)
        totals, kept = totals.topk(min(k, totals.shape[1]), largest=False)
        flips = take_sets(torch.cat([flips, flips | (steps == step)], 1), kept)
    best = (logits > 0)[:, None].expand(-1, k, -1)
    return best ^ torch.zeros_like(best).scatter(2, labels[:, None].expand_as(flips), flips)


def take_sets(sets: Tensor, places: Tensor) -> Tensor:
    """From ``[batch, sets, labels]``, each row's sets at its ``[batch, k]`` places."""
    return sets.gather(1, places[..., None].expand(-1, -1, sets.shape[2]))


class HierarchySearch:
    """The same in a hierarchy, where a true label also brings the draws of its children.

    A label's *margin* is what making it true gains, given the best choices among its descendants.
    The best set follows the margins' signs. Each other set overrules some labels whose parents it
    holds, at the cost of their margins, so the sets can be listed best first.

    That is exact in a forest. In a DAG a label counts towards only its deepest parent's margin:
    the sets are still distinct and consistent, but a likelier one may be missed.
    """

    def __init__(self, poset: Poset) -> None:
        (lower, upper), ranks = poset.covers, poset.ranks
        deepest = np.flatnonzero(ranks[upper] == ranks[lower] + 1)
        edges = poset.covers[:, deepest[np.unique(upper[deepest], return_index=True)[1]]]
        edges = edges[:, np.argsort(-ranks[edges[1]], kind="stable")]
        self.edges = torch.from_numpy(edges.astype(np.int64))
        self.level_sizes = np.bincount(ranks)[:0:-1].tolist()
        self.positions = torch.from_numpy(poset.hasse.position.astype(np.int64))
        self.covers = covers_of(poset)

    def __call__(self, logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """``[batch, k, labels]`` sets, and ``[batch, k]`` whether so many are possible."""
        margins, (batch, count) = self._margins(logits.detach()), logits.shape
        positions = self.positions.to(logits.device)
        upper, lower, _ = self.covers.to(logits.device).long().unbind(1)
        choices = (margins > 0)[:, None].repeat(1, k, 1)
        sets, costs = [self._closed(choices[:, 0])], [margins.new_zeros(batch, 1)]
        last = positions.new_full((batch, 1), -1)
        # A candidate is a set found so far with one more label overruled: place * count + label.
        waiting, codes = margins[:, :0], last[:, :0]
        labels = torch.arange(count, device=logits.device)
        for place in range(1, k):
            lacking = torch.zeros_like(margins).index_add(
                1, upper, (~sets[-1][:, lower]).to(margins)
            )
            # Labels are overruled from the roots outwards, so each set is reached once.
            barred = (lacking > 0) | (positions <= last)
            more = (costs[-1] + margins.abs()).masked_fill(barred, torch.inf)
            waiting = torch.cat([waiting, more], 1)
            codes = torch.cat([codes, (labels + (place - 1) * count).expand(batch, -1)], 1)
            waiting, kept = waiting.topk(min(k - place, waiting.shape[1]), largest=False)
            codes = codes.gather(1, kept)
            source, label = codes[:, :1] // count, codes[:, :1] % count
            choices[:, place] = take_sets(choices, source)[:, 0] ^ (labels == label)
            sets.append(self._closed(choices[:, place]))
            costs.append(waiting[:, :1])
            last, waiting, codes = positions[label], waiting[:, 1:], codes[:, 1:]
        return torch.stack(sets, 1), torch.cat(costs, 1).isfinite()

    def _margins(self, logits: Tensor) -> Tensor:
        margins, absent = logits.clone(), logsigmoid(-logits)
        for level in self.edges.to(logits.device).split(self.level_sizes, 1):
            parents, children = level.unbind()
            margins.index_add_(1, parents, absent[:, children] + margins[:, children].clamp(min=0))
        return margins

    def _closed(self, choices: Tensor) -> Tensor:
        """The labels that are chosen along with all their ancestors."""
        signal = choices.float()[..., None]
        return extremum(signal, self.covers, choices.shape[1], above=False).squeeze(-1) > 0
