"""Sums over a full or capped powerset that never hold a value for each sample and set."""

import math
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from poset_sol.heads.set_family import IMPOSSIBLE, SetFamily, highest, packed_subsets

_CACHED_CELLS = 1 << 19


class Halves(nn.Module):
    r"""Splits each set into its high and its low labels, :math:`S = H \cup L`.

    If a set's weight is its probability under independent labels, times a factor that all samples
    share, the total :math:`\sum_{H, L} p(H)\, e^{\mathrm{offset}(H, L)}\, p(L)` is a matrix
    product. A cap on the size leaves one block of that matrix for each size of :math:`H`. The
    products run in float64, whose range stands in for logarithms.

    Shapes:
        ``logits`` are ``[batch, labels]``, and ``offsets`` are ``[sets]`` in the family's order.
    """

    high: Tensor
    low: Tensor
    cells: Tensor | None
    widths: Tensor

    def __init__(self, family: SetFamily) -> None:
        super().__init__()
        cap, self.split = family.max_size, family.num_labels // 2
        rest = family.num_labels - self.split
        high, low = (_subsets(count, cap, family.complete) for count in (rest, self.split))
        self.register_buffer("high", high, persistent=False)
        self.register_buffer("low", low, persistent=False)
        self.blocks, cells = [(len(high), len(low))], None
        if not family.complete:
            up_to = list(accumulate(math.comb(self.split, size) for size in range(cap + 1)))
            self.blocks = [(math.comb(rest, n), up_to[cap - n]) for n in range(min(cap, rest) + 1)]
            highs = self._by_block((high * family.keys[self.split :]).sum(-1))
            lows = (low * family.keys[: self.split]).sum(-1)
            codes = [h[:, None] + lows[:n] for h, (_, n) in zip(highs, self.blocks, strict=True)]
            cells, _ = family.decode(torch.cat([block.flatten() for block in codes]))
        self.register_buffer("cells", cells, persistent=False)
        rows, widths = torch.tensor(self.blocks).T
        self.register_buffer("widths", widths.repeat_interleave(rows), persistent=False)

    def log_total(self, logits: Tensor, offsets: Tensor, wanted: Tensor | None = None) -> Tensor:
        """The log of the sum over all sets, or over those that agree with ``wanted``.

        That is 1 for a label that they must hold, -1 for one that they must not, and otherwise 0.
        """
        high, low, tables, scale = self._factors(logits, offsets, wanted)
        return _log((high * self._across(low, tables)).sum(-1), scale).to(logits.dtype)

    def marginals(self, logits: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """:meth:`log_total`, and each label's share of it."""
        high, low, tables, scale = self._factors(logits, offsets, None)
        down = torch.zeros_like(low)
        for rows, table in zip(self._by_block(high), tables, strict=True):
            down = down + pad(rows @ table, (0, len(self.low) - table.shape[1]))
        high = high * self._across(low, tables)
        total = high.sum(-1)
        shares = torch.cat([(low * down) @ self.low.double(), high @ self.high.double()], -1)
        shares = shares / total.clamp(min=1e-300)[:, None]
        return _log(total, scale).to(logits.dtype), shares.to(logits.dtype)

    def top(self, logits: Tensor, offsets: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """The ``k`` highest sets' logits, and their numbers in the family."""
        high, low = (half.to(logits.dtype) for half in self._sums(logits))
        # They lie in the k rows of the table whose own best sets are best.
        maxima = [_max_plus(low, table) for table in self._tables(offsets.detach())]
        _, rows = highest(high + torch.cat(maxima, 1), min(k, len(self.high)))
        columns = torch.arange(len(self.low), device=logits.device)
        starts = (self.widths.cumsum(0) - self.widths)[rows, None]
        beyond = columns >= self.widths[rows, None]
        numbers = (starts + columns).masked_fill_(beyond, 0)
        numbers = numbers if self.cells is None else self.cells[numbers]
        values = offsets[numbers] + high.gather(1, rows)[..., None] + low[:, None]
        values, places = highest(values.masked_fill(beyond, IMPOSSIBLE).flatten(1), k)
        absent = logsigmoid(-logits).sum(-1, keepdim=True)
        return values + absent, numbers.flatten(1).gather(1, places)

    def _sums(self, values: Tensor) -> tuple[Tensor, Tensor]:
        low, high = values.double().tensor_split([self.split], -1)
        return high @ self.high.double().T, low @ self.low.double().T

    def _factors(
        self, logits: Tensor, offsets: Tensor, wanted: Tensor | None
    ) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """The three exponentials, each divided by its maximum, and the log of what was divided."""
        high, low = self._sums(logits)
        if wanted is not None:
            need_low, need_high = (wanted > 0).tensor_split([self.split], -1)
            has_high, has_low = self._sums(wanted)
            high = high.masked_fill(has_high < need_high.sum(-1, keepdim=True), IMPOSSIBLE)
            low = low.masked_fill(has_low < need_low.sum(-1, keepdim=True), IMPOSSIBLE)
        tops = [x.detach().amax(-1, keepdim=True) for x in (high, low, offsets)]
        tables = self._tables((offsets - tops[2]).double().exp_())
        scale = (tops[0] + tops[1] + tops[2]).squeeze(-1) + logsigmoid(-logits).sum(-1)
        return (high - tops[0]).exp_(), (low - tops[1]).exp_(), tables, scale

    def _tables(self, values: Tensor) -> list[Tensor]:
        if self.cells is None:
            return [values.view(self.blocks[0])]
        parts = values.index_select(0, self.cells).split([m * n for m, n in self.blocks])
        return [part.view(shape) for part, shape in zip(parts, self.blocks, strict=True)]

    def _by_block(self, high: Tensor) -> tuple[Tensor, ...]:
        return high.split([rows for rows, _ in self.blocks], -1)

    @staticmethod
    def _across(low: Tensor, tables: list[Tensor]) -> Tensor:
        return torch.cat([low[:, : table.shape[1]] @ table.T for table in tables], -1)


def _max_plus(low: Tensor, table: Tensor) -> Tensor:
    """``[batch, rows]``: the highest ``low[b, l] + table[h, l]``, a cache's worth at a time."""
    low = low.detach()[:, None, : table.shape[1]]
    if torch.compiler.is_compiling():  # A compiler fuses the two, and would unroll the loop.
        return (low + table).amax(-1)
    chunks = low.split(max(1, _CACHED_CELLS * (1 if low.is_cpu else 64) // table.numel()))
    return torch.cat([(chunk + table).amax(-1) for chunk in chunks])


def _subsets(count: int, cap: int, by_mask: bool) -> Tensor:
    packed = packed_subsets(count, cap)
    sets = np.unpackbits(packed, 1, count, bitorder="little")
    return torch.tensor(sets if by_mask else sets[sets.sum(1).argsort(kind="stable")])


def _log(total: Tensor, scale: Tensor) -> Tensor:
    return torch.where(total > 1e-300, total.clamp(min=1e-300).log() + scale, IMPOSSIBLE)
