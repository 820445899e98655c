"""The ``torch.library`` operators and their gradients.

Signals are ``[batch, size, channels]`` in float32 or float64. ``steps`` is a program's, or ``None``
for the butterfly. ``wide`` computes in float64 whatever the type of the tensors.
"""

from typing import Any

import torch
from torch import Tensor

from poset_sol.transform.dispatch import Gradients, Linear, define


def _save_transform(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.options = inputs[2:]


def _transform_gradient(ctx: Any, grad: Tensor) -> Gradients:
    inverse, transposed, *rest = ctx.options
    return transform(grad, *ctx.saved_tensors, inverse, not transposed, *rest), *[None] * 5


def _functional_transform(
    x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool, *rest: Any
) -> Tensor:
    def apply(x: Tensor, keys: Tensor, transposed: bool) -> Tensor:
        return transform(x, steps, inverse, transposed, *rest)

    return Linear.apply(x, x.new_empty(0), transposed, apply)


transform = define(
    "transform",
    "(Tensor x, Tensor? steps, bool inverse, bool transposed, bool wide, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
    _save_transform,
    _transform_gradient,
    _functional_transform,
)


def _save_convolve(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    x, weight, shared, band, _, scale, steps, *options = inputs
    ctx.save_for_backward(x, weight, shared, band, steps)
    ctx.options = scale, *options


def _convolve_gradient(ctx: Any, grad: Tensor) -> Gradients:
    *operands, steps = ctx.saved_tensors
    scale, transposed, wide, backend = ctx.options
    wanted = ctx.needs_input_grad
    args: Any = grad, *operands, scale, steps, transposed, wide, wanted[0], wanted[1] or wanted[2]
    if torch.is_grad_enabled():  # The fused operator has no gradient of its own.
        from poset_sol.transform.staged import convolve_gradients

        grads = convolve_gradients(lambda *inputs: transform(*inputs, False, backend), *args)
    else:
        grads = convolve_backward(*args, backend)
    every = (*grads[:3], None, grads[3], *[None] * 5)
    return tuple(value if needed else None for value, needed in zip(every, wanted, strict=True))


def _functional_convolve(*args: Any) -> Tensor:
    from poset_sol.transform.staged import convolve_in_stages

    return convolve_in_stages(lambda *inputs: transform(*inputs, False, args[-1]), *args[:-1])


# Z (H * M x) + bias, where H[p] = shared[band[p]] + scale * weight[p], and no band means 0.
# Each H[p] is [in, out], or a diagonal [channels].
convolve = define(
    "convolve",
    "(Tensor x, Tensor? weight, Tensor shared, Tensor? band, Tensor? bias, float scale,"
    " Tensor? steps, bool transposed, bool wide, str backend) -> Tensor",
    lambda x, weight, shared, *_: x.new_empty((*x.shape[:2], shared.shape[-1])),
    _save_convolve,
    _convolve_gradient,
    _functional_convolve,
)


def _fake_gradients(
    grad: Tensor, x: Tensor, weight: Tensor | None, shared: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    *_, for_input, for_filter, _backend = rest
    weight_shape = weight.shape if for_filter and weight is not None else (0,)
    shapes = x.shape if for_input else (0,), weight_shape, shared.shape, grad.shape[-1:]
    return tuple(x.new_empty(shape) for shape in shapes)


# The gradients of x, weight, shared and bias. A large one that is not asked for comes back empty.
convolve_backward = define(
    "convolve_backward",
    "(Tensor grad, Tensor x, Tensor? weight, Tensor shared, Tensor? band, float scale,"
    " Tensor? steps, bool transposed, bool wide, bool for_input, bool for_filter, str backend)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    _fake_gradients,
)


def _save_route(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    ctx.save_for_backward(*inputs[1:3])
    ctx.options = inputs[3:]


def _route_gradient(ctx: Any, grad: Tensor) -> Gradients:
    above, transposed, backend = ctx.options
    return route(grad, *ctx.saved_tensors, above, not transposed, backend), *[None] * 5


def _functional_route(
    x: Tensor, keys: Tensor, steps: Tensor, above: bool, transposed: bool, backend: str
) -> Tensor:
    def apply(x: Tensor, keys: Tensor, transposed: bool) -> Tensor:
        return route(x, keys, steps, above, transposed, backend)

    return Linear.apply(x, keys, transposed, apply)


# Each element takes x from where the largest key at or above it lies, or the smallest at or below.
# That is linear in x; its transpose adds each element's x into that place.
route = define(
    "route",
    "(Tensor x, Tensor keys, Tensor steps, bool above, bool transposed, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
    _save_route,
    _route_gradient,
    _functional_route,
)
