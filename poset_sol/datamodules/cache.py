"""Results of slow parsing, kept on disk for as long as their inputs and our code are unchanged."""

import hashlib
import logging
import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from poset_sol.io.atomic import atomic_path

logger = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    """``$POSET_SOL_CACHE``, or else ``poset_sol`` in the user's cache folder."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("POSET_SOL_CACHE") or user / "poset_sol")


def cached(
    build: Callable[[], dict[str, Any]], files: Sequence[Path], options: object
) -> dict[str, Any]:
    """``build()``, which reads ``files`` as ``options`` say and returns plain values and tensors.

    There is one entry for each choice of paths and options. It is used only if the bytes of the
    files, and of the code that parses them, are what they were. One process builds it at a time.
    """
    name = hashlib.sha256(repr(([file.resolve() for file in files], options)).encode())
    entry = cache_folder() / "parsed" / f"{name.hexdigest()[:24]}.pt"
    with ExitStack() as stack:
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(entry.with_suffix(".lock")))
        except OSError as error:
            logger.warning("Not caching (%s); set POSET_SOL_CACHE to a writable folder", error)
            return build()
        key = _digest(files)
        with suppress(OSError, RuntimeError, EOFError, LookupError, pickle.UnpicklingError):
            stored = torch.load(entry, weights_only=True)
            if stored["key"] == key:
                return stored["value"]
        value = build()
        try:
            with atomic_path(entry) as temporary:
                torch.save({"key": key, "value": value}, temporary)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as the latter.
            logger.warning("Could not write %s: %s", entry, error)
        return value


def _digest(files: Sequence[Path]) -> str:
    folders = ("order", "io", "datamodules")
    code = [path for folder in folders for path in sorted((_PACKAGE / folder).glob("*.py"))]
    digest = hashlib.sha256()
    for path in [*files, *code]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
