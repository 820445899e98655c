"""Downloads and archives that are fetched once, under a lock, and appear whole."""

import gzip
import hashlib
import http.client
import lzma
import shutil
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from filelock import FileLock
from tqdm import tqdm

from poset_sol.io.atomic import atomic_path

MAX_UNPACKED_BYTES = 32 << 30


def download(url: str, path: str | Path, *, sha256: str | None = None, timeout: float = 60) -> Path:
    """Fetch ``url`` into ``path``, unless that file exists. Concurrent callers fetch it once.

    Args:
        url: An http or https address.
        path: The file to create.
        sha256: The digest that the content must have.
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
                    digest = _fetch(url, temporary, path.name, timeout)
                    if sha256 and digest != sha256.lower():
                        raise OSError(f"its SHA-256 is {digest}, not {sha256}")
            except (OSError, http.client.HTTPException) as error:
                raise FileNotFoundError(
                    f"could not download {url}: {error}\nFetch it yourself and save it as {path}"
                ) from None
    return path


def _fetch(url: str, path: Path, title: str, timeout: float) -> str:
    # The Gene Ontology's server refuses urllib's own user agent.
    request = urllib.request.Request(url, headers={"User-Agent": "poset_sol"})
    digest = hashlib.sha256()
    with urllib.request.urlopen(request, timeout=timeout) as response, path.open("wb") as file:
        size = response.length
        with tqdm(desc=title, total=size, unit="B", unit_scale=True, disable=None) as progress:
            while block := response.read(1 << 20):
                digest.update(block)
                progress.update(file.write(block))
        # read(n) reports a connection that closed early as an ordinary end of file.
        if size is not None and file.tell() != size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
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


def _extract(
    archive: str | Path, folder: Path, names: Collection[str] | None, max_bytes: int
) -> list[Path]:
    files, size = [], 0
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if not member.isfile() or (names is not None and name not in names):
                continue
            target = (folder / (member.name if names is None else name)).resolve()
            if folder.resolve() not in target.parents:
                raise ValueError(f"{archive}: {member.name!r} would land outside the folder")
            size += member.size
            if size > max_bytes:
                raise ValueError(f"{archive} unpacks to more than {max_bytes:,} bytes")
            target.parent.mkdir(parents=True, exist_ok=True)
            with tar.extractfile(member) as source, target.open("wb") as file:  # type: ignore[union-attr]
                shutil.copyfileobj(source, file)
            files.append(target.relative_to(folder.resolve()))
        tar.fileobj.read(1 << 20)  # A gzip stream's checksum lies past the archive's padding.
    return list(dict.fromkeys(files))
