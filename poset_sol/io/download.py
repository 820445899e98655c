"""Downloads and archives that are fetched once, under a lock, and appear whole."""

import gzip
import hashlib
import http.client
import lzma
import os
import shutil
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from filelock import FileLock
from tqdm import tqdm

from poset_sol.io.atomic import atomic_path

MAX_UNPACKED_BYTES = 32 << 30


def download(
    url: str,
    path: str | Path,
    *,
    sha256: str | None = None,
    md5: str | None = None,
    timeout: float = 60,
) -> Path:
    """Fetch ``url`` into ``path``, unless that file exists. Concurrent callers fetch it once.

    Args:
        url: An http or https address.
        path: The file to create.
        sha256: The digest that the content must have.
        md5: The same, for sources that publish only this kind.
        timeout: Seconds of silence after which to give up.
    """
    path = Path(path)
    if path.is_file():
        return path
    if not url.startswith(("http://", "https://")):
        raise ValueError(f"cannot download {url}: expected an http or https address")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.is_file():
            try:
                with atomic_path(path) as temporary:
                    _fetch(url, temporary, path.name, timeout)
                    for kind, wanted in ("SHA-256", sha256), ("MD5", md5):
                        if wanted and (digest := file_digest(temporary, kind)) != wanted.lower():
                            raise OSError(f"its {kind} is {digest}, not {wanted}")
            except (OSError, http.client.HTTPException) as error:
                raise FileNotFoundError(
                    f"could not download {url}: {error}\nFetch it yourself and save it as {path}"
                ) from None
    return path


def _fetch(url: str, path: Path, title: str, timeout: float) -> None:
    # The Gene Ontology's server refuses urllib's own user agent.
    request = urllib.request.Request(url, headers={"User-Agent": "poset_sol"})
    with urllib.request.urlopen(request, timeout=timeout) as response, path.open("wb") as file:
        size = response.length
        with tqdm(desc=title, total=size, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(1 << 20):
                progress.update(file.write(block))
        # read(n) reports a connection that closed early as an ordinary end of file.
        if size is not None and file.tell() != size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")


def file_digest(path: str | Path, kind: str = "SHA-256") -> str:
    """The digest of a file's bytes, in hexadecimal."""
    digest = hashlib.new(kind.replace("-", "").lower(), usedforsecurity=False)
    with open(path, "rb") as file:
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def unpack(
    archive: str | Path,
    folder: str | Path,
    names: Collection[str] | None = None,
    *,
    max_bytes: int = MAX_UNPACKED_BYTES,
) -> list[Path]:
    """Unpack the regular files of a tar archive, compressed or not, and return their paths.

    No file appears unless the whole archive could be read. Links and devices are left out.

    Args:
        archive: The archive.
        folder: Where its files go; a member whose path leads elsewhere is an error.
        names: Take only the files with these base names, and put them directly into ``folder``.
        max_bytes: Refuse to unpack more than this.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(folder / ".unpack.lock"),
        tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as staging,
    ):
        try:
            files = _extract(archive, Path(staging), names, max_bytes)
        except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError):
            raise ValueError(f"{archive}: not a tar archive, or a truncated one") from None
        if absent := set(names or ()) - {file.name for file in files}:
            raise ValueError(f"{archive} does not hold {', '.join(sorted(absent))}")
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, file).replace(folder / file)
    return [folder / file for file in files]


def unpack_once(archives: Sequence[Path], parent: Path) -> Path:
    """A folder under ``parent`` with the files of all these archives. It appears whole.

    It is used again for as long as the archives keep their places, sizes and dates.
    """
    stamps = [(str(a.resolve()), a.stat().st_size, a.stat().st_mtime_ns) for a in archives]
    folder = parent / hashlib.sha256(repr(stamps).encode()).hexdigest()[:24]
    if not folder.is_dir():
        parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                staging = folder.with_suffix(".partial")
                shutil.rmtree(staging, ignore_errors=True)  # Left by a process that was killed.
                for archive in archives:
                    unpack(archive, staging)
                staging.rename(folder)
    return folder


def _extract(
    archive: str | Path, folder: Path, names: Collection[str] | None, max_bytes: int
) -> list[Path]:
    files, size, folder = [], 0, folder.resolve()
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if not member.isfile() or (names is not None and name not in names):
                continue
            # No link is ever made here, so the text of a path tells where it leads.
            target = Path(os.path.normpath(folder / (member.name if names is None else name)))
            if folder not in target.parents:
                raise ValueError(f"{archive}: {member.name!r} would land outside the folder")
            size += member.size
            if size > max_bytes:
                raise ValueError(f"{archive} unpacks to more than {max_bytes:,} bytes")
            target.parent.mkdir(parents=True, exist_ok=True)
            with tar.extractfile(member) as source, target.open("wb") as file:  # type: ignore[union-attr]
                shutil.copyfileobj(source, file)
            files.append(target.relative_to(folder))
        tar.fileobj.read(1 << 20)  # A gzip stream's checksum lies past the archive's padding.
    return list(dict.fromkeys(files))
