"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` if the block succeeds, and vanishes if not.

    Missing folders are created. The temporary name ends as ``path`` does, for writers that choose
    a format by the suffix. A device or a pipe cannot be replaced, so it is yielded as it is.
    """
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not path.is_file():
        yield path
        return
    path = path.resolve()  # Write through a symbolic link, not over it.
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_partial_name(path, secrets.token_hex(6)))
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Delete what killed writers of ``path`` have left. Only for a file that has one writer."""
    for partial in path.parent.glob(_partial_name(path, "?" * 12)):
        partial.unlink()


def _partial_name(path: Path, token: str) -> str:
    return f".partial-{token}-{path.name[-50:]}"
