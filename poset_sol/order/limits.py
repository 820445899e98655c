"""Size limits, checked before anything of that size is allocated."""

import math

MAX_ELEMENTS = 2**28
MAX_COVERS = 2**26
MAX_STEPS = 2**27


def check_size(what: str, count: float, unit: str, limit: int, way_out: str) -> None:
    """Refuse ``count`` units above ``limit``, naming the size and what to do instead."""
    if count > limit:
        size = f"{count:,}" if count < 1e24 else "more than 1e24"
        raise ValueError(f"{what} has {size} {unit}; the limit is {limit:,}. {way_out}")


def bounded_product(factors: "range | list[int]") -> float:
    """The product of positive integers, or infinity as soon as it is past any limit."""
    total = 1
    for factor in factors:
        total *= factor
        if total > 1e24:
            return math.inf
    return total
