"""Structured-output learning on partial orders."""

from typing import TYPE_CHECKING

from poset_sol.lazy import lazy_exports

if TYPE_CHECKING:
    from poset_sol.io.obo import read_obo as read_obo
    from poset_sol.io.preflib import read_preflib as read_preflib
    from poset_sol.order import Poset as Poset
    from poset_sol.order import chain as chain
    from poset_sol.order import permutations as permutations
    from poset_sol.order import powerset as powerset
    from poset_sol.order import product as product
    from poset_sol.pooling import PosetMap as PosetMap
    from poset_sol.pooling import cut_at_depth as cut_at_depth
    from poset_sol.pooling import drop_items as drop_items
    from poset_sol.tasks import load_model as load_model
    from poset_sol.transform import max_above as max_above
    from poset_sol.transform import min_below as min_below
    from poset_sol.transform import moebius as moebius
    from poset_sol.transform import zeta as zeta

# Resolved on first use, so that the command line starts without loading torch.
_HOMES = {
    "Poset": "order",
    "PosetMap": "pooling",
    "chain": "order",
    "cut_at_depth": "pooling",
    "drop_items": "pooling",
    "load_model": "tasks",
    "max_above": "transform",
    "min_below": "transform",
    "moebius": "transform",
    "permutations": "order",
    "powerset": "order",
    "product": "order",
    "read_obo": "io.obo",
    "read_preflib": "io.preflib",
    "zeta": "transform",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
