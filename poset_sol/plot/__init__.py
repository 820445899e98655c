"""Pictures, drawn with matplotlib but without a display, pyplot or any global state."""

from poset_sol.plot.curves import plot_precision_recall
from poset_sol.plot.hasse import plot_prediction

__all__ = ["plot_precision_recall", "plot_prediction"]
