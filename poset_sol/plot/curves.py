"""Precision-recall curves."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from poset_sol.metrics.curves import Curves
from poset_sol.plot.saving import save_figure


def plot_precision_recall(
    path: str | Path | None, curves: Mapping[str, Curves], *, title: str | None = None
) -> Figure:
    """Draw one curve for each name, with a dot at its Fmax, over the contours of F.

    Args:
        path: A ``.png``, ``.svg``, ``.pdf`` or ``.jpg`` file; None only returns the figure.
        curves: By namespace, or by method.
        title: The heading.
    """
    figure = Figure(figsize=(5.2, 5.2))
    axes = figure.add_subplot(xlim=(0, 1.01), ylim=(0, 1.01), aspect="equal")
    axes.set(xlabel="Recall", ylabel="Precision")
    axes.spines[["top", "right"]].set_visible(False)
    for f in np.arange(0.1, 1, 0.1):
        recall = np.linspace(f / (2 - f), 1, 200)
        precision = f * recall / (2 * recall - f)
        axes.plot(recall, precision, color="0.88", lw=0.7)
        axes.text(1.015, precision[-1], f"F = {f:.1f}", color="0.5", size=7.5, va="center")

    lines, labels = [], []
    for name, curve in curves.items():
        reached, best = curve.coverage > 0, curve.f.argmax()
        [line] = axes.plot(curve.recall[reached], curve.precision[reached], lw=1.8)
        axes.plot(curve.recall[best], curve.precision[best], "o", c=line.get_color(), clip_on=False)
        lines.append(line)
        labels.append(f"{name}: Fmax {curve.fmax:.3f} at {curve.fmax_threshold:.2f}")
    legend = axes.legend(lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.12))
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    if title:
        axes.set_title(title, parse_math=False)
    if path is not None:
        save_figure(figure, path)
    return figure
