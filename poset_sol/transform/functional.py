"""Transforms of signals ``[..., poset.num_nodes, channels]``, with autograd."""

import torch
from torch import Tensor

from poset_sol.order import Poset
from poset_sol.transform import ops
from poset_sol.transform.dispatch import Backend
from poset_sol.transform.program import as_batch, covers_of, program_of


def zeta(x: Tensor, poset: Poset, transposed: bool = False, backend: Backend = "auto") -> Tensor:
    r"""Sum over all that is at or below each element: :math:`(Zx)(p) = \sum_{q \le p} x(q)`.

    The transpose sums over all that is at or above it. Half precision and integers give float32.

    Example:
        >>> from poset_sol import powerset
        >>> zeta(torch.ones(4, 1), powerset(2)).flatten()
        tensor([1., 2., 2., 4.])
    """
    return program_of(poset).run(x, False, transposed, backend)


def moebius(x: Tensor, poset: Poset, transposed: bool = False, backend: Backend = "auto") -> Tensor:
    """The inverse of :func:`zeta`, also called the discrete lattice transform."""
    return program_of(poset).run(x, True, transposed, backend)


def max_above(x: Tensor, poset: Poset, backend: Backend = "auto") -> Tensor:
    """The maximum over each element and all above it: in an ontology, its descendants."""
    return extremum(x, covers_of(poset), poset.num_nodes, True, backend)


def min_below(x: Tensor, poset: Poset, backend: Backend = "auto") -> Tensor:
    """The minimum over each element and all below it: in an ontology, its ancestors."""
    return extremum(x, covers_of(poset), poset.num_nodes, False, backend)


def extremum(x: Tensor, covers: Tensor, size: int, above: bool, backend: str = "auto") -> Tensor:
    """The two ways to make values fall along the order. Each gradient goes to one winner."""
    exact = torch.float32 if x.is_floating_point() and x.itemsize <= 4 else torch.float64
    flat = as_batch(x, size, exact)
    return ops.route(flat, flat.detach(), covers, above, False, backend).view(x.shape).to(x.dtype)
