"""The thesis's form: the transforms as dense matrices, contracted by ``opt_einsum``."""

from functools import cache

import torch
from opt_einsum import contract
from torch import Tensor

from poset_sol.order.limits import check_size
from poset_sol.transform import cpu
from poset_sol.transform.levels import remembered

MAX_SIZE = 2**15


def matrix(steps: Tensor | None, inverse: bool, transposed: bool, like: Tensor) -> Tensor:
    """``Z`` or ``M`` for signals like ``like``."""
    size = like.shape[1]
    check_size("A dense transform", size, "rows", MAX_SIZE, 'Use backend="auto".')
    key = _butterfly_key(size) if steps is None else steps
    dense = remembered(_build, key, steps is None, size, inverse, like.dtype, like.device)
    return dense.T if transposed else dense


def transform(x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool) -> Tensor:
    return contract("nm,bmc->bnc", matrix(steps, inverse, transposed, x), x)


def convolve(x: Tensor, response: Tensor, steps: Tensor | None, transposed: bool) -> Tensor:
    zeta, moebius = (matrix(steps, inverse, transposed, x) for inverse in (False, True))
    formula = "nm,mio,ml,bli->bno" if response.dim() == 3 else "nm,mc,ml,blc->bnc"
    return contract(formula, zeta, response, moebius, x)


def _build(
    key: Tensor, butterfly: bool, size: int, inverse: bool, dtype: torch.dtype, device: torch.device
) -> Tensor:
    identity = torch.eye(size, dtype=dtype, device="cpu")[None]
    steps = None if butterfly else key.cpu()
    return cpu.transform(identity, steps, inverse, False, False)[0].to(device)


@cache
def _butterfly_key(size: int) -> Tensor:
    """A butterfly has no steps to keep its matrices alive, so they stay for good."""
    return torch.empty(0)
