"""The head whose set logits are the zeta transform of label logits and learned interactions."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from poset_sol.heads.set_family import IMPOSSIBLE, highest
from poset_sol.heads.set_halves import Halves
from poset_sol.heads.set_head import SetHead, log_sum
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
        convolutions: Meet convolutions on the sets' probabilities, which correct their logits.
        channels: Channels of each convolution.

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
    centring: Tensor

    def __init__(
        self,
        in_features: int,
        poset: Poset | int,
        max_size: int | None = None,
        sets: Any = None,
        order: int = 2,
        gain: float = 10.0,
        convolutions: int = 0,
        channels: int = 8,
    ) -> None:
        if min(order, channels, convolutions + 1) < 1 or not gain > 0:
            raise ValueError(
                "order, channels and gain must be positive and convolutions not negative, "
                f"got {order}, {channels}, {gain} and {convolutions}"
            )
        super().__init__(in_features, poset, max_size, sets)
        family, self.gain = self.family, gain
        # The empty group's weight moves the whole family against the plain model.
        groups = [()] * (not family.complete) + family.groups(order)
        longest, blank = max(map(len, groups), default=0), family.num_labels
        padded = [group + (blank,) * (longest - len(group)) for group in groups]
        table = torch.tensor(padded, dtype=torch.long).view(len(groups), longest)
        of_label = torch.zeros(blank + 1, dtype=torch.long)
        of_label[family.seated] = family.seats
        own = torch.tensor(family.seats_of(groups)[1])[:, None]
        seats = torch.cat([own, torch.zeros_like(own), of_label[table]], 1)
        self.register_buffer("groups", table, persistent=False)
        self.register_buffer("seats", seats.flatten(), persistent=False)
        self.register_buffer("centring", self._centring())
        self.interactions = nn.Parameter(torch.zeros(len(groups)))
        self.interactions.data[: int(not family.complete)] = _FAMILY_LOG_ODDS / gain

        self.layers = nn.ModuleList(
            MeetConv(family.poset, *widths) for widths in pairwise([1] + [channels] * convolutions)
        )
        self.readout = nn.Parameter(torch.zeros(channels)) if convolutions else None
        splits = sets is None and self.covers is None and not convolutions and family.num_labels > 1
        self.halves = Halves(family) if splits else None

    def fixed_settings(self) -> dict[str, Any]:
        return super().fixed_settings() | {"gain": self.gain}

    def set_logits(self, logits: Tensor) -> Tensor:
        logits = self._rows(logits)
        result = self._plain(logits) + self.family.possible(self._offsets(logits))
        if self.readout is None:
            return result
        x = result.softmax(-1)[..., None]
        for layer in self.layers:
            x = nn.functional.gelu(layer(x))
        return result + (x * self.readout).sum(-1) * self.gain

    def set_frequencies(self, frequencies: Tensor) -> None:
        super().set_frequencies(frequencies)
        self.centring.copy_(self._centring())

    def _centring(self) -> Tensor:
        """What a unit of each interaction puts on its own seat, the empty set and its labels.

        An interaction is taken less its linear part at the labels' frequencies, so that a step on
        it leaves the marginals nearly alone and the label logits need not chase it.
        """
        frequencies = self.rule(self.prior).clamp(min=1e-6)
        shares = pad(frequencies, (0, 1), value=1.0)[self.groups]
        real = self.groups < len(frequencies)
        means = shares.prod(1, keepdim=True)
        constants = means * (real.sum(1, keepdim=True) - 1).clamp(min=0)
        return torch.cat([torch.ones_like(means), constants, -means / shares * real], 1) * self.gain

    def _offsets(self, rows: Tensor) -> Tensor:
        """Each set's sum of interactions."""
        values = self.interactions.to(rows.dtype)[:, None] * self.centring
        return self.family.zeta(values.flatten(), self.seats)

    def _split(self, rows: Tensor) -> Halves | None:
        return None if rows.device.type == "mps" else self.halves  # It has no float64.

    def _evidence(self, rows: Tensor, sets: Tensor, plain: Tensor) -> tuple[Tensor, Tensor]:
        if self.readout is not None:
            return super()._evidence(rows, sets, plain)
        offsets = self.family.possible(self._offsets(rows))
        numbers, found = self.family.find(sets)
        own = (plain + offsets.index_select(0, numbers)).where(found, IMPOSSIBLE)
        if (halves := self._split(rows)) is None:
            return own, log_sum(self._plain(rows) + offsets)
        return own, halves.log_total(rows, offsets)

    def _partial_evidence(self, rows: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._partial_evidence(rows, wanted)
        wanted = torch.cat([wanted, torch.zeros_like(wanted)])
        totals = halves.log_total(rows.repeat(2, 1), self._offsets(rows), wanted)
        inside, total = totals.view(2, rows.shape[0])
        return inside, total

    def _marginals(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if (halves := self._split(rows)) is None:
            return super()._marginals(rows)
        return halves.marginals(rows, self._offsets(rows))

    def _total(self, rows: Tensor) -> Tensor:
        if (halves := self._split(rows)) is None:
            return super()._total(rows)
        return halves.log_total(rows, self._offsets(rows))

    def _top(self, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
        if self.readout is not None:
            return super()._top(rows, k)
        offsets = self._offsets(rows)
        if not self.family.complete:
            offsets = -logsigmoid(-offsets)  # Adds the plain model's own weight of 1.
        if (halves := self._split(rows)) is not None:
            cells = 4 * k * len(halves.low)
            return self._in_chunks(lambda chunk: halves.top(chunk, offsets, k), rows, cells)
        offsets = self.family.possible(offsets)
        return self._in_chunks(lambda chunk: highest(self._plain(chunk) + offsets, k), rows)
