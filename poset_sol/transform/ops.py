"""The ``torch.library`` operators, their gradients, and the choice of a backend.

Signals are ``[batch, size, channels]`` in float32 or float64. ``steps`` is a program's, or ``None``
for the butterfly.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args

import torch
from torch import Tensor

Backend = Literal["auto", "numba", "triton", "torch", "dense"]

# On an accelerator, one matrix product replaces a few launches for each level of the program.
_AUTO_DENSE_SIZE = 512

_library = torch.library.Library("poset_sol", "DEF")


def check_backend(backend: str) -> None:
    if backend not in get_args(Backend):
        raise ValueError(f"backend must be one of {get_args(Backend)}, got {backend!r}.")


@cache
def _load(backend: str, on_cpu: bool) -> Any:
    check_backend(backend)
    if backend == "numba":
        if not on_cpu:
            raise ValueError("The numba backend needs tensors on the CPU.")
        from poset_sol.transform import cpu

        return cpu
    from poset_sol.transform.staged import Staged

    return Staged(backend)


def _choose(backend: str, x: Tensor) -> Any:
    if backend == "auto":
        backend = "numba" if x.is_cpu else "dense" if x.shape[1] <= _AUTO_DENSE_SIZE else "torch"
    return _load(backend, x.is_cpu)


def _define(name: str, schema: str, fake: Callable[..., Any]) -> Any:
    """An operator that calls the backend's function of that name. ``backend`` is its last input."""

    def call(*args: Any) -> Any:
        return getattr(_choose(args[-1], args[0]), name)(*args[:-1])

    _library.define(name + schema, tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, call, "CompositeExplicitAutograd")
    torch.library.register_fake(f"poset_sol::{name}", fake, lib=_library)
    return getattr(torch.ops.poset_sol, name).default


def _fake_gradients(
    grad: Tensor, x: Tensor, weight: Tensor | None, shared: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    *_, for_input, for_filter, _backend = rest
    weight_shape = weight.shape if for_filter and weight is not None else (0,)
    shapes = x.shape if for_input else (0,), weight_shape, shared.shape, grad.shape[-1:]
    return tuple(x.new_empty(shape) for shape in shapes)


transform = _define(
    "transform",
    "(Tensor x, Tensor? steps, bool inverse, bool transposed, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
)
# Z (H * M x) + bias, where H[p] = shared[index[p]] + scale * weight[p], and no index means 0.
# Each H[p] is [in, out], or a diagonal [channels].
convolve = _define(
    "convolve",
    "(Tensor x, Tensor? weight, Tensor shared, Tensor? index, Tensor? bias, float scale,"
    " Tensor? steps, bool transposed, str backend) -> Tensor",
    lambda x, weight, shared, *_: x.new_empty((*x.shape[:2], shared.shape[-1])),
)
# The gradients of x, weight, shared and bias. A large one that is not asked for comes back empty.
convolve_backward = _define(
    "convolve_backward",
    "(Tensor grad, Tensor x, Tensor? weight, Tensor shared, Tensor? index, float scale,"
    " Tensor? steps, bool transposed, bool for_input, bool for_filter, str backend)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    _fake_gradients,
)
# For each element, the index of the largest value at or above it, or the smallest at or below.
locate = _define(
    "locate",
    "(Tensor x, Tensor steps, bool above, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape, dtype=torch.int64),
)


def _save_transform(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.options = inputs[2:]


def _transform_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    inverse, transposed, backend = ctx.options
    return transform(grad, *ctx.saved_tensors, inverse, not transposed, backend), *[None] * 4


def _save_convolve(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, shared, index, _, scale, steps, transposed, backend = inputs
    ctx.save_for_backward(x, weight, shared, index, steps)
    ctx.options = scale, transposed, backend


def _convolve_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *operands, steps = ctx.saved_tensors
    scale, transposed, backend = ctx.options
    wanted = ctx.needs_input_grad
    args = grad, *operands, scale, steps, transposed, wanted[0], wanted[1] or wanted[2]
    if torch.is_grad_enabled():  # The fused operator has no gradient of its own.
        from poset_sol.transform.staged import convolve_gradients

        grads = convolve_gradients(lambda *inputs: transform(*inputs, backend), *args)
    else:
        grads = convolve_backward(*args, backend)
    every = (*grads[:3], None, grads[3], *[None] * 4)
    return tuple(value if needed else None for value, needed in zip(every, wanted, strict=True))


torch.library.register_autograd(
    transform, _transform_gradient, setup_context=_save_transform, lib=_library
)
torch.library.register_autograd(
    convolve, _convolve_gradient, setup_context=_save_convolve, lib=_library
)
