import gzip
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from poset_sol.datamodules import SampledMNISTDataModule, SphereMNISTDataModule, mnist
from poset_sol.datamodules.digits import SampledPixels, SpherePoints, random_views
from poset_sol.io.idx import read_idx
from tests.datamodules.digits import bars, idx, write_mnist

PIXELS, SPHERE = SampledPixels(400, 8, 0), SpherePoints(500, 8, 0)
ONE = idx(np.ones((2, 3)))


@pytest.fixture
def root(tmp_path):
    return write_mnist(tmp_path / "mnist")


def test_the_splits_hold_each_image_once_at_the_graphs_pixels(root):
    data, (images, labels) = SampledMNISTDataModule(root), bars(200, 200)
    train, val = data.sets["train"], data.sets["val"]
    assert sorted(map(int, [*train.ids, *val.ids])) == list(range(200))
    assert (len(val), len(data.sets["test"])) == (20, 30)
    batch, row = val[[3]], int(val.ids[3])
    expected = [images[row, y, x] / 255 for x, y in data.inputs.domain.positions.astype(int)]
    np.testing.assert_allclose(batch.inputs[0, :, 0], expected, 1e-6)
    assert batch.target[0].nonzero().item() == labels[row]


def test_unpacked_files_in_torchvisions_folder_give_the_same(root, tmp_path):
    (raw := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for file in root.glob("*.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    ours, theirs = (SampledMNISTDataModule(f).sets["test"].samples for f in (root, raw.parents[1]))
    np.testing.assert_array_equal(ours, theirs)


def test_missing_files_are_fetched_only_on_request(root, tmp_path, monkeypatch):
    def fetch(url, path, sha256):
        assert sha256 == mnist.SHA256[path.stem]
        return shutil.copy(root / url.removeprefix(mnist.URL), path)

    monkeypatch.setattr(mnist, "fetch", fetch)
    with pytest.raises(FileNotFoundError, match="download true"):
        SampledMNISTDataModule(tmp_path).load()
    assert len(SampledMNISTDataModule(tmp_path, download=True).sets["test"]) == 30


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", ONE[:-1], "truncated"),
        ("a", ONE + b"\0", "past its end"),
        ("a", b"label,pixel", "not an IDX file"),
        ("a", ONE[:4] + b"\xff" * 8, "declares"),
        ("a.gz", gzip.compress(ONE)[:-9], "damaged gzip"),
    ],
    ids=range(5),
)
def test_damaged_files_are_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(tmp_path / name)


def test_images_give_one_signal_in_every_form(tmp_path):
    images = bars(3)[0]
    expected = PIXELS.project(images)
    for form in images.astype(int), images / 255, images.reshape(3, -1), images[:, None], expected:
        np.save(tmp_path / "a.npy", form)
        samples = [sample for _, sample in PIXELS.read(tmp_path / "a.npy")]
        np.testing.assert_array_equal(PIXELS.prepare(samples), expected)
    with pytest.raises(ValueError, match="floats from 0 to 1"):
        PIXELS.prepare(images - 0.5)


def test_jitter_interpolates_the_kept_pixels_and_only_in_training(root):
    data = SampledMNISTDataModule(root, jitter=1)
    batch = data.sets["train"][[0, 1]]
    torch.testing.assert_close(PIXELS.jitter(batch.inputs, 0), batch.inputs, atol=1e-3, rtol=0)
    for training in True, False:
        data.trainer = SimpleNamespace(training=training)
        assert data.on_after_batch_transfer(batch, 0).inputs.equal(batch.inputs) != training


@pytest.mark.parametrize(
    ("rotations", "low", "high"), [("mild", 0.6, 0.95), ("uniform", -0.1, 0.1)]
)
def test_views_are_rotations_around_none_or_all_over(rotations, low, high):
    views = random_views(2000, rotations, np.random.RandomState(0))
    np.testing.assert_allclose(views @ views.mT, np.tile(np.eye(3), (2000, 1, 1)), atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(views), 1)
    assert low < views.mean(0).diagonal().min() <= views.mean(0).diagonal().max() < high


def test_a_ramp_is_projected_along_the_view_onto_the_near_half():
    view = random_views(1, "uniform", np.random.RandomState(0))
    signal = SPHERE.project(np.tile(np.arange(28) * 9, (1, 28, 1)), view)[0]
    x, y, z = (SPHERE.positions() @ view[0]).T
    inner = (z > 0) & (np.maximum(abs(x), abs(y)) < 0.85)
    np.testing.assert_allclose(signal[inner], 9 * (14 * x[inner] + 13.5), atol=1)
    assert not signal[z < 0].any()


def test_the_sphere_drops_the_nines_and_is_projected_once(root, monkeypatch):
    first = SphereMNISTDataModule(root, points=100)
    assert list(first.schema.poset) == list("012345678")
    assert len(first.sets["test"]) == 27
    other = SphereMNISTDataModule(root, points=100, rotations="uniform").sets["test"].samples
    monkeypatch.setattr(SpherePoints, "project", None)
    again = SphereMNISTDataModule(root, points=100).sets["test"].samples
    assert (again == first.sets["test"].samples).all()
    assert (again != other).any()
