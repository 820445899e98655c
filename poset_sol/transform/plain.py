"""Programs in stock torch operators, for any device."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from poset_sol.transform.levels import levels


def run(rows: Tensor, steps: Tensor | None, inverse: bool, transposed: bool) -> None:
    """Transform ``[size, width]`` in place. No target is added to twice at once."""
    if steps is None:
        for bit in range(len(rows).bit_length() - 1):
            low, high = rows.view(-1, 2, rows.shape[1] << bit).unbind(1)
            target, source = (low, high) if transposed else (high, low)
            target.add_(source, alpha=-1 if inverse else 1)
        return
    plan = levels(steps, inverse, transposed, rows.device)
    coefficients = plan.coefficients.to(rows.dtype)
    for (a, b), (i, j) in zip(pairwise(plan.sums), pairwise(plan.terms), strict=True):
        sums = embedding_bag(
            plan.sources[i:j],
            rows,
            plan.ptr[a:b] - i,
            mode="sum",
            per_sample_weights=coefficients[i:j],
        )
        rows.index_add_(0, plan.targets[a:b], sums)


def locate(rows: Tensor, steps: Tensor, above: bool) -> Tensor:
    """Spread each value's place in the sorted column, which also identifies its element."""
    order = (rows if above else -rows).argsort(dim=0, stable=True)
    numbers = torch.arange(len(rows), device=rows.device)[:, None].expand_as(order)
    places = torch.empty_like(order).scatter_(0, order, numbers)
    plan = levels(steps, False, above, rows.device)
    targets = plan.targets.long().repeat_interleave(plan.ptr.diff(), output_size=len(plan.sources))
    for i, j in pairwise(plan.terms):
        offers = places[plan.sources[i:j]]
        places.scatter_reduce_(0, targets[i:j, None].expand_as(offers), offers, "amax")
    return order.gather(0, places)
