"""Image files as upright RGB pixels, and the folders and lists that name them."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from poset_sol.io.rows import Row, split_rows
from poset_sol.io.text import open_text

logger = logging.getLogger(__name__)

MAX_PIXELS = 1 << 27
# Named, because Pillow would hand some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
_NAME = re.compile(r".+\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|p[pg]m|avif)", re.IGNORECASE)


def read_images(
    paths: Sequence[str | Path],
    size: int,
    interpolation: str = "bicubic",
    crop: float | None = None,
    threads: int = 1,
) -> np.ndarray:
    """``[len(paths), size, size, 3]`` bytes, of each image as a viewer shows it on white.

    Args:
        paths: Image files, of at most :data:`MAX_PIXELS` each. An animation gives its first frame.
        size: The side of the square to which each is resized.
        interpolation: One of Pillow's resampling filters, such as ``bilinear``.
        crop: Keep only the central square whose side is this share of the shorter one.
        threads: How many to decode at once.
    """
    read = partial(_read, size=size, method=Image.Resampling[interpolation.upper()], crop=crop)
    pixels = np.empty((len(paths), size, size, 3), np.uint8)
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        warnings.filterwarnings("ignore", module="PIL")  # About sizes and about odd metadata.
        for row, image in zip(pixels, pool.map(read, paths), strict=True):
            row[:] = np.asarray(image)
    return pixels


def _read(path: str | Path, size: int, method: Image.Resampling, crop: float | None) -> Image.Image:
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such image")
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * size, 2 * size))  # A large JPEG decodes at a fraction of that.
            ImageOps.exif_transpose(image, in_place=True)
            colours = _rgb(image)
            if crop is None:
                return colours.resize((size, size), method, reducing_gap=3)
            return ImageOps.fit(colours, (size, size), method, bleed=max(1 - crop, 0) / 2)
    except Image.DecompressionBombError:
        raise ValueError(f"{path}: more than {MAX_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise ValueError(f"{path}: not an image in one of {', '.join(_FORMATS)}") from None
    except PermissionError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise ValueError(f"{path}: a truncated or unusable image ({error})") from None


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255.
        white, values = 1 if image.mode == "F" else 65535, np.asarray(image)
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values do not lie between 0 and {white}")
        image = Image.fromarray((values * np.float32(255 / white)).round().astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def is_image_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def walk_images(folder: Path) -> tuple[list[str], list[str]]:
    """The images under ``folder`` and its other files: relative names, sorted, none hidden."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder}: no such folder")
    images: list[str] = []
    others: list[str] = []
    seen = set()
    for place, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        seen.add(os.path.realpath(place))  # A link may lead back up.
        folders[:] = [
            name
            for name in sorted(folders)
            if name[0] != "." and os.path.realpath(os.path.join(place, name)) not in seen
        ]
        prefix = "".join(f"{part}/" for part in Path(place).relative_to(folder).parts)
        for name in files:
            if name[0] != ".":
                (images if is_image_name(name) else others).append(prefix + name)
    return sorted(images), sorted(others)


def _raise(error: OSError) -> None:
    raise error


def list_images(path: str | Path) -> Iterator[tuple[str, Path]]:
    """The id and file of each image in a folder or a list, or of a single image.

    A list has one file name a line, relative to the list's own folder. It may also be a CSV or TSV
    table with a column of them. An id is the name as listed, or else relative to the folder.
    """
    path = Path(path)
    if path.is_dir():
        names, others = walk_images(path)
        if not names:
            raise ValueError(f"{path} holds no image in one of {', '.join(_FORMATS)}")
        if others:
            logger.warning("%s: left out %d other files, such as %s", path, len(others), others[0])
        yield from ((name, path / name) for name in names)
    elif is_image_name(path.name):
        yield path.name, path
    else:
        yield from _listed(path)


def _listed(path: Path) -> Iterator[tuple[str, Path]]:
    lines: dict[str, int] = {}
    table = {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}
    for number, cells in split_rows(path, 1) if table else _lines(path):
        name = next(filter(is_image_name, cells), None)
        where = f"{path}, line {number}"
        if name is None:
            if lines or any(os.path.isfile(path.parent / cell) for cell in cells):
                raise ValueError(f"{where}: {cells[0]!r} is not named as an image, such as a.jpg")
            continue  # A title or a header.
        if lines.setdefault(name, number) != number:
            raise ValueError(f"{where}: {name} is on line {lines[name]} too")
        file = path.parent / name.replace("\\", "/")
        if not file.is_file():
            raise FileNotFoundError(f"{where}: there is no image {file}")
        yield name, file
    if not lines:
        raise ValueError(f"{path} names no image file; give a folder, an image or a list of them")


def _lines(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if name := line.strip().strip('"'):
                yield number, [name]
