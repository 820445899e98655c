"""Draw the clusters, eigenvectors and learned filters of docs/graph-networks.md.

python -m experiments.mnist_figures --root data/mnist

The filters are those that experiments.mnist has learned on the 400 pixels.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.fft import dct
from scipy.ndimage import gaussian_filter

from poset_sol.datamodules import SampledMNISTDataModule
from poset_sol.datamodules.digits import SpherePoints, random_views
from poset_sol.graph import Graph, from_covariance, multiscale, spectrum
from poset_sol.io.idx import read_idx
from poset_sol.plot.saving import save_figure
from poset_sol.tasks import load_model

FILTERS = {"lrf1600": "Locally connected", "sp1600": "Free, q = n", "sp4800": "Spline, q = 20"}
NEAR = 4  # Pixels.


def panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(1.25 * columns, 1.45 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], aspect="equal")
        axes.spines[:].set_color("0.8")
    return figure, grid


def draw(axes: Axes, places: np.ndarray | None, values: np.ndarray, title: str) -> None:
    """Red is positive and blue negative. Grey pixels are not in the graph."""
    image = values
    if places is not None:
        image = np.full((28, 28), np.nan)
        image[tuple(places.astype(int).T[::-1])] = values
    top = float(np.abs(values).max())
    axes.imshow(image, "RdBu_r", vmin=-top, vmax=top, interpolation="nearest")
    axes.set_facecolor("0.87")
    axes.set_title(title, size=8)


def clusters(graph: Graph, image: np.ndarray) -> Figure:
    figure, [row] = panels(1, 6)
    figure.set_size_inches(9, 1.75)
    places, assignment = graph.positions.astype(int), np.arange(graph.num_nodes)
    draw(row[0], places, image[places[:, 1], places[:, 0]], "400 pixels")
    for axes, scale in zip(row[1:4], multiscale(graph, clusters=[100, 25, 6]), strict=True):
        assignment = scale.assignment[assignment]
        colours = np.random.default_rng(0).permutation(len(scale.centres))[assignment] % 20
        spokes = np.stack([places, scale.graph.positions[assignment]], 1)
        axes.add_collection(LineCollection(spokes, color="0.6", lw=0.3, zorder=0))
        axes.scatter(*places.T, c=colours, s=6, lw=0, cmap="tab20", vmin=0, vmax=19)
        axes.invert_yaxis()
        axes.set_title(f"{len(scale.centres)} clusters", size=8)
    sphere = SpherePoints(4096, 16, 0)
    points = sphere.positions()
    for axes, rotations in zip(row[4:], ("mild", "uniform"), strict=True):
        views = random_views(50, rotations, np.random.RandomState(0))
        signal = sphere.project(image[None], views[views[:, 2, 2] > 0.8][:1])[0]  # One that shows.
        shown = (points[:, 2] > 0) & (signal > 0)
        axes.add_patch(Circle((0, 0), 1, color="0.93", zorder=0))
        axes.scatter(*points[shown, :2].T, c=signal[shown], s=4, lw=0, cmap="Reds")
        axes.invert_yaxis()
        axes.set_title(f"Sphere, {rotations}", size=8)
    return figure


def eigenvectors(graph: Graph) -> Figure:
    numbers = [1, 2, 3, 5, 12, 20]
    figure, (sampled, stationary, cosine) = panels(3, len(numbers))
    # Oblong, since a square's eigenvalues come in pairs, whose vectors mix.
    noise = np.random.default_rng(0).standard_normal((20_000, 13, 17))
    images = gaussian_filter(noise, 0.8, mode="wrap", axes=(1, 2))[:, :11, :14]
    learned = spectrum(from_covariance(images.reshape(len(images), -1), 8), 21).vectors
    cosines = np.kron(*(dct(np.eye(side), norm="ortho") for side in images.shape[1:]))
    for column, number in enumerate(numbers):
        draw(sampled[column], graph.positions, spectrum(graph, 21).vectors[:, number], f"{number}")
        overlaps = learned[:, number] @ cosines
        best = np.abs(overlaps).argmax()
        draw(stationary[column], None, learned[:, number].reshape(11, 14), f"{number}")
        nearest = (cosines[:, best] * overlaps[best]).reshape(11, 14)
        draw(cosine[column], None, nearest, f"overlap {abs(overlaps[best]):.2f}")
    for row, name in (sampled, "400 pixels"), (stationary, "Covariance"), (cosine, "Cosine"):
        row[0].set_ylabel(name, size=8)
    return figure


@torch.no_grad()
def filters(runs: Path, graph: Graph) -> Figure:
    figure, grid = panels(len(FILTERS), 6)
    places = graph.positions
    distances = np.linalg.norm(places[:, None] - places, axis=-1)
    nodes = [np.linalg.norm(places - at, axis=1).argmin() for at in ([10, 9], [17, 18])]
    for row, (name, title) in zip(grid, FILTERS.items(), strict=True):
        layer = load_model(runs / "pixels" / name / "seed0" / "best.ckpt").encoder.stages[0]
        responses = layer(torch.eye(graph.num_nodes)[..., None]).numpy()  # [from, to, filter]
        energy = responses**2
        near = (energy[distances <= NEAR].sum(0) / energy.sum((0, 1))).mean()
        for column, axes in enumerate(row):
            channel, node = column // 2, nodes[column % 2]
            draw(axes, places, responses[:, node, channel], f"filter {channel}, {'AB'[column % 2]}")
        row[0].set_ylabel(f"{title}\n{near:.0%} nearby", size=8)
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True, help="the MNIST folder, gzipped")
    parser.add_argument("--runs", type=Path, default=Path("runs/mnist/tables"))
    parser.add_argument("--output", type=Path, default=Path("docs/images"))
    args = parser.parse_args(arguments)
    graph = SampledMNISTDataModule(args.root).inputs.domain
    image = read_idx(args.root / "train-images-idx3-ubyte.gz")[7]
    save_figure(clusters(graph, image), args.output / "graph-clusters.png")
    save_figure(eigenvectors(graph), args.output / "graph-eigenvectors.png")
    save_figure(filters(args.runs, graph), args.output / "graph-filters.png")


if __name__ == "__main__":
    main()
