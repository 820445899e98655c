"""Images of 28 x 28 pixels as signals on a graph: on some of the pixels, or on a sphere."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from poset_sol.datamodules.inputs import Inputs
from poset_sol.graph import Graph, from_coordinates
from poset_sol.io.embeddings import read_array
from poset_sol.io.idx import read_idx
from poset_sol.nn.precision import without_autocast

SIDE = 28
Rotations = Literal["mild", "uniform"]
_MILD_VARIANCE = 0.2
_CHUNK = 128


@dataclass(frozen=True)
class Digits(Inputs):
    """A sample is an image, or its values at the nodes: bytes, or floats from 0 to 1.

    Files are IDX or ``.npy``, and a sample's id is its place in the file, from 0. The nodes come
    from ``RandomState``, whose numbers NumPy keeps the same in all releases.
    """

    nodes: int
    neighbours: int
    seed: int

    @abstractmethod
    def positions(self) -> np.ndarray:
        """Where the nodes lie."""

    @abstractmethod
    def project(self, images: np.ndarray) -> np.ndarray:
        """``[samples, 28, 28] -> [samples, nodes]`` bytes."""

    @property
    def in_features(self) -> int:
        return 1

    @property
    def domain(self) -> Graph:
        return _graph(self)

    def read(self, path: str | Path) -> Iterator[tuple[str, np.ndarray]]:
        numpy = Path(path).suffix.lower() == ".npy"
        samples = self._checked(read_array(Path(path)) if numpy else read_idx(path), f"{path}: ")
        return ((str(row), sample) for row, sample in enumerate(samples))

    def prepare(self, samples: Any, device: torch.device | str = "cpu") -> Any:
        if not len(samples):
            return samples
        values = self._checked(np.asarray(samples), "")
        return values if values.ndim == 2 else self.project(values)

    def collate(self, samples: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.array(samples, np.uint8)).view(-1, self.nodes, 1) / 255

    def _checked(self, values: np.ndarray, where: str) -> np.ndarray:
        shape = tuple(side for side in values.shape[1:] if side != 1)  # Without a channel axis.
        if shape not in ((SIDE, SIDE), (SIDE * SIDE,), (self.nodes,)):
            raise ValueError(
                f"{where}expected the shape [samples, {SIDE}, {SIDE}] or [samples, {self.nodes}], "
                f"got {list(values.shape)}"
            )
        if values.dtype != np.uint8:
            top = 1 if values.dtype.kind in "fb" else 255
            if values.dtype.kind not in "fbiu" or not ((values >= 0) & (values <= top)).all():
                raise ValueError(f"{where}expected integers from 0 to 255, or floats from 0 to 1")
            values = np.rint(values * (255 / top)).astype(np.uint8)
        return values.reshape(-1, *(shape if shape == (self.nodes,) else (SIDE, SIDE)))


@dataclass(frozen=True)
class SampledPixels(Digits):
    """The values of a random choice of the pixels."""

    def __post_init__(self) -> None:
        if not 2 <= self.nodes <= SIDE * SIDE:
            raise ValueError(f"pixels must be between 2 and {SIDE * SIDE}, got {self.nodes}")

    def positions(self) -> np.ndarray:
        """Column and row of each pixel."""
        chosen = np.sort(np.random.RandomState(self.seed).permutation(SIDE * SIDE)[: self.nodes])
        return np.column_stack([chosen % SIDE, chosen // SIDE])

    def project(self, images: np.ndarray) -> np.ndarray:
        columns, rows = self.positions().T
        return np.ascontiguousarray(images[:, rows, columns])

    def jitter(self, x: Tensor, strength: float) -> Tensor:
        """A batch under small random affine maps. It uses only the pixels that the batch holds.

        At strength 1 the matrix's entries vary by 0.07 and the shifts by 0.8 pixels.
        """
        fill, places = (table.to(x.device) for table in _interpolation(self))
        with without_autocast(x):
            images = (x[..., 0].float() @ fill).view(-1, 1, SIDE, SIDE)
            noise = torch.randn(len(x), 3, 2).to(places) * strength
            moved = places + places @ noise[:, :2] * 0.07 + noise[:, 2:] * (1.6 / SIDE)
            return (
                grid_sample(images, moved[:, None], align_corners=False)
                .clamp_(0, 1)
                .view_as(x)
                .to(x)
            )


@dataclass(frozen=True)
class SpherePoints(Digits):
    """The values at random points of the unit sphere, whose near half shows the image."""

    def __post_init__(self) -> None:
        if not 2 <= self.nodes <= 2**15:
            raise ValueError(f"points must be between 2 and {2**15:,}, got {self.nodes}")

    def positions(self) -> np.ndarray:
        points = np.random.RandomState(self.seed).standard_normal((self.nodes, 3))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def project(self, images: np.ndarray, views: np.ndarray | None = None) -> np.ndarray:
        """Project each image along the third column of its view, by default the z axis.

        The projection is orthographic and bicubic, and the image is as wide as the sphere.
        """
        points = torch.tensor(self.positions(), dtype=torch.float32)
        bases = np.broadcast_to(np.eye(3) if views is None else views, (len(images), 3, 3))
        signals = np.empty((len(images), self.nodes), np.uint8)
        for start in range(0, len(images), _CHUNK):
            rows = slice(start, start + _CHUNK)
            seen = points @ torch.tensor(bases[rows], dtype=torch.float32)
            pixels = torch.tensor(images[rows, None], dtype=torch.float32)
            values = grid_sample(pixels, seen[:, None, :, :2], "bicubic", align_corners=False)
            signals[rows] = (values[:, 0, 0] * (seen[..., 2] > 0)).clamp_(0, 255).round_().byte()
        return signals


def random_views(count: int, rotations: Rotations, random: np.random.RandomState) -> np.ndarray:
    """``[count, 3, 3]`` rotations: the principal axes of a Gaussian matrix, or of a noisy one.

    For ``mild`` its mean has orthogonal axes of lengths 1, 2 and 3, and the axes' signs are those
    nearest to no rotation.
    """
    noise = random.standard_normal((count, 3, 3))
    if rotations == "uniform":
        bases, triangles = np.linalg.qr(noise)
        bases = bases * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]
        return bases * np.linalg.det(bases)[:, None, None]
    axes = np.diag([1.0, 2.0, 3.0]) + noise * _MILD_VARIANCE**0.5
    bases = np.linalg.eigh(axes.mT @ axes)[1]
    diagonals = np.diagonal(bases, axis1=1, axis2=2)
    signs = np.sign(diagonals)
    signs[np.arange(count), np.abs(diagonals).argmin(1)] *= np.linalg.det(bases * signs[:, None])
    return bases * signs[:, None]


@cache
def _graph(inputs: Digits) -> Graph:
    return from_coordinates(inputs.positions(), inputs.neighbours)


@cache
def _interpolation(inputs: SampledPixels) -> tuple[Tensor, Tensor]:
    """The map from the nodes to all pixels, by a Matérn kernel, and the nodes' grid places."""
    known = inputs.positions()
    every = SampledPixels(SIDE * SIDE, 1, 0).positions()
    reach = [np.linalg.norm(known[:, None] - to, axis=-1) * 3**0.5 / 2.5 for to in (known, every)]
    fill = np.linalg.solve(*((1 + r) * np.exp(-r) for r in reach))
    fill[np.abs(fill) < 1e-6] = 0  # Products of tinier weights are subnormal, and slow.
    return torch.tensor(fill).float(), torch.tensor((2 * known + 1) / SIDE - 1).float()
