"""Costly results, such as embeddings and alignments, kept on disk under their sequence."""

import functools
import hashlib
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

logger = logging.getLogger(__name__)
_LOCKS = 32
_BUSY_SECONDS = 600


def recall(
    path: Path, sequences: Sequence[str], compute: Callable[[list[str]], Sequence[bytes]]
) -> list[bytes]:
    """Each sequence's result: from the SQLite file ``path``, or else computed and added to it.

    One call is one transaction, so a job that calls it in steps resumes after its last whole step.
    Processes that ask for the same sequences take turns, and only the first computes.

    Args:
        path: One file for each function that ``compute`` may be.
        sequences: They may repeat.
        compute: Called at most once, with the distinct sequences that the file lacks.
    """
    path = _writable(path)
    keys = {sequence: hashlib.sha256(sequence.encode()).digest() for sequence in sequences}
    turn = hashlib.sha256(b"".join(keys.values())).digest()[0] % _LOCKS
    try:
        with (
            FileLock(path.with_name(f".{turn}.lock")),
            closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database,
        ):
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)"
            )
            results = {
                sequence: value
                for sequence, key in keys.items()
                for (value,) in database.execute("SELECT value FROM results WHERE key = ?", [key])
            }
            if missing := [sequence for sequence in keys if sequence not in results]:
                results.update(zip(missing, compute(missing), strict=True))
                with database:
                    database.executemany(
                        "INSERT OR IGNORE INTO results VALUES (?, ?)",
                        [(keys[sequence], results[sequence]) for sequence in missing],
                    )
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"{path}: {error}\nThis file is only a cache: delete it, or set POSET_SOL_CACHE"
        ) from None
    return [results[sequence] for sequence in sequences]


def _writable(path: Path) -> Path:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    if os.access(path.parent, os.W_OK) and (not path.exists() or os.access(path, os.W_OK)):
        return path
    return Path(_stand_in(path.parent).name, path.name)


@functools.cache
def _stand_in(folder: Path) -> tempfile.TemporaryDirectory:
    logger.warning("Not caching in %s; set POSET_SOL_CACHE to a writable folder", folder)
    return tempfile.TemporaryDirectory(prefix="poset_sol-")
