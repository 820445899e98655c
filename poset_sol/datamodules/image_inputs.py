"""Images as a model reads them: as pixels, or as the cached features of a frozen network."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from poset_sol.datamodules.cache import cache_folder
from poset_sol.datamodules.inputs import Inputs, Vectors
from poset_sol.encoders.timm_encoder import Backbone, TimmEncoder
from poset_sol.io.download import file_digest
from poset_sol.io.images import list_images, read_images
from poset_sol.io.sequence_cache import recall_vectors

_CPU_PIXELS, _GPU_PIXELS = 1 << 19, 1 << 23  # In a batch of the frozen network.
_ZOOM = 1.15  # Training sees a random part of an image that is this much larger.


@dataclass(frozen=True)
class Images(Inputs):
    """Image files, as the RGB values from 0 to 1 that a :class:`TimmEncoder` reads.

    Attributes:
        name: The network's name in timm.
        side: The side of the square to which an image is resized.
        interpolation: How it is resized.
        crop: Keep only the central square whose side is this share of the image's shorter one.
        reading: How the training data were read, for a later test.
    """

    name: str
    side: int
    interpolation: str = "bicubic"
    crop: float | None = None
    reading: dict = field(default_factory=dict, compare=False, repr=False)

    @staticmethod
    def load(backbone: Backbone, crop: bool = False) -> "Images":
        """The inputs of that network: its size, its interpolation and, if asked, its crop."""
        config = backbone.config()
        share = config["crop_pct"] if crop else None
        inputs = Images(config["name"], config["size"], config["interpolation"], share)
        vars(inputs)["domain"] = backbone
        return inputs

    @property
    def in_features(self) -> int:
        return 3

    @cached_property
    def domain(self) -> Backbone:  # type: ignore[override]
        """Where these inputs come from a checkpoint, so do the weights: the hub is not needed."""
        return Backbone(self.name, "random", self.side)

    def read(self, path: str | Path) -> Iterator[tuple[str, Path]]:
        return list_images(path)

    def prepare(self, samples: Sequence[Path], device: torch.device | str = "cpu") -> list[Path]:
        """Decode each file once, cheaply, so that a broken one is named before training starts."""
        read_images(paths := _files(samples), 1, "nearest", threads=torch.get_num_threads())
        return paths

    def augment(self, path: Path) -> np.ndarray:
        """A random part of the image, mirrored half of the time."""
        pixels = self._pixels([path], round(self.side * _ZOOM))[0]
        top, left = torch.randint(len(pixels) - self.side + 1, (2,)).tolist()
        part = pixels[top : top + self.side, left : left + self.side]
        return part[:, ::-1] if torch.rand(()) < 0.5 else part

    def collate(self, samples: Sequence[Path] | Sequence[np.ndarray]) -> Tensor:
        augmented = len(samples) and isinstance(samples[0], np.ndarray)
        pixels = np.array(samples) if augmented else self._pixels(samples, self.side)
        return torch.from_numpy(pixels).permute(0, 3, 1, 2).float() / 255

    def size(self, sample: Path) -> int:
        return self.side**2 // 64 + 1  # Scores about 40 images at once at a side of 224.

    def _pixels(self, paths: Sequence, side: int) -> np.ndarray:
        return read_images(paths, side, self.interpolation, self.crop, torch.get_num_threads())


@dataclass(frozen=True)
class EmbeddedImages(Vectors):
    """Image files, as a frozen network's features, cached on disk under each file's content.

    Attributes:
        pixels: The fields of the :class:`Images` that the network reads.
        digest: Identifies those and the weights.
        weights: The network itself, so that a checkpoint needs no hub.
        reading: How the training data were read, for a later test.
    """

    pixels: dict
    digest: str
    weights: dict[str, Tensor] = field(compare=False, repr=False)
    reading: dict = field(default_factory=dict, compare=False, repr=False)

    @staticmethod
    def load(backbone: Backbone, crop: bool = False) -> "EmbeddedImages":
        """The features of that network. Random weights are the same ones every time."""
        pixels, encoder = Images.load(backbone, crop).to_dict()["init_args"], _frozen(backbone)
        del pixels["reading"]
        weights = dict(encoder.state_dict())
        digest = hashlib.sha256(repr(pixels).encode())
        for name in sorted(weights):
            digest.update(weights[name].contiguous().numpy())
        inputs = EmbeddedImages(encoder.out_features, pixels, digest.hexdigest()[:24], weights)
        vars(inputs)["_encoder"] = encoder
        return inputs

    @cached_property
    def _encoder(self) -> TimmEncoder:
        encoder = _frozen(Images(**self.pixels).domain)
        encoder.load_state_dict(self.weights)
        return encoder

    def read(self, path: str | Path) -> Iterator[tuple[str, Path]]:  # type: ignore[override]
        return list_images(path)

    def prepare(
        self, samples: Sequence[Path], device: torch.device | str = "cpu"
    ) -> list[np.ndarray]:
        keys = [file_digest(path) for path in _files(samples)]
        files = dict(zip(keys, samples, strict=True))
        vectors = recall_vectors(
            cache_folder() / "embeddings" / f"images-{self.digest}.sqlite",
            keys,
            lambda missing: self._embed([files[key] for key in missing], torch.device(device)),
            "images",
        )
        return [vectors[key] for key in keys]

    @torch.no_grad()
    def _embed(self, paths: list[Path], device: torch.device) -> np.ndarray:
        images, encoder = Images(**self.pixels), self._encoder.to(device)
        count = max((_CPU_PIXELS if device.type == "cpu" else _GPU_PIXELS) // images.side**2, 1)
        with torch.autocast(device.type, enabled=False):  # One cache serves every precision.
            batches = (images.collate(paths[i : i + count]) for i in range(0, len(paths), count))
            features = torch.cat([encoder(batch.to(device)) for batch in batches])
        if not features.isfinite().all():
            raise ValueError(f"the features of {images.name} are not finite; check its weights")
        return features.cpu().numpy()


def _frozen(backbone: Backbone) -> TimmEncoder:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return TimmEncoder(backbone).float().eval()


def _files(samples: Sequence[Path]) -> list[Path]:
    for sample in samples:
        if not isinstance(sample, str | os.PathLike):
            raise ValueError(f"expected the paths of image files, got a {type(sample).__name__}")
        if not os.path.isfile(sample):
            raise FileNotFoundError(f"{sample}: no such image")
    return list(map(Path, samples))
