"""Precomputed per-protein embeddings: npz, npy with a list of ids, and UniProt's HDF5."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from poset_sol.io.text import open_text

SUFFIXES = (".npz", ".npy", ".h5", ".hdf5")
_BLOCK = 1024  # Proteins read at once.
_Blocks = Iterator[tuple[list[str], NDArray]]


def stream_embeddings(path: str | PathLike[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Stream each protein's ``(id, vector)``. Only the ids are held, and nothing is unpickled.

    The suffix names the format:

    - ``.npz``: the arrays ``ids`` and ``embeddings``.
    - ``.npy``: the matrix alone. Beside ``NAME.npy`` lie its ids, as ``NAME_ids.npy``, as
      ``NAME_ids.txt`` (one a line) or, for ``NAME_embeddings.npy``, under the same two names.
    - ``.h5`` or ``.hdf5``: one vector under each id, as in UniProt's ``per-protein.h5``.
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file of embeddings")
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path}: a file of embeddings must end in {', '.join(SUFFIXES)}")
    read = {".npz": _read_npz, ".npy": _read_npy}.get(path.suffix.lower(), _read_hdf5)
    for ids, block in read(path):
        with np.errstate(over="ignore"):
            vectors = block.astype(np.float32, order="C")
        finite = np.isfinite(vectors).all(axis=1)
        if not finite.all():
            raise ValueError(f"{path}: the embedding of {ids[finite.argmin()]} is not finite")
        yield from zip(ids, vectors, strict=True)


def read_embeddings(path: str | PathLike[str]) -> tuple[list[str], NDArray[np.float32]]:
    """All of :func:`stream_embeddings` at once, as ``(ids, [len(ids), width] array)``."""
    ids, vectors = zip(*stream_embeddings(path), strict=True)
    return list(ids), np.stack(vectors)


def read_array(path: Path) -> NDArray:
    """The array in a ``.npy`` file. Nothing is unpickled."""
    with _numpy_errors(path), path.open("rb") as file:
        return npy.read_array(file, allow_pickle=False)


def _read_npz(path: Path) -> _Blocks:
    with _numpy_errors(path):
        archive = zipfile.ZipFile(path)
    with archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        if not {"ids.npy", "embeddings.npy"} <= set(archive.namelist()):
            raise ValueError(
                f"{path}: expected the arrays 'ids' and 'embeddings', found {names[:5]}"
            )
        with _numpy_errors(path), archive.open("ids.npy") as file:
            ids = npy.read_array(file, allow_pickle=False)
        with _numpy_errors(path):
            file = archive.open("embeddings.npy")
        with file:
            yield from _read_matrix(file, _as_ids(ids, path), path)


def _read_npy(path: Path) -> _Blocks:
    stems = dict.fromkeys([path.stem, path.stem.removesuffix("_embeddings")])
    names = [f"{stem}_ids{suffix}" for stem in stems for suffix in (".npy", ".txt")]
    found = [path.with_name(name) for name in names if path.with_name(name).is_file()]
    if not found:
        raise FileNotFoundError(f"{path}: its ids must lie beside it, as {' or '.join(names)}")
    if found[0].suffix == ".npy":
        ids = _as_ids(read_array(found[0]), found[0])
    else:
        with open_text(found[0]) as lines:
            ids = [line.strip() for line in lines if line.strip()]
    with path.open("rb") as file:
        yield from _read_matrix(file, ids, path)


def _read_matrix(file: IO[bytes], ids: list[str], path: Path) -> _Blocks:
    """Blocks of rows from an open file in the npy format."""
    with _numpy_errors(path):
        first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
    _check_matrix(shape, dtype, path)
    if len(ids) != shape[0]:
        raise ValueError(f"{path}: {len(ids)} ids for {shape[0]} embeddings")
    [(commonest, count)] = Counter(ids).most_common(1)
    if count > 1:
        raise ValueError(f"{path}: the id {commonest} occurs {count} times")
    step = len(ids) if by_column else _BLOCK  # Stored by column, no row ends before the file does.
    for start in range(0, len(ids), step):
        names = ids[start : start + step]
        with _numpy_errors(path):
            values = np.frombuffer(file.read(len(names) * shape[1] * dtype.itemsize), dtype)
            block = values.reshape((len(names), shape[1]), order="F" if by_column else "C")
        yield names, block


def _read_hdf5(path: Path) -> _Blocks:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if not len(file):
                raise ValueError(f"{path}: holds no embeddings")
            names, first = iter(file), None
            while ids := list(islice(names, _BLOCK)):
                rows = []
                for name in ids:
                    entry = file[name]
                    if not isinstance(entry, h5py.Dataset) or entry.ndim != 1:
                        raise ValueError(
                            f"{path}: {name} is not one vector; "
                            "average per-residue embeddings first"
                        )
                    first = first or (name, len(entry))
                    if len(entry) != first[1]:
                        raise ValueError(
                            f"{path}: {name} has width {len(entry)}, {first[0]} has {first[1]}"
                        )
                    rows.append(entry[()])
                block = np.stack(rows)
                _check_matrix(block.shape, block.dtype, path)
                yield ids, block
    except OSError as error:
        raise ValueError(f"{path}: not a whole HDF5 file ({error})") from error


def _check_matrix(shape: tuple[int, ...], dtype: np.dtype, path: Path) -> None:
    if len(shape) != 2 or dtype.kind not in "fiu" or min(shape) < 1:
        raise ValueError(
            f"{path}: expected numbers of shape [proteins, width], "
            f"got {dtype} of shape {list(shape)}"
        )


def _as_ids(array: NDArray, path: Path) -> list[str]:
    if array.ndim != 1 or array.dtype.kind not in "USiu":
        raise ValueError(
            f"{path}: expected a list of ids, got {array.dtype} of shape {list(array.shape)}"
        )
    return np.char.strip(array.astype(str)).tolist()


@contextmanager
def _numpy_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{path}: holds pickled objects, which are never loaded; "
                "save the ids as np.array(ids, dtype=str)"
            ) from error
        raise ValueError(f"{path}: not a whole NumPy file ({error})") from error
