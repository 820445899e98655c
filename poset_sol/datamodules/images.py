"""Anyone's folder of images, with a table of their labels."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.labelled_tables import LabelledTables
from poset_sol.datamodules.pictured import PicturedDataModule
from poset_sol.datamodules.schema import Schema
from poset_sol.io.download import file_digest
from poset_sol.io.images import is_image_name, walk_images
from poset_sol.io.table import Table, heading, listed

logger = logging.getLogger(__name__)
_HEADINGS = ("(image|img|photo|picture|file)+(name|id|path)?", "id|name|path")  # The best first.


class ImageDataModule(PicturedDataModule):
    """Images in a folder, and their labels in tables that :class:`TableDataModule` could read.

    Args:
        train: A table with a row for each image. A ``split`` column may mark rows as val or test.
        val: The validation table; without one, part of the training rows is held out.
        test: The test table.
        root: The folder of images; by default each table's own.
        id: The column that names the images; by default it is found. A name is a path from ``root``
            or, if that is unambiguous, just a file's name, with or without its ending.
        labels: The column or columns of labels; by default one headed such as "labels".
        hierarchy: An edge list, a list of paths or an OBO file; ``paths`` for the labels' own, as
            by default; or ``none``.
        label_separator: What parts the labels in a cell. By default it is found.
        min_count: Learn only the labels of at least this many training images.
        test_fraction: The share of the training rows that is held out if no test rows are given.
    """

    def __init__(
        self,
        train: str | Path | None = None,
        val: str | Path | None = None,
        test: str | Path | None = None,
        root: str | Path | None = None,
        id: str | None = None,
        labels: str | list[str] | None = None,
        hierarchy: str | Path | None = None,
        label_separator: str | None = None,
        min_count: int | None = None,
        test_fraction: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.files, self.root, self.id = {"train": train, "val": val, "test": test}, root, id
        self.reading = {
            "labels": labels,
            "hierarchy": hierarchy,
            "label_separator": label_separator,
        }
        self.min_count, self.test_fraction = min_count, test_fraction

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        saved = self.inputs.reading if self.trained else {}
        self.id = self.id or saved.get("id")
        reading: Any = {name: given or saved.get(name) for name, given in self.reading.items()}
        data = LabelledTables(
            self.files,
            **reading,
            min_count=self.min_count,
            not_labels=lambda table: [self._column(table)],
            trained=self.trained,
        )
        ids: list[str] = []
        places: dict[Path, str] = {}
        for table in data.tables.values():
            folder = _Folder(Path(self.root or Path(table.path).parent).expanduser())
            for row, name in enumerate(table.text(self._column(table))):
                file = folder.find(name, where := table.where(row))
                if file in places:
                    raise ValueError(
                        f"{where}: the image {name!r} is also at {places[file]}\n"
                        "Give each image one row, with all its labels"
                    )
                places[file] = where
                ids.append(name)
        files = list(places)
        contents = [file_digest(file).encode() for file in files]
        rows = data.divide(contents, self.val_fraction, self.test_fraction, self.split_seed)
        sets = {part: data.labelled_set(own, ids, files, self.inputs) for part, own in rows.items()}
        if not self.trained:
            self.inputs.reading.update(data.reading, id=self.id)
        sets["train"].augment = self.augmentation
        logger.info("%d images to fit, %d to validate and %d to test", *map(len, sets.values()))
        return data.schema(self.inputs, rows["train"], contents), sets

    def _column(self, table: Table) -> str:
        if self.id is not None:
            return table.require([self.id])[0]
        columns = [name for name in table.names if not table.is_list(name)]
        headed = [c for pattern in _HEADINGS for c in columns if re.fullmatch(pattern, heading(c))]
        for name in [*headed, *columns]:
            if any(is_image_name(cell) and "://" not in cell for cell in table.levels(name)[0][:1]):
                return name
        if not headed:
            raise ValueError(
                f"{table.path}: none of the columns {listed(table.names)} names the images; "
                "choose one with --data.id"
            )
        return headed[0]


class _Folder:
    """Finds an image by its path or else, ignoring letter case, by the end of it."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))

    def find(self, name: str, where: str) -> Path:
        name = name.replace("\\", "/")
        if os.path.isfile(self.root / name):
            return Path(os.path.normpath(self.root / name))
        found = self._index.get(_folded(name), [])
        if not found:
            raise FileNotFoundError(f"{where}: no image {name[:80]!r} under {self.root}")
        if len(found) > 1:
            raise ValueError(f"{where}: {name!r} could be {listed(found)}; give its whole path")
        return self.root / found[0]

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in walk_images(self.root)[0]:
            parts = PurePosixPath(_folded(name)).parts
            for start in range(len(parts)):
                index[tail := "/".join(parts[start:])].append(name)
                index[tail.rpartition(".")[0]].append(name)
        return index


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
