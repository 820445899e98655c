"""A linear map with its own channel matrix on each edge, as two ``torch.library`` operators.

Each one's gradients are made of the two, so they differentiate to any order. Signals are
``[batch, nodes, channels]`` in float32 or float64, and weights ``[edges, in, out]``. The CPU has
numba kernels, and other devices use stock torch operators.
"""

from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import peek_interpreter_stack

from poset_sol.nn.sparse_map import plain
from poset_sol.transform.dispatch import Gradients

_library = torch.library.Library("poset_sol", "FRAGMENT")


def sparse_map(x: Tensor, weight: Tensor, source: Tensor, target: Tensor, size: int) -> Tensor:
    """``y[:, target[e]] += x[:, source[e]] @ weight[e]`` for each edge, onto ``size`` nodes."""
    # Under torch.func a custom operator's forward derivative would silently be zero.
    functional = not torch.compiler.is_compiling() and peek_interpreter_stack()
    return (plain.sparse_map if functional else _map)(x, weight, source, target, size)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])


def _map_gradient(ctx: Any, grad: Tensor) -> Gradients:
    (x, weight, source, target), wanted = ctx.saved_tensors, ctx.needs_input_grad
    for_x = _map(grad, weight.mT, target, source, x.shape[1]) if wanted[0] else None
    return for_x, _outer(x, grad, source, target) if wanted[1] else None, None, None, None


def _outer_gradient(ctx: Any, grad: Tensor) -> Gradients:
    (x, y, source, target), wanted = ctx.saved_tensors, ctx.needs_input_grad
    for_x = _map(y, grad.mT, target, source, x.shape[1]) if wanted[0] else None
    return for_x, _map(x, grad, source, target, y.shape[1]) if wanted[1] else None, None, None


def _define(name: str, schema: str, fake: Any, gradient: Any) -> Any:
    def on_cpu(*args: Any) -> Tensor:
        from poset_sol.nn.sparse_map import cpu

        return getattr(cpu, name)(*args)

    _library.define(f"{name}({schema}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, getattr(plain, name), "CompositeExplicitAutograd")
    _library.impl(name, on_cpu, "CPU")
    operator = getattr(torch.ops.poset_sol, name).default
    torch.library.register_fake(operator, fake, lib=_library)
    torch.library.register_autograd(operator, gradient, setup_context=_save, lib=_library)
    return operator


_map = _define(
    "sparse_map",
    "Tensor x, Tensor weight, Tensor source, Tensor target, SymInt size",
    lambda x, weight, _, __, size: x.new_empty(x.shape[0], size, weight.shape[2]),
    _map_gradient,
)
# For each edge, the outer product of the signals at its ends, summed over the batch.
_outer = _define(
    "sparse_outer",
    "Tensor x, Tensor y, Tensor source, Tensor target",
    lambda x, y, source, _: x.new_empty(source.shape[0], x.shape[2], y.shape[2]),
    _outer_gradient,
)
