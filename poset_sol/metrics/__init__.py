"""Metrics for labels on a partial order.

The torchmetrics classes load on first use, so that the NumPy modules beside them, which
``poset-sol evaluate`` shares, can be imported without torch.
"""

from typing import TYPE_CHECKING

from poset_sol.lazy import lazy_exports

if TYPE_CHECKING:
    from poset_sol.metrics.average_precision import AUPRC as AUPRC
    from poset_sol.metrics.average_precision import MeanAveragePrecision as MeanAveragePrecision
    from poset_sol.metrics.cafa import AUPR as AUPR
    from poset_sol.metrics.cafa import Coverage as Coverage
    from poset_sol.metrics.cafa import Fmax as Fmax
    from poset_sol.metrics.cafa import Smin as Smin
    from poset_sol.metrics.f1 import F1 as F1
    from poset_sol.metrics.f1 import MacroF1 as MacroF1
    from poset_sol.metrics.hierarchical import HierarchicalF1 as HierarchicalF1
    from poset_sol.metrics.hierarchical import HierarchicalPrecision as HierarchicalPrecision
    from poset_sol.metrics.hierarchical import HierarchicalRecall as HierarchicalRecall
    from poset_sol.metrics.inconsistency import InconsistencyRate as InconsistencyRate
    from poset_sol.metrics.subset_accuracy import SubsetAccuracy as SubsetAccuracy

_HOMES = {
    "AUPR": "cafa",
    "AUPRC": "average_precision",
    "Coverage": "cafa",
    "F1": "f1",
    "Fmax": "cafa",
    "HierarchicalF1": "hierarchical",
    "HierarchicalPrecision": "hierarchical",
    "HierarchicalRecall": "hierarchical",
    "InconsistencyRate": "inconsistency",
    "MacroF1": "f1",
    "MeanAveragePrecision": "average_precision",
    "Smin": "cafa",
    "SubsetAccuracy": "subset_accuracy",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
