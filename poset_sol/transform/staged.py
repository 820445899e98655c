"""The backends that run a convolution in stages: transform, batched product, transform."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from poset_sol.transform import dense, plain

Transform = Callable[[Tensor, Tensor | None, bool, bool], Tensor]


class Staged:
    """The operators on top of ``"torch"``, ``"triton"`` or ``"dense"`` transforms.

    Between stages a signal is stored element by element, as the batched product wants it.
    """

    def __init__(self, backend: str) -> None:
        self.dense = backend == "dense"
        kernels = import_module("poset_sol.transform.gpu") if backend == "triton" else plain
        self.run = kernels.run

    def transform(
        self, x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool, wide: bool
    ) -> Tensor:
        return _like(x, self._stage(x.double() if wide else x, steps, inverse, transposed))

    def convolve(self, x: Tensor, *args: Any) -> Tensor:
        return _like(x, convolve_in_stages(None if self.dense else self._stage, x, *args))

    def convolve_backward(self, grad: Tensor, *args: Any) -> tuple[Tensor, ...]:
        grads = convolve_gradients(self._stage, grad, *args)
        return tuple(value.contiguous() for value in grads)

    def route(
        self, x: Tensor, keys: Tensor, steps: Tensor, above: bool, transposed: bool
    ) -> Tensor:
        rows = x.transpose(0, 1).flatten(1)
        where = plain.locate(keys.transpose(0, 1).flatten(1), steps, above)
        if transposed:  # Unlike scatter_add_, this is deterministic on a GPU.
            columns = torch.arange(rows.shape[1], device=x.device)
            rows = rows.new_zeros(rows.shape).index_put_((where, columns), rows, accumulate=True)
        else:
            rows = rows.gather(0, where)
        return _like(x, rows.view(x.transpose(0, 1).shape).transpose(0, 1))

    def _stage(self, x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool) -> Tensor:
        if self.dense:
            with true_precision(x.device):
                return dense.transform(x, steps, inverse, transposed)
        rows = x.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        if rows.numel():
            self.run(rows.flatten(1), steps, inverse, transposed)
        return rows.transpose(0, 1)


def response(
    weight: Tensor | None, shared: Tensor, band: Tensor | None, scale: float, size: int
) -> Tensor:
    """Every element's map, written out."""
    maps = shared.expand(size, *shared.shape[1:]) if band is None else shared[band]
    return maps if weight is None else maps.add(weight, alpha=scale)


def convolve_in_stages(
    transform: Transform | None,
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    band: Tensor | None,
    bias: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
    wide: bool,
) -> Tensor:
    """The forward operator, differentiable if ``transform`` is. Without one, it is dense."""
    signal, shared = (x.double(), shared.double()) if wide else (x, shared)
    maps = response(weight, shared, band, scale, x.shape[1])
    with true_precision(x.device):
        if transform is None:
            y = dense.convolve(signal, maps, steps, transposed)
        else:
            mixed = _mix(transform(signal, steps, True, transposed), maps)
            y = transform(mixed, steps, False, transposed)
    return (y if bias is None else y + bias).to(x.dtype)


def convolve_gradients(
    transform: Transform,
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    band: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
    wide: bool,
    for_input: bool,
    for_filter: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The backward operator, itself differentiable if ``transform`` is."""
    dtype, bias_grad = x.dtype, grad.sum((0, 1))
    if wide:
        grad, x, shared = grad.double(), x.double(), shared.double()
    x_grad, weight_grad, shared_grad = x.new_empty(0), x.new_empty(0), x.new_zeros(shared.shape)
    with true_precision(x.device):
        source = transform(grad, steps, False, not transposed)
        if for_input:
            maps = response(weight, shared, band, scale, x.shape[1])
            mixed = _mix(source, maps.mT if maps.dim() == 3 else maps)
            x_grad = transform(mixed, steps, True, not transposed)
        if for_filter:
            spectrum = transform(x, steps, True, transposed)
            if shared.dim() == 2:
                total = (spectrum * source).sum(0)
            else:
                total = spectrum.permute(1, 2, 0) @ source.transpose(0, 1)
            if band is None:
                shared_grad = total.sum(0, keepdim=True)
            else:  # Unlike index_add_, a product is deterministic on a GPU.
                members = torch.arange(len(shared), device=x.device)[:, None] == band
                shared_grad = (members.to(x.dtype) @ total.flatten(1)).view(shared.shape)
            if weight is not None:
                weight_grad = total * scale
    return x_grad.to(dtype), weight_grad.to(dtype), shared_grad.to(dtype), bias_grad


@contextmanager
def true_precision(device: torch.device) -> Iterator[None]:
    """Keep autocast and TF32 away from products whose rounding the inverse transform amplifies."""
    setting = (torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn).matmul
    before = setting.fp32_precision
    lowered = before not in ("ieee", "none")
    if lowered:
        setting.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        if lowered:
            setting.fp32_precision = before


def _like(x: Tensor, y: Tensor) -> Tensor:
    # Autograd forbids changing a custom function's result in place if it is a view.
    return y.to(x.dtype, memory_format=torch.contiguous_format).contiguous().detach()


def _mix(spectrum: Tensor, maps: Tensor) -> Tensor:
    return spectrum * maps if maps.dim() == 2 else (spectrum.transpose(0, 1) @ maps).transpose(0, 1)
