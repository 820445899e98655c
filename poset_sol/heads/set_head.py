"""What the heads that give a distribution over sets of labels share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from poset_sol.heads.head import Head
from poset_sol.heads.set_family import IMPOSSIBLE, SetFamily, highest
from poset_sol.heads.set_search import HierarchySearch, likeliest_flat, take_sets
from poset_sol.order import Poset
from poset_sol.transform.functional import extremum
from poset_sol.transform.program import covers_of

_CHUNK_CELLS = 1 << 22


class SetHead(Head):
    r"""Base of the heads with a distribution over sets. A subclass implements :meth:`set_logits`.

    As in a CRF layer, calling the head gives one logit a label, and the other methods turn those
    into the distribution. The *plain* model draws each label whose parents are true with its own
    sigmoid. If the family lacks some sets, the plain model stays as one more outcome beside it,

    .. math:: p(S) \propto [S \in F]\, e^{\mathrm{logit}(S)} + p_\mathrm{plain}(S),

    so a row outside the family has a likelihood, trains the head and can be predicted.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels, or just their number.
        max_size: The family is the sets of at most this many labels.
        sets: Boolean ``[rows, labels]``, such as the training targets: the family is these sets and
            their intersections. With neither argument it is the powerset, of at most 20 labels.

    Shapes:
        ``[..., in_features] -> [..., labels]`` logits
    """

    def __init__(
        self, in_features: int, poset: Poset | int, max_size: int | None = None, sets: Any = None
    ) -> None:
        poset = poset if isinstance(poset, Poset) else Poset(range(poset), [])
        super().__init__(in_features, poset, "conditional" if poset.covers.size else "none")
        self.covers = covers_of(poset) if poset.covers.size else None
        self.search = HierarchySearch(poset) if poset.covers.size else None
        self.family = SetFamily(poset, max_size, sets)
        self.linear = nn.Linear(in_features, len(poset))

    def fixed_settings(self) -> dict[str, Any]:
        return super().fixed_settings() | {"the label sets": self.family.description}

    def scores(self, features: Tensor) -> Tensor:
        return self.linear(features)

    def set_logits(self, logits: Tensor) -> Tensor:
        """From ``[batch, labels]`` to ``[batch, sets]``, numbered as in ``family.poset``."""
        raise NotImplementedError

    def probabilities(self, logits: Tensor) -> Tensor:
        """Each label's exact marginal: the probability of all the sets that hold it."""
        rows = self._rows(logits)
        total, marginals = self._marginals(rows)
        if not self.family.complete:
            marginals = self.rule(rows).lerp(marginals, total.sigmoid()[:, None])
        marginals = marginals.clamp(0, 1)
        if self.covers is not None:  # Rounding may lift a child by a hair.
            marginals = extremum(marginals[..., None], self.covers, rows.shape[1], above=False)
        return marginals.view(logits.shape)

    def log_prob(self, logits: Tensor, target: Tensor, known: Tensor | None = None) -> Tensor:
        """``[...]``: the log-probability of each target, summed over the cells not ``known``.

        The sum is exact, except that the plain model skips a false label under an unknown parent.
        """
        if target.shape != logits.shape:
            raise ValueError(
                f"expected targets of the shape {list(logits.shape)}, got {list(target.shape)}"
            )
        rows = self._rows(logits)
        true = target.reshape(rows.shape) > 0
        if known is not None:
            known = known.expand_as(target).reshape(rows.shape) > 0
        if self.covers is not None:  # A true label's ancestors are true, whatever their cells say.
            sure = (true if known is None else true & known).float()[..., None]
            implied = extremum(sure, self.covers, rows.shape[1], above=True).squeeze(-1) > 0
            true, known = implied, None if known is None else known | implied
        cells = self.rule.loss(rows, true)
        plain = -(cells if known is None else cells * known).sum(-1)
        if known is None:
            inside, total = self._evidence(rows, true, plain)
        else:
            inside, total = self._partial_evidence(rows, (2 * true.to(rows.dtype) - 1) * known)
        if not self.family.complete:
            inside = _log_add(inside, plain)
        return (inside - self._normalizer(total)).view(logits.shape[:-1])

    def loss(self, logits: Tensor, target: Tensor, known: Tensor | None = None) -> Tensor:
        """The negative log-likelihood for each known cell: a flat head's loss is on this scale."""
        total = -self.log_prob(logits, target, known).sum()
        if known is None:
            return total.div(torch.sym_max(target.numel(), 1))  # type: ignore[arg-type]
        return total / known.expand_as(target).sum().clamp(min=1)

    def most_probable(self, logits: Tensor) -> Tensor:
        """The most probable set, as booleans ``[..., labels]``."""
        return self._top_sets(self._rows(logits), 1)[0].view(logits.shape)

    def top_sets(self, logits: Tensor, k: int = 5) -> tuple[Tensor, Tensor]:
        """The ``k`` most probable sets ``[..., k, labels]``, best first, and their probabilities.

        If fewer sets are possible, the last places have probability 0. Where a label has several
        parents, the search outside the family may miss a set; each probability is still exact.
        """
        if k < 1:
            raise ValueError(f"k must be positive, got {k}")
        rows = self._rows(logits)
        k = min(k, 2 ** min(rows.shape[1], 62))
        sets, values = self._top_sets(rows, k)
        values = (values - self._normalizer(self._total(rows))[:, None]).exp().clamp(max=1)
        return sets.view(*logits.shape[:-1], k, rows.shape[1]), values.view(*logits.shape[:-1], k)

    def _top_sets(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        values, numbers = self._top(rows, min(k, len(self.family)))
        sets = self.family.members(numbers)
        if not self.family.complete:
            # What beats a set under the plain model beats it in all, if that set is not a member.
            if self.search is None:
                others = likeliest_flat(rows, k)
                skipped = self.family.find(others)[1]
            else:
                others, possible = self.search(rows, k)
                skipped = self.family.find(others)[1] | ~possible
            plain = -self.rule.loss(rows[:, None].expand(others.shape), others).sum(-1)
            values, places = torch.cat([values, plain.masked_fill(skipped, IMPOSSIBLE)], 1).topk(k)
            sets = take_sets(torch.cat([sets, others], 1), places)
        return sets & (values > IMPOSSIBLE / 2)[..., None], values

    # The sums over the family, which a subclass may know a quicker way to do. The total is the log
    # of the family's weight.

    def _evidence(self, rows: Tensor, sets: Tensor, plain: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of each row's set, whose ``plain`` log-probability is given, and the total."""
        logits, (numbers, found) = self.set_logits(rows), self.family.find(sets)
        own = logits.gather(1, numbers[:, None]).squeeze(1)
        return own.where(found, IMPOSSIBLE), log_sum(logits)

    def _partial_evidence(self, rows: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The log-weight of the sets with all labels ``wanted`` (1) and none at -1; the total."""
        logits = self.set_logits(rows)
        wrong = self.family.sums(wanted) < (wanted > 0).sum(-1, keepdim=True) - 0.5
        return log_sum(logits.masked_fill(wrong, IMPOSSIBLE)), log_sum(logits)

    def _marginals(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The total, and each label's share of the family's weight."""

        def both(chunk: Tensor) -> tuple[Tensor, Tensor]:
            logits = self.set_logits(chunk)
            weights = logits.softmax(-1)
            return logits.amax(-1) - weights.amax(-1).log(), self.family.marginals(weights)

        return self._in_chunks(both, rows)

    def _total(self, rows: Tensor) -> Tensor:
        return self._in_chunks(lambda chunk: (log_sum(self.set_logits(chunk)),), rows)[0]

    def _top(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """The log-weights and numbers of the best members, with the plain model's part in them."""

        def weights(chunk: Tensor) -> Tensor:
            logits = self.set_logits(chunk)
            if self.family.complete:
                return logits
            return self.family.possible(_log_add(logits, self._plain(chunk)))

        return self._in_chunks(lambda chunk: highest(weights(chunk), k), rows)

    def _in_chunks(
        self, function: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor, cells: int = 0
    ) -> Any:
        """Bounds prediction's memory. A row takes ``cells`` values: by default, one a set."""
        if torch.compiler.is_compiling():  # A loop would fix the batch's size.
            return function(rows)
        size = max(1, _CHUNK_CELLS // (cells or len(self.family)))
        parts = [function(chunk) for chunk in rows.split(size)]
        return tuple(torch.cat(column) for column in zip(*parts, strict=True))

    def _plain(self, rows: Tensor) -> Tensor:
        """``[batch, sets]`` log-probabilities of the plain model."""
        family, absent = self.family, logsigmoid(-rows).index_select(1, self.family.offered)
        values = torch.cat([rows.index_select(1, family.seated), absent], 1)
        return family.zeta(values, torch.cat([family.seats, family.parent_seats]))

    def _normalizer(self, total: Tensor) -> Tensor:
        return total if self.family.complete else -logsigmoid(-total)

    def _rows(self, logits: Tensor) -> Tensor:
        count = self.family.num_labels
        if logits.shape[-1:] != (count,):
            raise ValueError(f"expected the shape [..., {count}], got {list(logits.shape)}")
        return logits.reshape(-1, count).to(torch.promote_types(logits.dtype, torch.float32))


def log_sum(logits: Tensor) -> Tensor:
    """``logsumexp`` over the last axis, which keeps its exponentials for the gradient."""
    top = logits.detach().amax(-1, keepdim=True)
    # Below this an exponential is denormal, which is many times slower and adds nothing.
    return (logits - top).clamp_(min=-80).exp_().sum(-1).log() + top.squeeze(-1)


def _log_add(a: Tensor, b: Tensor) -> Tensor:
    """``logaddexp``, whose own second derivative is NaN where the two are far apart."""
    ahead = a > b
    return a.where(ahead, b) - logsigmoid((a - b).where(ahead, b - a))
