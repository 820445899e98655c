"""The head whose set logits are the zeta transform of label logits and learned interactions."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from poset_sol.heads.set_family import IMPOSSIBLE
from poset_sol.heads.set_halves import Halves
from poset_sol.heads.set_head import SetHead, log_add
from poset_sol.nn import MeetConv
from poset_sol.order import Poset

_FAMILY_LOG_ODDS = 3.0  # At the start, a member weighs this much more than under the plain model.


class LabelSetHead(SetHead):
    r"""A distribution over sets of labels, with the logits :math:`Z\theta`.

    :math:`\theta` holds the sample's label logits on the single labels, and learned interactions,
    which all samples share, on larger sets. They start at zero, where the labels are independent.

    Args:
        in_features: Width of the encoder's output.
        poset: The labels, or just their number.
        max_size: The family is the sets of at most this many labels.
        sets: Boolean ``[rows, labels]``, such as the training targets: the family is these sets and
            their intersections. With neither argument it is the powerset, of at most 20 labels.
        order: The most labels in one interaction.
        gain: The interactions are their weights times this, so they learn that much faster.
        depth: Meet convolutions on the sets' probabilities, whose result corrects their logits.
        width: Channels of each convolution.

    Example:
        >>> head = LabelSetHead(16, 80, max_size=2)
        >>> logits = head(torch.randn(4, 16))
        >>> head.loss(logits, torch.rand(4, 80) < 0.02).backward()
        >>> sets, probabilities = head.top_sets(logits, 3)
        >>> sets.shape, head.probabilities(logits).shape
        (torch.Size([4, 3, 80]), torch.Size([4, 80]))
    """

    groups: Tensor
    seats: Tensor

    def __init__(
        self,
        in_features: int,
        poset: Poset | int,
        max_size: int | None = None,
        sets: Any = None,
        order: int = 2,
        gain: float = 10.0,
        depth: int = 0,
        width: int = 8,
    ) -> None:
        if min(order, width, depth + 1) < 1 or not gain > 0:
            raise ValueError(
                "order, width and gain must be positive and depth not negative, "
                f"got {order}, {width}, {gain} and {depth}"
            )
        super().__init__(in_features, poset, max_size, sets)
        family, self.gain = self.family, gain
        # The empty group's weight moves the whole family against the plain model.
        groups = [()] * (not family.complete) + family.groups(order)
        longest = max(map(len, groups), default=0)
        padded = [group + (family.num_labels,) * (longest - len(group)) for group in groups]
        table = torch.tensor(padded, dtype=torch.long).view(len(groups), longest)
        seats = torch.tensor([*family.seats_of(groups)[1], *family.seats.tolist(), 0])
        self.register_buffer("groups", table, persistent=False)
        self.register_buffer("seats", seats, persistent=False)
        self.interactions = nn.Parameter(torch.zeros(len(groups)))

        self.layers = nn.ModuleList(
            MeetConv(family.poset, *channels) for channels in pairwise([1] + [width] * depth)
        )
        self.readout = nn.Parameter(torch.zeros(width)) if depth else None
        splits = sets is None and self.covers is None and not depth and family.num_labels > 1
        self.halves = Halves(family) if splits else None

    def fixed_settings(self) -> dict[str, Any]:
        return super().fixed_settings() | {"gain": self.gain}

    def set_logits(self, logits: Tensor) -> Tensor:
        logits = self._rows(logits)
        result = self.family.possible(self._plain(logits) + self._offsets(logits))
        if self.readout is None:
            return result
        x = result.softmax(-1)[..., None]
        for layer in self.layers:
            x = nn.functional.gelu(layer(x))
        return result + (x * self.readout).sum(-1) * self.gain

    def _offsets(self, rows: Tensor) -> Tensor:
        """Each set's sum of interactions.

        An interaction is taken less its linear part at the labels' frequencies, so that a step on
        it leaves the marginals nearly alone and the label logits need not chase it.
        """
        weights = self.interactions.to(rows.dtype) * self.gain
        frequencies = self.rule(self.prior).to(rows.dtype).clamp(min=1e-6)
        shares = pad(frequencies, (0, 1), value=1.0)[self.groups]
        real = self.groups < len(frequencies)
        means = weights * shares.prod(1) * real.any(1)
        slopes = rows.new_zeros(len(frequencies) + 1)
        slopes = slopes.index_add(0, self.groups.flatten(), (means[:, None] / shares).flatten())
        constant = (means * (real.sum(1) - 1)).sum() + _FAMILY_LOG_ODDS
        values = torch.cat([weights, -slopes[self.family.seated], constant[None]])
        return self.family.zeta(values, self.seats)

    def _split(self, rows: Tensor) -> Halves | None:
        return None if rows.device.type == "mps" else self.halves  # It has no float64.

    def _evidence(self, rows: Tensor, sets: Tensor) -> tuple[Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._evidence(rows, sets)
        offsets, (numbers, found) = self._offsets(rows), self.family.find(sets)
        own = offsets.index_select(0, numbers) + logsigmoid(rows.where(sets, -rows)).sum(-1)
        return own.where(found, IMPOSSIBLE), halves.log_total(rows, offsets)

    def _partial_evidence(self, rows: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._partial_evidence(rows, wanted)
        wanted = torch.cat([wanted, torch.zeros_like(wanted)])
        totals = halves.log_total(rows.repeat(2, 1), self._offsets(rows), wanted)
        return totals[: len(rows)], totals[len(rows) :]

    def _marginals(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._marginals(rows)
        return halves.marginals(rows, self._offsets(rows))

    def _top(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._top(rows, k)
        offsets = self._offsets(rows)
        both = offsets if self.family.complete else log_add(offsets, torch.zeros_like(offsets))
        return *halves.top(rows, both, k), halves.log_total(rows, offsets)
