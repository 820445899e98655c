"""Pictures, drawn with matplotlib but without a display, pyplot or any global state."""

from poset_sol.plot.curves import plot_precision_recall
from poset_sol.plot.hasse import plot_prediction
from poset_sol.plot.signals import plot_filter, plot_signal, plot_spectrum

__all__ = [
    "plot_filter",
    "plot_precision_recall",
    "plot_prediction",
    "plot_signal",
    "plot_spectrum",
]
