"""Precomputed per-protein embeddings: npz, npy with a list of ids, and UniProt's HDF5."""

import zipfile
import zlib
from collections import Counter
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poset_sol.io.text import open_text

_DAMAGED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)


def read_embeddings(path: str | PathLike[str]) -> tuple[list[str], NDArray[np.float32]]:
    """Read one vector a protein, as ``(ids, [len(ids), width] array)``. Nothing is unpickled.

    The suffix names the format:

    - ``.npz``: the arrays ``ids`` and ``embeddings``.
    - ``.npy``: the matrix alone. Beside ``NAME.npy`` lie its ids, as ``NAME_ids.npy``, as
      ``NAME_ids.txt`` (one a line) or, for ``NAME_embeddings.npy``, under the same two names.
    - ``.h5`` or ``.hdf5``: one vector under each id, as in UniProt's ``per-protein.h5``.
    """
    path = Path(path)
    readers = {".npz": _read_npz, ".npy": _read_npy, ".h5": _read_hdf5, ".hdf5": _read_hdf5}
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file of embeddings")
    if path.suffix.lower() not in readers:
        raise ValueError(f"{path}: a file of embeddings must end in {', '.join(readers)}")
    ids, vectors = readers[path.suffix.lower()](path)

    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.size:
        raise ValueError(
            f"{path}: expected numbers of shape [proteins, width], "
            f"got {vectors.dtype} of shape {list(vectors.shape)}"
        )
    if len(ids) != len(vectors):
        raise ValueError(f"{path}: {len(ids)} ids for {len(vectors)} embeddings")
    [(commonest, count)] = Counter(ids).most_common(1)
    if count > 1:
        raise ValueError(f"{path}: the id {commonest} occurs {count} times")
    with np.errstate(over="ignore"):
        vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise ValueError(f"{path}: the embedding of {ids[finite.argmin()]} is not finite")
    return ids, vectors


def _read_npz(path: Path) -> tuple[list[str], NDArray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            arrays = [archive[name] for name in ("ids", "embeddings") if name in names]
    except _DAMAGED as error:
        raise _unreadable(path, error) from error
    if len(arrays) < 2:
        raise ValueError(f"{path}: expected the arrays 'ids' and 'embeddings', found {names[:5]}")
    return _as_ids(arrays[0], path), arrays[1]


def _read_npy(path: Path) -> tuple[list[str], NDArray]:
    stems = dict.fromkeys([path.stem, path.stem.removesuffix("_embeddings")])
    names = [f"{stem}_ids{suffix}" for stem in stems for suffix in (".npy", ".txt")]
    found = [path.with_name(name) for name in names if path.with_name(name).is_file()]
    if not found:
        raise FileNotFoundError(f"{path}: its ids must lie beside it, as {' or '.join(names)}")
    if found[0].suffix == ".npy":
        return _as_ids(read_array(found[0]), found[0]), read_array(path)
    with open_text(found[0]) as lines:
        return [line.strip() for line in lines if line.strip()], read_array(path)


def read_array(path: Path) -> NDArray:
    """The array in a ``.npy`` file. Nothing is unpickled."""
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except _DAMAGED as error:
        raise _unreadable(path, error) from error


def _read_hdf5(path: Path) -> tuple[list[str], NDArray]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            ids = list(file)
            vectors = np.empty((0, 0), np.float32)
            for row, (name, entry) in enumerate(file.items()):
                if not isinstance(entry, h5py.Dataset) or entry.ndim != 1:
                    raise ValueError(
                        f"{path}: {name} is not one vector; average per-residue embeddings first"
                    )
                if row == 0:
                    vectors = np.empty((len(ids), len(entry)), entry.dtype)
                if entry.shape != vectors.shape[1:]:
                    raise ValueError(
                        f"{path}: {name} has width {len(entry)}, {ids[0]} has {vectors.shape[1]}"
                    )
                vectors[row] = entry[()]
    except OSError as error:
        raise ValueError(f"{path}: not a whole HDF5 file ({error})") from error
    return ids, vectors


def _as_ids(array: NDArray, path: Path) -> list[str]:
    if array.ndim != 1 or array.dtype.kind not in "USiu":
        raise ValueError(
            f"{path}: expected a list of ids, got {array.dtype} of shape {list(array.shape)}"
        )
    return np.char.strip(array.astype(str)).tolist()


def _unreadable(path: Path, error: Exception) -> ValueError:
    if "allow_pickle" in str(error):
        return ValueError(
            f"{path}: holds pickled objects, which are never loaded; "
            "save the ids as np.array(ids, dtype=str)"
        )
    return ValueError(f"{path}: not a whole NumPy file ({error})")
