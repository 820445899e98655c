"""UTF-8 text files, plain or gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from poset_sol.io.atomic import atomic_path

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_text(path: str | Path) -> Iterator[TextIO]:
    """Open a plain or gzipped file for reading, without its BOM and with any line ending.

    Raises:
        FileNotFoundError: There is no such file.
        ValueError: While reading, if the bytes are not UTF-8 or the gzip stream is damaged.
    """
    if Path(path).is_dir() or not Path(path).exists():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        with open(path, "rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
                yield text
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: truncated or damaged gzip file ({error})") from None


@contextmanager
def create_text(path: str | Path) -> Iterator[TextIO]:
    """Open a file for writing, gzipped if its name ends in ``.gz``. It appears only on success."""
    opener = gzip.open if Path(path).suffix == ".gz" else open
    with (
        atomic_path(path) as temporary,
        opener(temporary, "wt", encoding="utf-8", newline="") as text,
    ):
        yield text
