"""The ``torch.library`` operators, their gradients, and the choice of a backend.

Signals are ``[batch, size, channels]`` in float32 or float64. ``steps`` is a program's, or ``None``
for the butterfly. ``wide`` computes in float64 whatever the type of the tensors.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch._C._functorch import peek_interpreter_stack
from torch.utils._python_dispatch import _get_current_dispatch_mode

Backend = Literal["auto", "numba", "triton", "torch", "dense"]
Gradients = tuple[Tensor | None, ...]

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


def _is_eager(x: Tensor) -> bool:
    """Whether nothing is tracing. The dispatcher then only adds time, much of a small call's."""
    if torch.compiler.is_compiling() or type(x) is not Tensor or x.is_meta:
        return False
    return not (_get_current_dispatch_mode() or torch.jit.is_tracing() or peek_interpreter_stack())


def _define(
    name: str,
    schema: str,
    fake: Callable[..., Any],
    save: Callable[..., None] | None = None,
    gradient: Callable[..., Gradients] | None = None,
) -> Callable[..., Any]:
    """An operator that calls the backend's function of that name. ``backend`` is its last input."""

    def direct(*args: Any) -> Any:
        return getattr(_choose(args[-1], args[0]), name)(*args[:-1])

    _library.define(name + schema, tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, direct, "CompositeExplicitAutograd")
    operator, eager = getattr(torch.ops.poset_sol, name).default, direct
    torch.library.register_fake(operator, fake, lib=_library)
    if save and gradient:
        torch.library.register_autograd(operator, gradient, setup_context=save, lib=_library)

        def forward(ctx: Any, *args: Any) -> Tensor:
            save(ctx, args, None)
            return direct(*args)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(gradient)}
        function: Any = type(name.title(), (torch.autograd.Function,), methods)
        eager = function.apply
    return lambda *args: eager(*args) if _is_eager(args[0]) else operator(*args)


def _save_transform(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.options = inputs[2:]


def _transform_gradient(ctx: Any, grad: Tensor) -> Gradients:
    inverse, transposed, *rest = ctx.options
    return transform(grad, *ctx.saved_tensors, inverse, not transposed, *rest), *[None] * 5


transform = _define(
    "transform",
    "(Tensor x, Tensor? steps, bool inverse, bool transposed, bool wide, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
    _save_transform,
    _transform_gradient,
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


# Z (H * M x) + bias, where H[p] = shared[band[p]] + scale * weight[p], and no band means 0.
# Each H[p] is [in, out], or a diagonal [channels].
convolve = _define(
    "convolve",
    "(Tensor x, Tensor? weight, Tensor shared, Tensor? band, Tensor? bias, float scale,"
    " Tensor? steps, bool transposed, bool wide, str backend) -> Tensor",
    lambda x, weight, shared, *_: x.new_empty((*x.shape[:2], shared.shape[-1])),
    _save_convolve,
    _convolve_gradient,
)


def _fake_gradients(
    grad: Tensor, x: Tensor, weight: Tensor | None, shared: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    *_, for_input, for_filter, _backend = rest
    weight_shape = weight.shape if for_filter and weight is not None else (0,)
    shapes = x.shape if for_input else (0,), weight_shape, shared.shape, grad.shape[-1:]
    return tuple(x.new_empty(shape) for shape in shapes)


# The gradients of x, weight, shared and bias. A large one that is not asked for comes back empty.
convolve_backward = _define(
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


# Each element takes x from where the largest key at or above it lies, or the smallest at or below.
# That is linear in x; its transpose adds each element's x into that place.
route = _define(
    "route",
    "(Tensor x, Tensor keys, Tensor steps, bool above, bool transposed, str backend) -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
    _save_route,
    _route_gradient,
)
