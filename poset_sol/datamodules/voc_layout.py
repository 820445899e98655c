"""Where Pascal VOC keeps its files: unpacked, in archives, or on the web."""

from pathlib import Path

from filelock import FileLock

from poset_sol.datamodules.cache import cache_folder
from poset_sol.io.download import download, unpack, unpack_once
from poset_sol.io.voc import image_path, list_path, read_ids

URL = "https://thor.robots.ox.ac.uk/pascal/VOC"
# For each year, the split that each archive holds, with its name and MD5 sum.
ARCHIVES = {
    2007: {
        "trainval": ("VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
        "test": ("VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    },
    2012: {"trainval": ("VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd")},
}
_ARCHIVE_ENDINGS = (".tar", ".tar.gz", ".tgz")


def find_voc(root: Path, year: int | None = None, fetch: bool = False) -> Path:
    """The folder of one year, such as ``VOCdevkit/VOC2007``.

    Args:
        root: That folder, one of the two above it, an archive, or a folder of archives. These are
            unpacked into the cache, since ``root`` may be read-only.
        year: By default the earliest that is there.
        fetch: Download the official archives that are lacking into ``root``, and unpack them there.
    """
    if year is not None and year not in ARCHIVES:
        raise ValueError(f"the year must be 2007 or 2012, got {year}")
    years = [year] if year else list(ARCHIVES)
    found = _unpacked(root, years)
    if fetch and not root.is_file():
        return _download(found or root / "VOCdevkit" / f"VOC{years[0]}")
    for each in [] if found else years:
        archives = [root] if root.is_file() else _archives(root, each)
        if archives and (found := _unpacked(unpack_once(archives, cache_folder() / "voc"), [each])):
            break
    if found:
        return found
    wanted = " or ".join(f"VOCdevkit/VOC{each}" for each in years)
    raise FileNotFoundError(
        f"{root} {f'holds no {wanted}' if root.exists() else 'does not exist'}\n"
        "Set --data.root, or fetch the official archives with --data.download true"
    )


def _unpacked(root: Path, years: list[int]) -> Path | None:
    root = root.resolve()
    names = [f"VOC{year}" for year in years]
    places = [root / parent / name for name in names for parent in ("VOCdevkit", ".")]
    if root.name in names or root.name not in {f"VOC{year}" for year in ARCHIVES}:
        places.append(root)
    return next((place for place in places if (place / "ImageSets" / "Main").is_dir()), None)


def _archives(root: Path, year: int) -> list[Path]:
    files = sorted(root.glob(f"[Vv][Oo][Cc]*{year}*"))
    return [file for file in files if file.name.lower().endswith(_ARCHIVE_ENDINGS)]


def _download(folder: Path) -> Path:
    year = next((year for year in ARCHIVES if folder.name == f"VOC{year}"), None)
    if year is None or folder.parent.name != "VOCdevkit":  # Not an official copy to add to.
        return folder
    root = folder.parents[1]
    for split, (name, md5) in ARCHIVES[year].items():
        if not _is_whole(folder, split):
            archive = download(f"{URL}/voc{year}/{name}", root / name, md5=md5)
            with FileLock(root / f".{name}.lock"):
                if not _is_whole(folder, split):
                    unpack(archive, root)
    return folder


def _is_whole(folder: Path, split: str) -> bool:
    """The archives hold their images after their lists, so a cut unpacking lacks an image."""
    return list_path(folder, split).is_file() and all(
        image_path(folder, name).is_file() for name in read_ids(folder, split)
    )


def has_test_split(folder: Path) -> bool:
    """Whether there are test images with labels. Those of 2012 were published without."""
    return (
        folder.name != "VOC2012"
        and list_path(folder, "test").is_file()
        and any(image_path(folder, name).is_file() for name in read_ids(folder, "test"))
    )
