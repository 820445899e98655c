import hashlib
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from poset_sol.datamodules import VOCDataModule, voc_layout
from poset_sol.datamodules.voc_layout import find_voc
from tests.pictures import COLOURS, TINY, scenes, write_voc

TRAIN, VAL, TEST = scenes(20), scenes(6, 100), scenes(4, 200)
SPLITS = {"train": TRAIN, "val": VAL}
voc = partial(VOCDataModule, backbone=TINY, fine_tune=True, size=32)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("voc"), SPLITS).parents[1]


def ids(data):
    fitted = sorted([*data.sets["train"].ids, *data.sets["val"].ids])
    return fitted, list(data.sets["test"].ids)


def pack(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        tar.add(source / "VOCdevkit", "VOCdevkit")
    return path.name, hashlib.md5(path.read_bytes()).hexdigest()


def test_difficult_labels_are_neither_true_nor_false(root):
    data = voc(root)
    assert list(data.schema.poset) == list(COLOURS)
    assert ids(data) == (list(TRAIN), list(VAL))
    assert len(data.sets["val"]) == 4
    for split, samples in data.sets.items():
        made = [(TRAIN | VAL)[name] for name in samples.ids]
        flags = np.array([[scene.get(name, -1) for name in COLOURS] for scene in made])
        batch = samples[range(len(samples))]
        np.testing.assert_array_equal(batch.target, flags == 1)
        np.testing.assert_array_equal(batch.ignored, flags == 0)
        assert (samples.augment is not None) == (split == "train")
        if split == "train":
            shares = (flags == 1).sum(0) / (flags != 0).sum(0)
            assert data.schema.frequencies.tolist() == pytest.approx(shares)


def test_the_official_test_split_is_used_only_if_it_can_be_scored(tmp_path):
    write_voc(tmp_path, SPLITS | {"test": TEST}, 2012)
    assert ids(voc(tmp_path)) == (list(TRAIN), list(VAL))
    folder = write_voc(tmp_path, SPLITS | {"test": TEST})
    assert ids(voc(tmp_path)) == ([*TRAIN, *VAL], list(TEST))
    assert ids(voc(tmp_path, score_on="val")) == (list(TRAIN), list(VAL))
    assert voc(tmp_path, year=2012).schema.release == "VOC2012"
    (folder / "JPEGImages/000200.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"000200\.jpg"):
        voc(tmp_path).load()
    for path in folder.glob("JPEGImages/0002*"):
        path.unlink()
    assert ids(voc(tmp_path)) == (list(TRAIN), list(VAL))


def test_subsets_keep_the_images_that_show_a_chosen_class(root):
    drawn, held = set(), set(voc(root).sets["val"].ids)
    for subset in range(4):
        data = voc(root, num_classes=2, subset=subset)
        drawn.add(classes := tuple(data.schema.poset))
        shown = [name for name, flags in (TRAIN | VAL).items() if any(map(flags.get, classes))]
        assert [name for part in ids(data) for name in part] == shown
        assert set(data.sets["val"].ids) == held & set(shown)
        assert ids(voc(root, classes=[name.upper() for name in classes])) == ids(data)
    assert len(drawn) > 1
    assert {len(classes) for classes in drawn} == {2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["unicorn"]}, "choose from cat, dog"),
        ({"num_classes": 5}, "has 4 classes"),
        ({"num_classes": 2, "classes": ["cat"]}, "not both"),
        ({"score_on": "test"}, "no test images"),
        ({"year": 2012}, r"holds no VOCdevkit/VOC2012\n.*--data\.download"),
    ],
)
def test_refusals(root, options, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        voc(root, **options).load()


def test_an_image_in_two_splits_is_refused(tmp_path):
    write_voc(tmp_path, {"train": scenes(3), "val": scenes(2, 2)})
    with pytest.raises(ValueError, match="000002 is in both train and val"):
        voc(tmp_path).load()


def test_any_level_or_an_archive_is_a_root(root, tmp_path):
    folder = root / "VOCdevkit" / "VOC2007"
    assert find_voc(root) == find_voc(folder.parent) == find_voc(folder) == folder
    pack(root, archive := tmp_path / "voc2007_small.tar.gz")
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(find_voc, [tmp_path, archive, tmp_path]))) == 1
    assert ids(voc(tmp_path)) == ids(voc(root))
    assert list(tmp_path.iterdir()) == [archive]
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        find_voc(tmp_path)


@pytest.fixture
def requests(root, tmp_path, monkeypatch):
    """The paths that a server of the three archives, on loopback, was asked for."""
    site, asked = tmp_path / "site", []
    write_voc(tmp_path / "test", {"test": TEST})
    write_voc(tmp_path / "2012", SPLITS, 2012)
    sources = {
        2007: {"trainval": root, "test": tmp_path / "test"},
        2012: {"trainval": tmp_path / "2012"},
    }
    archives = {
        year: {s: pack(sources[year][s], site / f"voc{year}" / parts[s][0]) for s in parts}
        for year, parts in voc_layout.ARCHIVES.items()
    }

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(voc_layout, "URL", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setattr(voc_layout, "ARCHIVES", archives)
        yield asked
        http.shutdown()


def test_a_download_happens_on_request_and_once(requests, tmp_path):
    root = tmp_path / "voc"
    with pytest.raises(FileNotFoundError, match="does not exist"):
        voc(root).load()
    assert not requests
    with ThreadPoolExecutor(3) as pool:
        [folder] = set(pool.map(lambda _: find_voc(root, fetch=True), range(3)))
    shutil.rmtree(folder / "JPEGImages")  # As if killed while it unpacked.
    assert ids(voc(root, download=True)) == ([*TRAIN, *VAL], list(TEST))
    assert ids(voc(root, download=True, year=2012)) == (list(TRAIN), list(VAL))
    assert requests == [
        "/voc2007/VOCtrainval_06-Nov-2007.tar",
        "/voc2007/VOCtest_06-Nov-2007.tar",
        "/voc2012/VOCtrainval_11-May-2012.tar",
    ]


def test_a_download_with_another_checksum_is_not_kept(requests, tmp_path):
    next(tmp_path.glob("site/voc2012/*.tar")).write_text("<html>")
    with pytest.raises(FileNotFoundError, match="its MD5 is"):
        find_voc(tmp_path / "voc", 2012, fetch=True)
    assert not list(tmp_path.glob("voc/[!.]*"))
