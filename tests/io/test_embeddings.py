import tracemalloc

import h5py
import numpy as np
import pytest

from poset_sol.io import embeddings
from poset_sol.io.embeddings import read_embeddings, stream_embeddings

IDS = ["007", "NA", "P04271"]
VECTORS = np.arange(12, dtype=np.float16).reshape(3, 4) / 4


def npz(folder, **arrays):
    np.savez(folder / "e.npz", **{"ids": IDS, "embeddings": VECTORS, **arrays})
    return folder / "e.npz"


def npz_of_bytes(folder):
    return npz(folder, ids=np.array(IDS, dtype="S"))


def npz_by_column(folder):
    return npz(folder, embeddings=np.asfortranarray(VECTORS, ">f8"))


def npy(folder):
    np.save(folder / "train_embeddings.npy", VECTORS)
    np.save(folder / "train_ids.npy", IDS)
    return folder / "train_embeddings.npy"


def npy_with_text(folder):
    np.save(folder / "e.npy", VECTORS)
    (folder / "e_ids.txt").write_bytes("\r\n".join([*IDS, "", ""]).encode("utf-8-sig"))
    return folder / "e.npy"


def hdf5(folder, vectors=VECTORS):
    with h5py.File(folder / "per-protein.H5", "w") as file:
        for name, vector in zip(IDS, vectors, strict=True):
            file[name] = vector
    return folder / "per-protein.H5"


@pytest.mark.parametrize("write", [npz, npz_of_bytes, npz_by_column, npy, npy_with_text, hdf5])
def test_every_format_gives_the_same_table(tmp_path, monkeypatch, write):
    monkeypatch.setattr(embeddings, "_BLOCK", 2)
    ids, vectors = read_embeddings(write(tmp_path))
    assert ids == IDS
    assert vectors.dtype == np.float32
    np.testing.assert_array_equal(vectors, VECTORS)


@pytest.mark.parametrize("name", ["e.npz", "e.npy", "e.h5"])
def test_a_stream_holds_a_small_part_of_the_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(embeddings, "_BLOCK", 4)
    ids, vectors = [f"P{row:03d}" for row in range(200)], np.ones((200, 5000), np.float32)
    np.savez_compressed(tmp_path / "e.npz", ids=ids, embeddings=vectors)
    np.save(tmp_path / "e.npy", vectors)
    np.save(tmp_path / "e_ids.npy", ids)
    with h5py.File(tmp_path / "e.h5", "w") as file:
        file.update(zip(ids, vectors, strict=True))
    tracemalloc.start()
    total = sum(vector.sum() for _, vector in stream_embeddings(tmp_path / name))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == vectors.size
    assert peak < vectors.nbytes / 4


@pytest.mark.parametrize("write", [npz, npy, hdf5])
@pytest.mark.parametrize("kept", [0, 0.5, 0.95])
def test_a_truncated_file_is_named(tmp_path, write, kept):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{path.name}: not a whole"):
        read_embeddings(path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": np.array(IDS, dtype=object)}, "pickled objects"),
        ({"ids": IDS[:2]}, "2 ids for 3 embeddings"),
        ({"ids": ["a", "b", "a"]}, "id a occurs 2 times"),
        ({"ids": [IDS]}, "expected a list of ids"),
        ({"embeddings": np.zeros((3, 2, 2))}, r"shape \[3, 2, 2\]"),
        ({"embeddings": [[0.0], [np.nan], [0.0]]}, "NA is not finite"),
        ({"embeddings": [[0.0], [0.0], [1e300]]}, "P04271 is not finite"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=message):
        read_embeddings(npz(tmp_path, **arrays))


def test_missing_parts_are_named(tmp_path):
    np.savez(tmp_path / "e.npz", x=VECTORS)
    with pytest.raises(ValueError, match=r"found \['x'\]"):
        read_embeddings(tmp_path / "e.npz")
    np.save(tmp_path / "e.npy", VECTORS)
    with pytest.raises(FileNotFoundError, match=r"e_ids\.npy or e_ids\.txt"):
        read_embeddings(tmp_path / "e.npy")


def test_hdf5_must_hold_one_vector_a_protein(tmp_path):
    with pytest.raises(ValueError, match="per-residue"):
        read_embeddings(hdf5(tmp_path, np.zeros((3, 5, 4))))
    with pytest.raises(ValueError, match="NA has width 1, 007 has 2"):
        read_embeddings(hdf5(tmp_path, [np.zeros(2), np.zeros(1), np.zeros(2)]))
