"""How an operator reaches a backend: directly, through the dispatcher, or under ``torch.func``."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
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


@cache
def _module_of(package: str, on_cpu: bool) -> Any:
    return import_module(f"{package}.{'cpu' if on_cpu else 'plain'}")


def _is_traced(x: Tensor) -> bool:
    """Unless something traces, the dispatcher only adds time, and much of a small call's."""
    special = type(x) is not Tensor or x.is_meta
    return bool(special or _get_current_dispatch_mode() or torch.jit.is_tracing())


def define(
    name: str,
    schema: str,
    fake: Callable[..., Any],
    save: Callable[..., None] | None = None,
    gradient: Callable[..., Gradients] | None = None,
    functional: Callable[..., Any] | None = None,
    package: str | None = None,
) -> Callable[..., Any]:
    """An operator that calls the backend's function of that name. ``backend`` is its last input.

    ``functional`` replaces it under ``torch.func``, where a custom operator's forward derivative
    would silently be zero. An operator of another ``package`` has no ``backend``: it calls that
    package's module ``cpu`` on the CPU, and ``plain`` on other devices and under ``torch.func``.
    """
    if package:
        functional = getattr(_module_of(package, False), name)

    def direct(*args: Any) -> Any:
        if package:
            return getattr(_module_of(package, args[0].is_cpu), name)(*args)
        return getattr(_choose(args[-1], args[0]), name)(*args[:-1])

    _library.define(name + schema, tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, direct, "CompositeExplicitAutograd")
    operator, eager = getattr(torch.ops.poset_sol, name).default, direct
    torch.library.register_fake(operator, fake, lib=_library)
    if save and gradient:
        torch.library.register_autograd(operator, gradient, setup_context=save, lib=_library)

        def forward(ctx: Any, *args: Any) -> Any:
            output = direct(*args)
            save(ctx, args, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(gradient)}
        function: Any = type(name.title(), (torch.autograd.Function,), methods)
        eager = function.apply

    def call(*args: Any) -> Any:
        if torch.compiler.is_compiling():
            return operator(*args)
        if functional and peek_interpreter_stack():
            return functional(*args)
        return operator(*args) if _is_traced(args[0]) else eager(*args)

    return call


class Linear(torch.autograd.Function):
    """For ``torch.func``: ``apply(x, keys, transposed)``, which is linear in ``x``."""

    @staticmethod
    def forward(x: Tensor, keys: Tensor, transposed: bool, apply: Callable[..., Tensor]) -> Tensor:
        return apply(x, keys, transposed)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.save_for_forward(inputs[1])
        ctx.transposed, ctx.function = inputs[2:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        return Linear.apply(grad, *ctx.saved_tensors, not ctx.transposed, ctx.function), *[None] * 3

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        return Linear.apply(tangent, *ctx.saved_tensors, ctx.transposed, ctx.function)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], *args: Any) -> tuple[Tensor, int]:
        x, keys = (
            tensor.expand(info.batch_size, *tensor.shape)
            if axis is None
            else tensor.movedim(axis, 0)
            for tensor, axis in zip(args[:2], axes, strict=False)
        )
        return Linear.apply(x.flatten(0, 1), keys.flatten(0, 1), *args[2:]).view(x.shape), 0
