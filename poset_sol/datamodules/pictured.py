"""What the data modules of images share: the network that reads them."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.image_inputs import EmbeddedImages, Images
from poset_sol.datamodules.schema import Schema
from poset_sol.encoders.timm_encoder import Backbone


class PicturedDataModule(PosetDataModule):
    """Base of the data modules whose samples are image files.

    Args:
        backbone: The network that reads them, by its name in timm.
        weights: Its weights: ``hub``, ``random``, or a safetensors or PyTorch file.
        fine_tune: Give the model pixels, for a ``TimmEncoder`` to learn from. By default the
            network is frozen, and the model gets its features, which are cached on disk.
        size: The side of the square to which images are resized; by default the network's own.
        crop: Keep only the centre, as the network's own evaluation does. By default the whole image
            is kept, since a label may belong to something at its edge.
        augment: In fine-tuning, mirror and crop the training images at random.
        val_fraction: The share of the training images that is held out for validation.
        split_seed: Chooses them.
        batch_size: Images in a batch of one process.
        num_workers: Processes that decode images for fine-tuning; 0 does it in the main one.
    """

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        weights: str = "hub",
        fine_tune: bool = False,
        size: int | None = None,
        crop: bool = False,
        augment: bool = True,
        val_fraction: float = 0.2,
        split_seed: int = 0,
        batch_size: int = 32,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size, num_workers)
        if not 0 <= val_fraction < 1:
            raise ValueError(f"val_fraction must be at least 0 and under 1, got {val_fraction}")
        self.backbone, self.crop = Backbone(backbone, str(weights), size), crop
        self.fine_tune, self.augment = fine_tune, augment
        self.val_fraction, self.split_seed = val_fraction, split_seed

    @property
    def trained(self) -> Schema | None:
        """The schema of the model of images that is being validated or tested, if any."""
        return self.trained_schema(Images, EmbeddedImages)

    @cached_property
    def inputs(self) -> Images | EmbeddedImages:
        """A trained model's own, so that testing needs no hub, or else the backbone's."""
        if self.trained:
            return cast(Images | EmbeddedImages, self.trained.inputs)
        return (Images if self.fine_tune else EmbeddedImages).load(self.backbone, self.crop)

    @property
    def augmentation(self) -> Callable[[Path], np.ndarray] | None:
        """What is done to a training image each time that it is drawn."""
        return self.inputs.augment if self.augment and isinstance(self.inputs, Images) else None
