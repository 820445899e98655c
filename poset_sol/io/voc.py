"""The Pascal VOC layout: lists of images, lists of each class, and XML annotations."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from poset_sol.io.rows import is_title, split_rows

PRESENT, DIFFICULT, ABSENT = 1, 0, -1
_FLAGS = {"1": PRESENT, "+1": PRESENT, "0": DIFFICULT, "-1": ABSENT}
_DIFFICULT = {"": False, "0": False, "false": False, "1": True, "true": True}


class ImageSet(NamedTuple):
    """One of the official splits.

    Attributes:
        ids: Its images.
        flags: For each class and image, :data:`PRESENT`, :data:`ABSENT` or, where all the image's
            objects of that class are marked difficult, :data:`DIFFICULT`.
    """

    ids: list[str]
    flags: dict[str, np.ndarray]


def image_path(folder: Path, name: str) -> Path:
    return folder / "JPEGImages" / f"{name}.jpg"


def list_path(folder: Path, name: str) -> Path:
    return folder / "ImageSets" / "Main" / f"{name}.txt"


def read_ids(folder: Path, split: str) -> list[str]:
    """The images of a split of a folder such as ``VOC2007``."""
    return list(_rows(list_path(folder, split), 1))


def read_image_set(folder: Path, split: str) -> ImageSet:
    """A split's labels: from the class lists, as the devkit scores them, or else from the XML."""
    ids, main = read_ids(folder, split), list_path(folder, split).parent
    if not any(main.glob(f"[!.]*_{split}.txt")):
        return ImageSet(ids, _annotated(folder, ids))
    # The other splits' classes count too, so that one lost list is an error and not one class less.
    classes = {
        path.name.removesuffix(ending)
        for ending in (f"_{name}.txt" for name in (split, "train", "val", "trainval"))
        for path in main.glob(f"[!.]*{ending}")
    }
    lists = {name: list_path(folder, f"{name}_{split}") for name in sorted(classes)}
    return ImageSet(ids, {name: _listed(path, ids) for name, path in lists.items()})


def _rows(path: Path, width: int) -> dict[str, tuple[int, list[str]]]:
    rows: dict[str, tuple[int, list[str]]] = {}
    for number, cells in split_rows(path, width):
        name, *rest = filter(None, cells)
        if not rows and (is_title(cells) or (rest and rest[-1] not in _FLAGS)):
            continue  # A title. Were it a class list's first row, that image would be missed later.
        if name in rows:
            raise ValueError(f"{path}, line {number}: {name} is on line {rows[name][0]} too")
        rows[name] = number, rest
    if not rows:
        raise ValueError(f"{path}: no images")
    return rows


def _listed(path: Path, ids: list[str]) -> np.ndarray:
    flags = {}
    for name, (number, rest) in _rows(path, 2).items():
        if len(rest) != 1 or rest[0] not in _FLAGS:
            raise ValueError(f"{path}, line {number}: expected an image's id, then 1, 0 or -1")
        flags[name] = _FLAGS[rest[0]]
    try:
        return np.array([flags[name] for name in ids], np.int8)
    except KeyError as error:
        raise ValueError(f"{path} lacks the image {error.args[0]}; is it truncated?") from None


def _annotated(folder: Path, ids: list[str]) -> dict[str, np.ndarray]:
    flags: dict[str, np.ndarray] = {}
    for row, image in enumerate(ids):
        for name, flag in read_annotation(folder / "Annotations" / f"{image}.xml").items():
            if name not in flags:
                flags[name] = np.full(len(ids), ABSENT, np.int8)
            flags[name][row] = flag
    return flags


def read_annotation(path: Path) -> dict[str, int]:
    """The flag of each class that has an object in an XML annotation. Body parts are no objects."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such annotation, and the split has no class lists")
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path}: truncated, or not XML ({error})") from None
    if root.tag != "annotation":
        raise ValueError(f"{path}: expected <annotation>, got <{root.tag}>")
    flags: dict[str, int] = {}
    for place, thing in enumerate(root.findall("object"), 1):
        name, difficult = (thing.findtext(tag, "").strip().lower() for tag in ("name", "difficult"))
        if not name or difficult not in _DIFFICULT:
            raise ValueError(f"{path}, object {place}: expected a name, and difficult as 0 or 1")
        flags[name] = max(flags.get(name, ABSENT), DIFFICULT if _DIFFICULT[difficult] else PRESENT)
    return flags
