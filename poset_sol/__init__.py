"""Structured-output learning on partial orders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poset_sol.io.obo import read_obo as read_obo
    from poset_sol.order import Poset as Poset
    from poset_sol.order import chain as chain
    from poset_sol.order import permutations as permutations
    from poset_sol.order import powerset as powerset
    from poset_sol.order import product as product
    from poset_sol.tasks import load_model as load_model
    from poset_sol.transform import moebius as moebius
    from poset_sol.transform import zeta as zeta

# Resolved on first use, so that the command line starts without loading torch.
_HOMES = {
    "Poset": "order",
    "chain": "order",
    "permutations": "order",
    "powerset": "order",
    "product": "order",
    "moebius": "transform",
    "zeta": "transform",
    "read_obo": "io.obo",
    "load_model": "tasks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
