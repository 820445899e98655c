"""Signals, spectra and filters on the Hasse diagram of their poset."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from poset_sol.order import Poset
from poset_sol.order.families import ItemFamily, Permutations
from poset_sol.order.poset import Dual
from poset_sol.plot.hasse import LINE, MAX_TERMS, fitted_text
from poset_sol.plot.layout import layered_layout
from poset_sol.plot.saving import save_figure
from poset_sol.signals import Kind, fourier_transform, frequency_response

_LINE_LENGTH = 20  # Characters.
_WIDEST = 8  # Elements side by side, where only some are drawn.
_HEADING, _MARGIN = 0.4, 0.95  # Inches above a diagram, and beside it for its colour bar.
_COLOURS = colormaps["RdBu_r"]


def plot_signal(
    path: str | Path | None,
    poset: Poset,
    values: Any,
    *,
    names: Sequence[str] | None = None,
    title: str | None = None,
    max_elements: int = 64,
) -> Figure:
    """Write a value on each element, red if positive and blue if negative, with the bottom below.

    Of a larger order it draws the elements whose values are largest in size, with the order that
    they inherit, and says so.

    Args:
        path: A ``.png``, ``.svg``, ``.pdf`` or ``.jpg`` file; None only returns the figure.
        poset: Where the values lie.
        values: One for each element, as a tensor or an array; or a dictionary of several such,
            each drawn under its key with its own colour scale.
        names: A readable name for each element.
        title: The heading.
        max_elements: Draw at most this many elements, up to 200.
    """
    given = values if isinstance(values, Mapping) else {"": values}
    if not given or not 1 <= max_elements <= MAX_TERMS:
        raise ValueError(f"expected a signal or more, and max_elements from 1 to {MAX_TERMS}")
    if names is not None and len(names) != poset.num_nodes:
        raise ValueError(f"expected {poset.num_nodes} names, got {len(names)}")
    panels = np.stack([_vector(each, poset).numpy() for each in given.values()])
    shown, order = _choose(poset, panels, max_elements)
    labels = [
        textwrap.fill(str(text), _LINE_LENGTH, max_lines=3, placeholder="…")
        for text in (_name(poset, i) if names is None else names[i] for i in shown)
    ]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    lines = 1 + max(label.count("\n") for label in labels)
    box = np.array([max(0.56, 0.14 + 0.062 * longest), 0.27 + 0.14 * lines])
    centres, routes = layered_layout(order)
    pitch = box + np.array([0.12, 0.3 + 0.04 * np.bincount(order.ranks).max()])
    centres, routes = centres * pitch, [route * pitch for route in routes]

    extent = np.vstack([centres, *routes]).max(axis=0) + box + 0.1
    cell = np.maximum(extent, 1.2) + np.array([_MARGIN, _HEADING])
    columns = int(np.clip(14 // cell[0], 1, len(panels)))
    grid = np.array([columns, -(-len(panels) // columns)])
    figure = Figure(figsize=tuple(cell * grid))
    for number, (heading, panel) in enumerate(zip(given, panels[:, shown], strict=True)):
        corner = np.array([number % columns, grid[1] - 1 - number // columns]) / grid
        axes = figure.add_axes((*corner, *extent / cell / grid))  # One unit is one inch.
        left, bottom = -box / 2 - 0.05
        axes.set(xlim=(left, left + extent[0]), ylim=(bottom, bottom + extent[1]))
        axes.set_title(str(heading), size=11, parse_math=False)
        _draw(axes, centres, routes, box, labels, panel)
    if len(shown) < poset.num_nodes:
        note = f"The {len(shown)} of {poset.num_nodes:,} elements with the largest values in size"
        figure.text(0.5, 0, note, size=9, ha="center", va="top")
    if title:
        figure.suptitle(title, y=1, va="bottom", parse_math=False)
    if path is not None:
        save_figure(figure, path)
    return figure


def plot_spectrum(
    path: str | Path | None, poset: Poset, x: Any, kind: Kind = "meet", **options: Any
) -> Figure:
    """Draw a signal beside its spectrum. The options are those of :func:`plot_signal`."""
    spectrum = fourier_transform(_vector(x, poset)[:, None], poset, kind)
    return plot_signal(path, poset, {"Signal": x, f"{kind.title()} spectrum": spectrum}, **options)


def plot_filter(
    path: str | Path | None, poset: Poset, h: Any, kind: Kind = "meet", **options: Any
) -> Figure:
    """Draw a filter beside its frequency response. The options are those of :func:`plot_signal`."""
    response = frequency_response(_vector(h, poset), poset, kind)
    panels = {f"{kind.title()} filter": h, "Frequency response": response}
    return plot_signal(path, poset, panels, **options)


def _vector(values: Any, poset: Poset) -> torch.Tensor:
    if not isinstance(values, torch.Tensor):
        values = torch.from_numpy(np.array(values, np.float64))
    vector = values.detach().cpu().double().flatten()
    if len(vector) != poset.num_nodes or not vector.isfinite().all():
        raise ValueError(
            f"expected {poset.num_nodes} finite values, such as one channel of one sample; "
            f"got the shape {list(values.shape)}"
        )
    return vector


def _choose(poset: Poset, panels: np.ndarray, room: int) -> tuple[list[int], Poset]:
    """The elements to draw and their order. The panels take turns to name their largest."""
    if poset.num_nodes <= room:
        return list(range(poset.num_nodes)), poset
    ranked = np.argsort(-np.abs(panels), axis=1, kind="stable")[:, :room]
    nonzero = np.take_along_axis(panels, ranked, 1) != 0
    wanted = list(dict.fromkeys(ranked.T[nonzero.T].tolist()))[:room] or [0]
    while True:
        shown = sorted(wanted)
        order = poset.restrict([poset.elements[i] for i in shown])
        excess = np.bincount(order.ranks).max() - _WIDEST
        if excess <= 0:
            return shown, order
        del wanted[-excess:]


def _name(poset: Poset, node: int) -> str:
    family, element = poset.base if isinstance(poset, Dual) else poset, poset.elements[node]
    if isinstance(family, Permutations):
        return " > ".join(map(str, element))
    if isinstance(family, ItemFamily):
        return "{" + ", ".join(map(str, element)) + "}"
    return str(element)


def _draw(
    axes: Axes,
    centres: np.ndarray,
    routes: list[np.ndarray],
    box: np.ndarray,
    labels: list[str],
    values: np.ndarray,
) -> None:
    axes.set_axis_off()
    # A line runs straight through each layer that it passes, where a box could otherwise hide it.
    ends = np.array([[0, -box[1] / 2], [0, box[1] / 2]])
    paths = [(route[:, None] + ends).reshape(-1, 2)[1:-1] for route in routes]
    axes.add_collection(LineCollection(paths, color=LINE, lw=0.7, zorder=1), autolim=False)
    limit = np.abs(values).max() or 1.0
    scale = ScalarMappable(Normalize(-limit, limit), _COLOURS)
    for (x, y), label, value in zip(centres, labels, values, strict=True):
        fill, style = _COLOURS(0.5 + value / limit / 2), "round,pad=0,rounding_size=0.07"
        corner = (x - box[0] / 2, y - box[1] / 2)
        axes.add_patch(
            FancyBboxPatch(corner, box[0], box[1], style, fc=fill, ec=LINE, lw=0.7, zorder=2)
        )
        ink = "white" if abs(value) > 0.6 * limit else "black"
        number = f"{value:.3g}" if abs(value) > 1e-6 * limit else "0"  # Float32's rounding.
        fitted_text(axes, (x, y + 0.08), label, 8, box[0] - 0.06, color=ink)
        foot = (x, y - box[1] / 2 + 0.11)
        fitted_text(axes, foot, number, 8.5, box[0] - 0.06, color=ink, weight="bold")
    (_, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    height = float(np.clip(top - bottom, 1, 1.6))
    place = (right + 0.1, (bottom + top - height) / 2, 0.1, height)
    bar = axes.figure.colorbar(scale, axes.inset_axes(place, transform=axes.transData))
    bar.ax.tick_params(labelsize=7.5)
