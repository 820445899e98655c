"""The two versions of MNIST in Bruna et al. (2014)."""

import hashlib
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from scipy import sparse

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.cache import cached
from poset_sol.datamodules.digits import (
    SIDE,
    Digits,
    Rotations,
    SampledPixels,
    SpherePoints,
    random_views,
)
from poset_sol.datamodules.labelled import Batch, LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.io.download import download as fetch
from poset_sol.io.idx import read_idx
from poset_sol.order import Poset

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
SHA256 = {
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}


class _MNISTDataModule(PosetDataModule):
    inputs: Digits
    classes = 10

    def __init__(self, root: str | Path, download: bool, val_share: float, *loading: int) -> None:
        super().__init__(*loading)
        if not 0 <= val_share < 1:
            raise ValueError(f"val_share must lie in [0, 1), got {val_share}")
        self.root, self.download, self.val_share = Path(root).expanduser(), download, val_share

    def signals(self, images: np.ndarray, files: list[Path], part: int) -> np.ndarray:
        """The values at the nodes, for the training (0) or the test (1) images in ``files``."""
        return self.inputs.project(images)

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        files = [self._find(name) for name in SHA256]
        (signals, labels, rows), test = self._read(files[:2], 0), self._read(files[2:], 1)
        order = np.random.RandomState(self.inputs.seed).permutation(len(rows))
        held = order < round(self.val_share * len(rows))
        sets = {
            "train": self._set(signals[~held], labels[~held], rows[~held]),
            "val": self._set(signals[held], labels[held], rows[held]),
            "test": self._set(*test),
        }
        poset = Poset.from_edges([], elements=[str(digit) for digit in range(self.classes)])
        counts = torch.from_numpy(np.bincount(labels[~held], minlength=self.classes))
        digest = hashlib.sha256(rows[~held].tobytes() + labels[~held].tobytes()).hexdigest()
        shares = counts / counts.sum().clamp(min=1)
        return Schema(poset, self.inputs, shares, training_digest=digest, measures="labels"), sets

    def _find(self, name: str) -> Path:
        """As published, unpacked (some tools put a dot before ``idx``), or as torchvision saves."""
        for folder in self.root, self.root / "MNIST" / "raw", self.root / "raw":
            for variant in f"{name}.gz", name, name.replace("-idx", ".idx"):
                if (folder / variant).is_file():
                    return folder / variant
        if not self.download:
            raise FileNotFoundError(
                f"{self.root} does not hold {name}.gz\n"
                "Set --data.root, or fetch MNIST with --data.download true"
            )
        return fetch(f"{URL}{name}.gz", self.root / f"{name}.gz", sha256=SHA256[name])

    def _read(self, files: list[Path], part: int) -> tuple[np.ndarray, ...]:
        pictures, answers = files
        images, labels = read_idx(pictures), read_idx(answers)
        if images.shape[1:] != (SIDE, SIDE):
            raise ValueError(f"{pictures}: expected 28 x 28 images, got {list(images.shape)}")
        if labels.shape != images.shape[:1] or labels.max() > 9:
            raise ValueError(f"{answers}: expected one digit for each of {len(images):,} images")
        rows = np.flatnonzero(labels < self.classes)
        return self.signals(images[rows], files, part), labels[rows], rows

    def _set(self, signals: Any, labels: np.ndarray, rows: np.ndarray) -> LabelledSet:
        target = sparse.csr_array(labels[:, None] == np.arange(self.classes))
        return LabelledSet(list(map(str, rows.tolist())), signals, self.inputs, target)


class SampledMNISTDataModule(_MNISTDataModule):
    """MNIST on a random choice of its pixels, which no longer form a grid.

    Args:
        root: The folder with MNIST's four files.
        download: Fetch those that it lacks.
        pixels: How many of the 784 to keep.
        neighbours: How many of its nearest each pixel is joined to.
        jitter: The strength of random affine maps on training batches; 0 for none. They
            interpolate between the kept pixels, and never see the others.
        val_share: The share of the training images that is held out.
        seed: Chooses the pixels and the held-out images.
        batch_size: Samples in a batch of one process.
        num_workers: Processes that assemble batches; 0 does it in the main one.
    """

    inputs: SampledPixels

    def __init__(
        self,
        root: str | Path = "data/mnist",
        download: bool = False,
        pixels: int = 400,
        neighbours: int = 8,
        jitter: float = 0.0,
        val_share: float = 0.1,
        seed: int = 0,
        batch_size: int = 128,
        num_workers: int = 0,
    ) -> None:
        super().__init__(root, download, val_share, batch_size, num_workers)
        if not jitter >= 0:
            raise ValueError(f"jitter must not be negative, got {jitter}")
        self.inputs, self.jitter = SampledPixels(pixels, neighbours, seed), jitter

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if not (self.jitter and self.trainer and self.trainer.training):
            return batch
        return batch._replace(inputs=self.inputs.jitter(batch.inputs, self.jitter))


class SphereMNISTDataModule(_MNISTDataModule):
    """MNIST on random points of a sphere, with one fixed random view for each image.

    The nines are dropped, since a turned nine is a six. The projections are cached.

    Args:
        root: The folder with MNIST's four files.
        download: Fetch those that it lacks.
        rotations: ``mild`` views vary around one; ``uniform`` ones come from all rotations.
        points: How many.
        neighbours: How many of its nearest each point is joined to.
        val_share: The share of the training images that is held out.
        seed: Chooses the points, the views and the held-out images.
        batch_size: Samples in a batch of one process.
        num_workers: Processes that assemble batches; 0 does it in the main one.
    """

    inputs: SpherePoints
    classes = 9

    def __init__(
        self,
        root: str | Path = "data/mnist",
        download: bool = False,
        rotations: Rotations = "mild",
        points: int = 4096,
        neighbours: int = 16,
        val_share: float = 0.1,
        seed: int = 0,
        batch_size: int = 128,
        num_workers: int = 0,
    ) -> None:
        super().__init__(root, download, val_share, batch_size, num_workers)
        if rotations not in get_args(Rotations):
            raise ValueError(f"rotations must be mild or uniform, got {rotations!r}")
        self.inputs, self.rotations = SpherePoints(points, neighbours, seed), rotations

    def signals(self, images: np.ndarray, files: list[Path], part: int) -> np.ndarray:
        seed = self.inputs.seed

        def build() -> dict[str, Any]:
            views = random_views(len(images), self.rotations, np.random.RandomState([seed, part]))
            return {"signals": torch.from_numpy(self.inputs.project(images, views))}

        return cached(build, files, (self.rotations, self.inputs.nodes, seed))["signals"].numpy()
