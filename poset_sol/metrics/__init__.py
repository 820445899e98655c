"""Metrics for labels on a partial order.

The torchmetrics classes load on first use, so that the NumPy modules beside them, which
``poset-sol evaluate`` shares, can be imported without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poset_sol.metrics.cafa import AUPR as AUPR
    from poset_sol.metrics.cafa import Coverage as Coverage
    from poset_sol.metrics.cafa import Fmax as Fmax
    from poset_sol.metrics.cafa import Smin as Smin
    from poset_sol.metrics.f1 import F1 as F1
    from poset_sol.metrics.inconsistency import InconsistencyRate as InconsistencyRate

_HOMES = {
    "AUPR": "cafa",
    "Coverage": "cafa",
    "F1": "f1",
    "Fmax": "cafa",
    "InconsistencyRate": "inconsistency",
    "Smin": "cafa",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
