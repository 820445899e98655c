"""The Pascal VOC classification task, on all its classes or on some."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse

from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.pictured import PicturedDataModule
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.splitting import divide, group_samples
from poset_sol.datamodules.voc_layout import find_voc, has_test_split
from poset_sol.io.download import file_digest
from poset_sol.io.voc import ABSENT, DIFFICULT, PRESENT, ImageSet, image_path, read_image_set
from poset_sol.order import Poset

logger = logging.getLogger(__name__)


class VOCDataModule(PicturedDataModule):
    """Pascal VOC 2007 or 2012: which classes each image shows.

    A class whose objects in an image are all marked difficult is neither true nor false there: as
    in the devkit, that cell counts in no score, and here in no loss either.

    Args:
        root: ``VOCdevkit``, the folder above it, one year's folder, or the archives' folder.
        year: By default 2007, unless only 2012 is there.
        download: Fetch the official archives that ``root`` lacks.
        score_on: The official split that ``test`` scores. With ``test``, fitting uses ``trainval``,
            and with ``val``, ``train``. By default it is ``test`` where that has images and labels.
        classes: Keep only these classes, and the images that show one of them.
        num_classes: The same for this many classes, drawn at random: the thesis's protocol.
        subset: The number of that draw.
    """

    def __init__(
        self,
        root: str | Path = "data/voc",
        year: Literal[2007, 2012] | None = None,
        download: bool = False,
        score_on: Literal["val", "test"] | None = None,
        classes: list[str] | None = None,
        num_classes: int | None = None,
        subset: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if classes is not None and num_classes is not None:
            raise ValueError("give --data.classes or --data.num_classes, not both")
        self.root, self.year, self.download = Path(root).expanduser(), year, download
        self.score_on, self.classes = score_on, classes
        self.num_classes, self.subset = num_classes, subset

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        folder = find_voc(self.root, self.year, self.download)
        testing = self.score_on != "val" and has_test_split(folder)
        if self.score_on == "test" and not testing:
            raise ValueError(f"{folder} has no test images with labels; use --data.score_on val")
        names = ("trainval", "test") if testing else ("train", "val")
        if not self.trained:
            self.inputs.reading["split"] = f"{folder.name} {names[0]}"
        elif not testing and self.inputs.reading.get("split") == f"{folder.name} trainval":
            raise ValueError(
                f"the model was fitted on {folder.name}'s trainval, so it has seen val's images\n"
                "Score it on the test split, or fit one with --data.score_on val"
            )
        fitted, scored = (read_image_set(folder, name) for name in names)
        if both := sorted(set(fitted.ids) & set(scored.ids)):
            raise ValueError(f"{folder}: the image {both[0]} is in both {' and '.join(names)}")
        classes = self._chosen(sorted(fitted.flags.keys() | scored.flags.keys()))
        # Copies of a file stay together, and every subset of classes holds out the same images.
        groups = group_samples([file_digest(file).encode() for file in _files(folder, fitted.ids)])
        held = divide(groups, [1 - self.val_fraction, self.val_fraction], self.split_seed) == 1
        sets = {
            "train": self._part(folder, fitted, classes, ~held),
            "val": self._part(folder, fitted, classes, held),
            "test": self._part(folder, scored, classes, np.ones(len(scored.ids), bool)),
        }
        train = sets["train"]
        train.augment = self.augmentation
        logger.info(
            "%s, %d classes: %d images of %s to fit, %d of it to validate, and %d of %s to test",
            *(folder.name, len(classes), len(train), names[0]),
            *(len(sets["val"]), len(sets["test"]), names[1]),
        )
        known = len(train) - (0 if train.ignored is None else train.ignored.sum(axis=0))
        schema = Schema(
            Poset.from_edges([], classes),
            self.inputs,
            torch.from_numpy(train.target.sum(axis=0) / np.maximum(known, 1)).float(),
            release=folder.name,
            training_digest=hashlib.sha256("\n".join(train.ids).encode()).hexdigest(),
            measures="voc",
        )
        return schema, sets

    def _chosen(self, classes: list[str]) -> list[str]:
        if self.classes is not None:
            wanted = {name.strip().lower() for name in self.classes}
            if not wanted or wanted - set(classes):
                raise ValueError(f"--data.classes {self.classes}: choose from {', '.join(classes)}")
            return sorted(wanted)
        count = len(classes) if self.num_classes is None else self.num_classes
        if not 1 <= count <= len(classes):
            raise ValueError(f"{self.root} has {len(classes)} classes, so {count} cannot be drawn")
        # By a hash, so that no library's release changes a subset.
        drawn = sorted(
            classes, key=lambda c: hashlib.sha256(f"{self.subset} {c}".encode()).digest()
        )
        return sorted(drawn[:count])

    def _part(
        self, folder: Path, images: ImageSet, classes: list[str], kept: np.ndarray
    ) -> LabelledSet:
        nowhere = np.full(len(images.ids), ABSENT)
        flags = np.stack([images.flags.get(name, nowhere) for name in classes], axis=1)
        if self.classes is not None or self.num_classes is not None:
            kept = kept & (flags == PRESENT).any(axis=1)
        ids = [images.ids[row] for row in np.flatnonzero(kept)]
        target, ignored = (sparse.csr_array(flags[kept] == flag) for flag in (PRESENT, DIFFICULT))
        return LabelledSet(ids, _files(folder, ids), self.inputs, target, ignored=ignored)


def _files(folder: Path, ids: Sequence[str]) -> list[Path]:
    files = [image_path(folder, name) for name in ids]
    if absent := [file for file in files if not file.is_file()]:
        raise FileNotFoundError(f"{absent[0]}: no such image ({len(absent):,} are lacking in all)")
    return files
