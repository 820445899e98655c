r"""Discrete lattice signal processing, as differentiable functions.

A signal is ``[..., num_nodes, channels]``. A filter, like its frequency response, is
``[num_nodes]`` for all channels, ``[num_nodes, channels]`` for each by itself, or
``[num_nodes, in, out]``, as a layer's ``filter()`` gives it. The formulas are those of
``kind="meet"``; ``kind="join"`` applies them to the dual order, with the same numbering.
"""

from collections.abc import Hashable
from typing import Literal, get_args

import torch
from torch import Tensor

from poset_sol.order import Poset
from poset_sol.order.limits import check_size
from poset_sol.transform import Program, moebius, ops, program_of, zeta
from poset_sol.transform.program import as_batch

Kind = Literal["meet", "join"]
MAX_DENSE_SIZE = 2**14


def fourier_transform(x: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    r"""The spectrum :math:`\hat x(y) = \sum_{p \le y} \mu(p, y)\, x(p)`."""
    return moebius(x, _oriented(poset, kind))


def inverse_fourier_transform(spectrum: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    r"""The signal :math:`x(p) = \sum_{y \le p} \hat x(y)`."""
    return zeta(spectrum, _oriented(poset, kind))


def pure_frequency(poset: Poset, at: Hashable, kind: Kind = "meet") -> Tensor:
    """The ``[num_nodes, 1]`` signal that is one at and above an element. Filters only scale it."""
    return inverse_fourier_transform(_unit(poset, at), poset, kind).to(torch.get_default_dtype())


def shift(x: Tensor, poset: Poset, by: Hashable, kind: Kind = "meet") -> Tensor:
    r"""The signal :math:`p \mapsto x(p \wedge q)`, for the element ``by`` as :math:`q`.

    Where meets are missing it is still the convolution with a unit filter at :math:`q`.

    Example:
        >>> from poset_sol import powerset
        >>> shift(torch.tensor([[1.0], [2.0], [3.0], [4.0]]), powerset("ab"), {"b"}).flatten()
        tensor([1., 1., 3., 3.])
    """
    order = _oriented(poset, kind)
    kept = frequency_response(_unit(order, by, "cpu")[:, 0], order)
    if not order.derived(_has_meets):
        return apply_response(x, kept.float().to(x.device), order)
    if x.shape[-2:-1] != (order.num_nodes,):
        raise ValueError(f"Expected {order.num_nodes} nodes by channels, got {list(x.shape)}.")
    # Shifting the elements' own numbers names each meet, so that values are moved, not rounded.
    numbers = torch.arange(order.num_nodes, dtype=torch.float64, device="cpu")[:, None]
    meets = apply_response(numbers, kept, order).flatten().round().long()
    return x.index_select(-2, meets.to(x.device))


def frequency_response(h: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    r"""What a filter multiplies each frequency by: :math:`H(y) = \sum_{q \ge y} h(q)`."""
    return transform_bank(_checked(h, poset), program_of(_oriented(poset, kind)), inverse=False)


def inverse_frequency_response(response: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    """The filter that has this frequency response."""
    program = program_of(_oriented(poset, kind))
    return transform_bank(_checked(response, poset), program, inverse=True)


def convolve(x: Tensor, h: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    r"""The signal :math:`p \mapsto \sum_q h(q)\, x(p \wedge q)`, computed through its spectrum.

    Example:
        >>> from poset_sol import chain
        >>> convolve(torch.tensor([[1.0], [2.0], [4.0]]), torch.ones(3), chain(3)).flatten()
        tensor([3., 5., 7.])
    """
    dtype = _exact(x, h)
    if program_of(poset).wide:  # The order would amplify the rounding of the response.
        x, h = (tensor.to(torch.promote_types(tensor.dtype, torch.float64)) for tensor in (x, h))
    h = h.to(torch.promote_types(h.dtype, dtype))
    return apply_response(x, frequency_response(h, poset, kind), poset, kind).to(dtype)


def apply_response(x: Tensor, response: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    """Convolve with the filter that has this frequency response."""
    program = invertible_program(_oriented(poset, kind))
    signal = as_batch(x, program.size, _exact(x, response))
    bank, channels = _checked(response, poset).to(signal.dtype), signal.shape[-1]
    if bank.dim() == 1 or bank.shape[1:] == (1,):
        bank = bank.reshape(-1, 1).expand(-1, channels)
    if bank.shape[1] != channels or not channels:
        raise ValueError(f"The filter takes {bank.shape[1]} channels; the signal has {channels}.")
    shared = bank.new_zeros(1, *bank.shape[1:])
    steps = program.steps, program.transposed, program.wide
    y = ops.convolve(signal, bank, shared, None, None, 1.0, *steps, "auto")
    return y if x.dim() == 3 else y.view(*x.shape[:-1], y.shape[-1])


def moebius_function(poset: Poset, lower: Hashable, upper: Hashable, kind: Kind = "meet") -> int:
    r""":math:`\mu(lower, upper)`, which is zero unless ``lower <= upper``.

    Example:
        >>> from poset_sol import powerset
        >>> moebius_function(powerset("abc"), {"a"}, {"a", "b", "c"})
        1
    """
    program = invertible_program(_oriented(poset, kind))
    return round(program.run(_unit(poset, lower, "cpu"), inverse=True)[poset.index(upper)].item())


def zeta_matrix(poset: Poset, kind: Kind = "meet", dtype: torch.dtype | None = None) -> Tensor:
    """``Z[p, y] = 1`` where ``y <= p``. Its columns are the pure frequencies."""
    identity = _identity(poset, dtype)
    return inverse_fourier_transform(identity, poset, kind).to(identity.dtype)


def moebius_matrix(poset: Poset, kind: Kind = "meet", dtype: torch.dtype | None = None) -> Tensor:
    """The inverse of ``Z``, and the matrix of the Fourier transform: ``M[y, p] = mu(p, y)``."""
    identity = _identity(poset, dtype)
    return fourier_transform(identity, poset, kind).to(identity.dtype)


def shift_matrix(
    poset: Poset, by: Hashable, kind: Kind = "meet", dtype: torch.dtype | None = None
) -> Tensor:
    """The matrix ``T`` with ``T @ x == shift(x, poset, by, kind)``."""
    identity = _identity(poset, dtype)
    return shift(identity, poset, by, kind).to(identity.dtype)


def convolution_matrix(h: Tensor, poset: Poset, kind: Kind = "meet") -> Tensor:
    """The matrix ``C`` with ``C @ x == convolve(x, h, poset, kind)``, for one filter."""
    if h.numel() != poset.num_nodes:
        raise ValueError(f"Expected one filter [{poset.num_nodes}], got {list(h.shape)}.")
    identity = _identity(poset, _exact(h, h)).to(h.device)
    return convolve(identity[..., None], h.flatten(), poset, kind)[..., 0].T


def invertible_program(order: Poset) -> Program:
    """The order's program, unless a convolution through it would be mostly rounding error."""
    program = program_of(order)
    if program.error > 1e4:
        raise ValueError(
            f"The Möbius transform of {order!r} amplifies rounding beyond what float64 can"
            " hold. Restrict the order to fewer elements."
        )
    return program


def transform_bank(bank: Tensor, program: Program, inverse: bool, backend: str = "auto") -> Tensor:
    """From filters ``[num_nodes, ...]`` to their responses, or back."""
    return program.run(bank.reshape(1, program.size, -1), inverse, True, backend).view(bank.shape)


def _oriented(poset: Poset, kind: Kind) -> Poset:
    if kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {get_args(Kind)}, got {kind!r}.")
    return poset if kind == "meet" else poset.dual()


def _has_meets(order: Poset) -> bool:
    return order.is_meet_semilattice()


def _exact(x: Tensor, h: Tensor) -> torch.dtype:
    return torch.float64 if torch.float64 in (x.dtype, h.dtype) else torch.float32


def _checked(bank: Tensor, poset: Poset) -> Tensor:
    size = poset.num_nodes
    if not 1 <= bank.dim() <= 3 or bank.shape[0] != size or bank.is_complex() or not bank.numel():
        raise ValueError(
            f"Expected a real filter [{size}], [{size}, channels] or [{size}, in, out],"
            f" got {bank.dtype} {list(bank.shape)}."
        )
    return bank


def _unit(poset: Poset, at: Hashable, device: str | None = None) -> Tensor:
    unit = torch.zeros(poset.num_nodes, 1, dtype=torch.float64, device=device)
    unit[poset.index(at)] = 1
    return unit


def _identity(poset: Poset, dtype: torch.dtype | None) -> Tensor:
    way_out = "Apply the function to a signal, which needs no matrix."
    check_size(f"A matrix of {poset!r}", poset.num_nodes, "rows", MAX_DENSE_SIZE, way_out)
    return torch.eye(poset.num_nodes, dtype=dtype)
