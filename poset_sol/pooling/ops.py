"""The ``torch.library`` operators of pooling, and their gradients.

Signals are ``[batch, size, channels]`` in float32 or float64. Row ``i`` of a result is made of the
rows ``index[ptr[i] : ptr[i + 1]]`` of ``x``, and is zero if there are none. ``winners`` count rows
from 1, with 0 for none.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from poset_sol.pooling import plain
from poset_sol.transform.dispatch import Gradients, define

_define = partial(define, package="poset_sol.pooling")


def _empty(x: Tensor, rows: int, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty((x.shape[0], rows, x.shape[2]), dtype=dtype)


def _save_lists(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    ctx.save_for_backward(*inputs[1:5])
    ctx.mean, ctx.spread = inputs[5:]


def _add_gradient(ctx: Any, grad: Tensor) -> Gradients:
    lists = ctx.saved_tensors
    return add_rows(grad, *lists[2:], *lists[:2], ctx.spread, ctx.mean), *[None] * 6


# `other_ptr` and `other_index` list the same pairs by the rows of x. `mean` divides each result by
# its number of terms. `spread`, its transpose, divides each row of x by the number of its uses.
add_rows = _define(
    "add_rows",
    "(Tensor x, Tensor ptr, Tensor index, Tensor other_ptr, Tensor other_index, bool mean,"
    " bool spread) -> Tensor",
    lambda x, ptr, *_: _empty(x, ptr.shape[0] - 1),
    _save_lists,
    _add_gradient,
)


def _save_maxima(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1])
    ctx.set_materialize_grads(False)
    ctx.size = inputs[0].shape[1]


def _max_gradient(ctx: Any, grad: Tensor | None, _: object) -> Gradients:
    return None if grad is None else place(grad, *ctx.saved_tensors, ctx.size), None, None


# The maxima, and their winners: the first of equals. NaN wins, as in torch.
max_rows = _define(
    "max_rows",
    "(Tensor x, Tensor ptr, Tensor index) -> (Tensor, Tensor)",
    lambda x, ptr, _: tuple(_empty(x, ptr.shape[0] - 1, kind) for kind in (None, torch.int32)),
    _save_maxima,
    _max_gradient,
)


def _place_gradient(ctx: Any, grad: Tensor) -> Gradients:
    return plain.pick(grad, *ctx.saved_tensors), None, None


# Add each entry of x into the row that its winner names.
place = _define(
    "place",
    "(Tensor x, Tensor winners, SymInt rows) -> Tensor",
    lambda x, _, rows: _empty(x, rows),
    lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    _place_gradient,
)
