"""Costly results, such as embeddings and alignments, kept on disk under a text each."""

import functools
import hashlib
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

logger = logging.getLogger(__name__)
_LOCKS = 32
_BUSY_SECONDS = 600
_STEP = 64  # Vectors between two writes.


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


def recall_vectors(
    path: Path,
    keys: Sequence[str],
    embed: Callable[[list[str]], np.ndarray],
    unit: str,
    work: Callable[[str], int] = lambda key: 1,
) -> dict[str, np.ndarray]:
    """Each key's float32 vector, by :func:`recall` in steps, with a progress bar if that is slow.

    Args:
        path: One file for each function that ``embed`` may be.
        keys: Texts that determine the vectors, such as sequences or the digests of files.
        embed: Gives a row for each of some keys. Keys of like ``work`` come together.
        unit: What ``work`` counts.
        work: The cost of a key.
    """

    def compute(missing: list[str]) -> list[bytes]:
        return [row.tobytes() for row in embed(missing).astype("<f4")]

    queue = sorted(dict.fromkeys(keys), key=work, reverse=True)
    rows: dict[str, bytes] = {}
    bar = functools.partial(tqdm, desc="Embedding", unit=f" {unit}", unit_scale=True, leave=False)
    with bar(total=sum(map(work, queue)), delay=2, disable=None) as progress:
        for start in range(0, len(queue), _STEP):
            step = queue[start : start + _STEP]
            rows.update(zip(step, recall(path, step, compute), strict=True))
            progress.update(sum(map(work, step)))
    return {key: np.frombuffer(row, "<f4") for key, row in rows.items()}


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
