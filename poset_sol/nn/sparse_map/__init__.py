"""A linear map with its own channel matrix on each edge, as two ``torch.library`` operators.

Each one's gradients are made of the two, so they differentiate to any order. Signals are
``[batch, nodes, channels]`` in float32 or float64, and weights ``[edges, in, out]``. The CPU has
numba kernels, and other devices use stock torch operators.
"""

from typing import Any

from torch import Tensor

from poset_sol.transform.dispatch import Gradients, define


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])


def _map_gradient(ctx: Any, grad: Tensor) -> Gradients:
    (x, weight, source, target), wanted = ctx.saved_tensors, ctx.needs_input_grad
    for_x = sparse_map(grad, weight.mT, target, source, x.shape[1]) if wanted[0] else None
    return for_x, sparse_outer(x, grad, source, target) if wanted[1] else None, None, None, None


def _outer_gradient(ctx: Any, grad: Tensor) -> Gradients:
    (x, y, source, target), wanted = ctx.saved_tensors, ctx.needs_input_grad
    for_x = sparse_map(y, grad.mT, target, source, x.shape[1]) if wanted[0] else None
    return for_x, sparse_map(x, grad, source, target, y.shape[1]) if wanted[1] else None, None, None


# y[:, target[e]] += x[:, source[e]] @ weight[e] for each edge, onto `size` nodes.
sparse_map = define(
    "sparse_map",
    "(Tensor x, Tensor weight, Tensor source, Tensor target, SymInt size) -> Tensor",
    lambda x, weight, _, __, size: x.new_empty(x.shape[0], size, weight.shape[2]),
    _save,
    _map_gradient,
    package=__name__,
)
# For each edge, the outer product of the signals at its ends, summed over the batch.
sparse_outer = define(
    "sparse_outer",
    "(Tensor x, Tensor y, Tensor source, Tensor target) -> Tensor",
    lambda x, y, source, _: x.new_empty(source.shape[0], x.shape[2], y.shape[2]),
    _save,
    _outer_gradient,
    package=__name__,
)
