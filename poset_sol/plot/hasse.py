"""One sample's predicted scores on the Hasse diagram of its labels."""

import textwrap
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch
from matplotlib.path import Path as Curve
from numpy.typing import ArrayLike

from poset_sol.order import Poset
from poset_sol.plot.layout import layered_layout
from poset_sol.plot.saving import save_figure

MAX_TERMS = 200
_PITCH = np.array([1.8, 1.2])  # Inches from one box's centre to the next.
_BOX = np.array([1.6, 0.78])
LINE, _TRUE = "#7a8591", "#e8710a"


def plot_prediction(
    path: str | Path | None,
    poset: Poset,
    scores: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    threshold: float = 0.5,
    truth: Collection[Hashable] | None = None,
    title: str | None = None,
    max_terms: int = 24,
) -> Figure:
    """Draw the labels that matter for one sample, with the root at the bottom.

    Those are the predicted labels, most specific first, then the true ones, then near misses (a
    quarter of the threshold or more), each with all its ancestors and as long as there is room.

    Args:
        path: A ``.png``, ``.svg``, ``.pdf`` or ``.jpg`` file; None only returns the figure.
        poset: The labels.
        scores: ``[poset.num_nodes]``, within [0, 1].
        names: One for each label.
        threshold: A label that scores this much is predicted, and is filled with colour.
        truth: The true labels, which are outlined, as are their ancestors.
        title: The heading.
        max_terms: Draw at most this many labels, up to 200.
    """
    scores = np.asarray(scores, dtype=np.float64)
    if scores.shape != (poset.num_nodes,) or not np.isfinite(scores).all():
        raise ValueError(f"expected {poset.num_nodes} finite scores, got shape {scores.shape}")
    if not 1 <= max_terms <= MAX_TERMS:
        raise ValueError(f"max_terms must be from 1 to {MAX_TERMS}, got {max_terms}")
    true = np.zeros(poset.num_nodes, dtype=bool)
    for label in () if truth is None else truth:
        true[[poset.index(below) for below in poset.down_set(label)]] = True
    predicted = scores >= threshold
    most_specific = predicted.copy()
    most_specific[poset.covers[0, predicted[poset.covers[1]]]] = False
    shown = _choose(
        poset, scores, [most_specific, predicted, true, scores >= threshold / 4], max_terms
    )
    centres, routes = layered_layout(poset.restrict([poset.elements[i] for i in shown]))

    size = np.vstack([centres, *routes]).max(axis=0) * _PITCH + _BOX + 0.1
    figure = Figure(figsize=tuple(size))
    axes = figure.add_axes((0, 0, 1, 1))  # One unit of the axes is one inch.
    left, bottom = -_BOX / 2 - 0.05
    axes.set(xlim=(left, left + size[0]), ylim=(bottom, bottom + size[1]))
    axes.set_axis_off()
    for route in routes:
        _draw_edge(axes, route * _PITCH)
    for i, centre in zip(shown, centres * _PITCH, strict=True):
        label = str(poset.elements[i])
        name = label if names is None else names[i]
        _draw_box(axes, centre, label, name, scores[i], predicted[i], true[i])

    keys = [
        Patch(fc=_fill(0.8), ec=LINE, label=f"score ≥ {threshold:.2f}"),
        Patch(fc="white", ec=LINE, label="lower score"),
    ]
    if truth is not None:
        keys.append(Patch(fc="white", ec=_TRUE, lw=2.2, label="true"))
    hidden = np.count_nonzero(np.delete(predicted | true, shown))
    kind = "predicted" if truth is None else "predicted or true"
    axes.legend(
        handles=keys,
        title=f"{hidden:,} more {kind} labels are not drawn" if hidden else None,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
    if title:
        axes.set_title(textwrap.fill(title, max(50, int(11 * size[0]))), pad=10, parse_math=False)
    if path is not None:
        save_figure(figure, path)
    return figure


def _choose(poset: Poset, scores: np.ndarray, tiers: list[np.ndarray], room: int) -> list[int]:
    """The indices of a down-set of at most ``room`` labels, taken by tier and then by score."""
    order = np.lexsort((poset.ranks, -scores))
    chosen: set[int] = set()
    for i in np.concatenate([order[tier[order]][: 10 * room] for tier in tiers]).tolist():
        wider = chosen.union(map(poset.index, poset.down_set(poset.elements[i])))
        if len(wider) <= room:
            chosen = wider
    return sorted(chosen) or [int(order[poset.ranks[order] == 0][0])]


def _fill(score: float) -> tuple[float, ...]:
    return colormaps["Blues"](0.12 + 0.36 * score)


def _draw_edge(axes: Axes, route: np.ndarray) -> None:
    """Run straight through each layer, and bend only in the gaps, where no box can hide it."""
    half = np.array([0, _BOX[1] / 2])
    bend = np.array([0, (_PITCH[1] - _BOX[1]) * 0.3])
    points, codes = [route[0]], [Curve.MOVETO]
    for start, end in zip(route[:-1] + half, route[1:] - half, strict=True):
        points += [start, start + bend, end - bend, end]
        codes += [Curve.LINETO, *[Curve.CURVE4] * 3]
    axes.add_patch(PathPatch(Curve(np.array(points), codes), fc="none", ec=LINE, lw=1, zorder=1))


def _draw_box(
    axes: Axes, centre: np.ndarray, label: str, name: str, score: float, predicted: bool, true: bool
) -> None:
    box = FancyBboxPatch(
        tuple(centre - _BOX / 2),
        width=_BOX[0],
        height=_BOX[1],
        boxstyle="round,pad=0,rounding_size=0.07",
        fc=_fill(score) if predicted else "white",
        ec=_TRUE if true else LINE,
        lw=2.2 if true else 0.8,
        zorder=2,
    )
    axes.add_patch(box)
    x, y = centre
    heading = textwrap.fill(name, 23, max_lines=3, placeholder="…")
    footing = f"{score:.2f}" if name == label else f"{label[-16:]}   {score:.2f}"
    for words, rise, size in (heading, 0.09, 8.5), (footing, -0.27, 7.5):
        fitted_text(axes, (x, y + rise), words, size, _BOX[0] - 0.1)


def fitted_text(
    axes: Axes, centre: tuple[float, float], words: str, size: float, inches: float, **style: Any
) -> None:
    """Write plain text, in a smaller size if it would be wider than ``inches``."""
    text = axes.text(*centre, words, size=size, ha="center", va="center", parse_math=False, **style)
    excess = text.get_window_extent().width / axes.figure.dpi / inches
    text.set_fontsize(size / max(excess, 1))
