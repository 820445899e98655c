"""The label sets that a head scores one by one, and sums over them."""

import math
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from poset_sol.order import Poset, powerset
from poset_sol.order.closure import IntersectionClosure
from poset_sol.order.limits import check_size
from poset_sol.transform import program_of

MAX_SETS = 2**20
# The logit of what cannot happen. It is finite, so that no gradient becomes NaN.
IMPOSSIBLE = -1e30
_MAX_CELLS = 2**31
_MAX_TERMS = 2**22


class SetFamily(nn.Module):
    """All sets of labels, those up to a size, or the intersection closure of given ones.

    Each of these is a meet-semilattice, so labels that occur together in it have a least set that
    holds them: their *seat*. A value put there reaches, under ``Z``, just the sets that hold them.

    Args:
        labels: The labels. A set that holds a label without its parents is impossible.
        max_size: Keep the sets of at most this many labels.
        sets: Boolean ``[rows, labels]``: keep these sets and their intersections.

    Attributes:
        poset: The sets under inclusion, each named by its labels' numbers.
        complete: Whether it holds every set.
    """

    packed: Tensor
    keys: Tensor
    codes: Tensor
    numbers: Tensor
    seated: Tensor
    seats: Tensor
    offered: Tensor
    parent_seats: Tensor
    inconsistent: Tensor | None

    def __init__(self, labels: Poset, max_size: int | None = None, sets: Any = None) -> None:
        super().__init__()
        self.num_labels = count = len(labels)
        self.max_size = count if max_size is None else min(max_size, count)
        if self.max_size < 1:
            raise ValueError(f"max_size must be positive, got {max_size}")
        if sets is None:
            size = sum(math.comb(count, n) for n in range(min(self.max_size, 100) + 1))
            self._check(size)
            self.poset = powerset(count, self.max_size)
            packed = packed_subsets(count, self.max_size)
        else:
            self.poset = IntersectionClosure(_rows(sets, count, self.max_size))
            self._check(len(self.poset))
            packed = _packed(self.poset.elements, count)
        self.complete = sets is None and self.max_size == count
        self.description = f"{len(packed):,} with the checksum {zlib.crc32(packed.tobytes()):08x}"
        self.program = program_of(self.poset)

        # A set is looked up by a random 64-bit code, the sum of its labels' keys.
        byte_keys = np.random.default_rng(0).integers(2**62, size=packed.shape[1:]) * 2 + 1
        codes = np.zeros(len(packed), np.int64)
        for column, key in zip(packed.T, byte_keys, strict=True):
            codes += column * key
        numbers = codes.argsort()
        parents: list[list[int]] = [[] for _ in range(count)]
        for lower, upper in labels.covers.T.tolist():
            parents[upper].append(lower)
        arrays = {
            "packed": packed,
            "keys": (byte_keys[:, None] << np.arange(8)).ravel()[:count],
            "codes": codes[numbers],
            "numbers": numbers,
            "inconsistent": _inconsistent(packed, labels.covers) if labels.covers.size else None,
        }
        arrays["seated"], arrays["seats"] = self.seats_of([label] for label in range(count))
        arrays["offered"], arrays["parent_seats"] = self.seats_of(parents)
        for name, array in arrays.items():
            tensor = None if array is None else torch.tensor(array)
            self.register_buffer(name, tensor, persistent=False)

    def __len__(self) -> int:
        return self.program.size

    def seats_of(self, groups: Iterable[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Which groups of labels have a seat, and those seats."""
        if isinstance(self.poset, IntersectionClosure):
            seats = list(map(self.poset.least_holding, groups))
        else:
            seats = [self.poset.index(g) if len(g) <= self.max_size else None for g in groups]
        found = [(place, seat) for place, seat in enumerate(seats) if seat is not None]
        pairs = np.array(found, np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def groups(self, order: int) -> list[tuple[int, ...]]:
        """The groups of 2 to ``order`` labels that some set holds."""
        sizes = range(2, min(order, self.max_size) + 1)
        if not isinstance(self.poset, IntersectionClosure):
            return [group for n in sizes for group in combinations(range(self.num_labels), n)]
        tops = self.poset.maximal()
        count = sum(math.comb(len(top), n) for top in tops for n in sizes)
        check_size("This family", count, "interactions", _MAX_TERMS, "Lower the order.")
        return sorted({group for top in tops for n in sizes for group in combinations(top, n)})

    def zeta(self, values: Tensor, seats: Tensor) -> Tensor:
        """``[..., sets]``: for each set, the sum of the ``values`` whose seats it holds."""
        theta = values.new_zeros(*values.shape[:-1], len(self)).index_add_(-1, seats, values)
        return self.program.run(theta[..., None]).squeeze(-1)

    def sums(self, values: Tensor) -> Tensor:
        """From ``[..., labels]`` to ``[..., sets]``: the sum over each set's labels."""
        return self.zeta(values.index_select(-1, self.seated), self.seats)

    def marginals(self, weights: Tensor) -> Tensor:
        """From ``[..., sets]`` to ``[..., labels]``: the sum over the sets that hold each label."""
        above = self.program.run(weights[..., None], transposed=True).squeeze(-1)
        result = weights.new_zeros(*weights.shape[:-1], self.num_labels)
        return result.index_copy(-1, self.seated, above.index_select(-1, self.seats))

    def possible(self, logits: Tensor) -> Tensor:
        """The sets' logits, with those that break the hierarchy ruled out."""
        if self.inconsistent is None:
            return logits
        return logits.masked_fill(self.inconsistent, IMPOSSIBLE)

    def find(self, sets: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers of boolean ``[..., labels]`` sets, and whether each is in the family."""
        return self.decode((sets * self.keys).sum(-1))

    def decode(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.searchsorted(self.codes, codes).clamp(max=len(self) - 1)
        return self.numbers[places], self.codes[places] == codes

    def members(self, numbers: Tensor) -> Tensor:
        """The sets with these numbers, as booleans ``[..., labels]``."""
        bits = torch.arange(8, dtype=torch.uint8, device=numbers.device)
        return (self.packed[numbers][..., None] >> bits & 1).flatten(-2)[..., : self.num_labels] > 0

    def extra_repr(self) -> str:
        return f"{self.poset!r}, {len(self):,} sets"

    def _check(self, size: int) -> None:
        way_out = "Set a lower max_size, or use the closure of the training sets."
        limit = min(MAX_SETS, _MAX_CELLS // self.num_labels)
        check_size(f"This family of {self.num_labels} labels", size, "sets", limit, way_out)


def highest(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk`` over the last axis; for the one highest, a maximum is several times quicker."""
    best = values.max(-1, keepdim=True) if k == 1 else values.topk(k)
    return best.values, best.indices


def packed_subsets(count: int, max_size: int) -> np.ndarray:
    """The elements of ``powerset(count, max_size)``, a row each, with eight labels to a byte."""
    width = -(-count // 8)
    if max_size >= count:
        return np.arange(2**count, dtype="<u4").view(np.uint8).reshape(-1, 4)[:, :width].copy()
    descending = range(count - 1, -1, -1)
    sets = [list(combinations(descending, size))[::-1] for size in range(max_size + 1)]
    return _packed(list(chain.from_iterable(sets)), count)


def _packed(sets: Sequence[Sequence[int]], count: int) -> np.ndarray:
    labels = np.fromiter(chain.from_iterable(sets), np.int64)
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    packed = np.zeros((len(sets), -(-count // 8)), np.uint8)
    np.add.at(packed, (rows, labels >> 3), (1 << (labels & 7)).astype(np.uint8))
    return packed


def _inconsistent(packed: np.ndarray, covers: np.ndarray) -> np.ndarray:
    columns, broken = packed.T.copy(), np.zeros(len(packed), np.uint8)
    for parent, child in covers.T.tolist():
        broken |= columns[child >> 3] >> (child & 7) & ~(columns[parent >> 3] >> (parent & 7))
    return (broken & 1).astype(bool)


def _rows(sets: Any, count: int, max_size: int) -> list[list[int]]:
    matrix = np.asarray(sets.cpu() if isinstance(sets, Tensor) else sets)
    if matrix.ndim != 2 or matrix.shape[1] != count or ((matrix != 0) & (matrix != 1)).any():
        raise ValueError(
            f"sets must be zeros and ones of the shape [rows, {count}], got {list(matrix.shape)}"
        )
    return [row for line in matrix if len(row := np.flatnonzero(line).tolist()) <= max_size]
