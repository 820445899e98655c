import shutil
from functools import partial

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from poset_sol.datamodules.image_inputs import EmbeddedImages, Images
from poset_sol.datamodules.images import ImageDataModule
from poset_sol.datamodules.inputs import Inputs
from poset_sol.encoders import Backbone, TimmEncoder
from tests.pictures import TINY, write_folder, write_image

images = partial(ImageDataModule, backbone=TINY, fine_tune=True, size=32)
BACKBONE = Backbone(TINY, "random", 32)


@pytest.fixture
def table(tmp_path):
    return write_folder(tmp_path / "photos", 12)


def content(data):
    return {
        split: ([file.name for file in part.samples], part.target.toarray().tolist())
        for split, part in data.sets.items()
    }


def test_paths_give_the_hierarchy_and_each_image_its_labels(table):
    data = images(table, val_fraction=0)
    labels, train = list(data.schema.poset), data.sets["train"]
    assert set(labels) == {"animal", "animal/cat", "animal/dog", "person", "train"}
    rows = dict(line.split(",") for line in table.read_text().splitlines()[1:])
    assert list(train.ids) == list(rows)
    for name, target in zip(train.ids, train.target.toarray(), strict=True):
        expected = {*rows[name].split(";"), *["animal"] * ("animal" in rows[name])}
        assert set(np.array(labels)[target]) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\na/", "\n").replace("\nb/", "\n").replace(".png", ""),
        lambda text: text.replace("\na/", "\nA\\").replace(".png", ".PNG"),
        lambda text: (
            "\ufeff" + text.replace(",", "\t").replace("file", "Bild").replace("\n", "\r\n")
        ),
        lambda text: "id," + text.replace("\n", "\nhttps://example.org/1.jpg,", 12),
    ],
)
def test_other_ways_to_name_the_images(table, tmp_path, change):
    (other := tmp_path / "other.csv").write_text(change(table.read_text()), newline="")
    assert content(images(other, root=table.parent)) == content(images(table))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("absent.png,person", "line 14: no image 'absent.png'"),
        ("./a/000000.png,person", "line 14: .* is also at .*line 2"),
        ("twin,person", "line 14: 'twin' could be 'a/twin.png', 'b/twin.jpg'"),
    ],
)
def test_bad_rows(table, row, message):
    for name in "a/twin.png", "b/twin.jpg":
        write_image(table.parent / name, [])
    table.write_text(table.read_text() + row)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        images(table).load()


def test_copies_of_a_file_are_held_out_together(table):
    for name in "b/000001.png", "a/000002.png", "b/000003.png":
        shutil.copy(table.parent / "a/000000.png", table.parent / name)
    for seed in range(3):
        val = images(table, val_fraction=0.5, split_seed=seed).sets["val"].ids
        assert sum(int(name[2:8]) < 4 for name in val) in (0, 4)


def test_a_broken_image_is_named_before_training(table):
    path = table.parent / "a/000004.png"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match=r"000004\.png: a truncated"):
        images(table, val_fraction=0).train_dataloader()


def test_pixels_are_timms_own_without_its_crop(tmp_path):
    path = write_image(tmp_path / "a.png", ["cat"])
    config = timm.get_pretrained_cfg(TINY)
    transform = timm.data.create_transform(
        config.input_size,
        interpolation=config.interpolation,
        crop_pct=1,
        crop_mode="squash",
        mean=0,
        std=1,
    )
    with Image.open(path) as image:
        torch.testing.assert_close(Images.load(Backbone(TINY)).collate([path])[0], transform(image))
    assert Images.load(BACKBONE, crop=True).crop == config.crop_pct
    assert Images.load(BACKBONE).collate([]).shape == (0, 3, 32, 32)


def test_augmentation_follows_torchs_seed(tmp_path):
    inputs, path = Images.load(BACKBONE), write_image(tmp_path / "a.png", ["cat"])
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        draws.append(inputs.collate([inputs.augment(path) for _ in range(8)]))
    assert torch.equal(*draws)
    assert set((draws[0][:, 0, 0, 0] > 0.5).tolist()) == {False, True}  # Red is left or right.


def test_features_are_cached_by_content_and_network(tmp_path, monkeypatch):
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "cache"))
    paths = [write_image(tmp_path / f"{name}.png", [name]) for name in ("cat", "dog")]
    inputs, counts, forward = EmbeddedImages.load(BACKBONE), [], TimmEncoder.forward
    encoder = TimmEncoder(BACKBONE).eval()
    encoder.load_state_dict(inputs.weights)
    expected = encoder(Images.load(BACKBONE).collate(paths)).detach()
    others = [EmbeddedImages.load(BACKBONE, crop) for crop in (False, True)]
    monkeypatch.setattr(TimmEncoder, "forward", lambda m, x: counts.append(len(x)) or forward(m, x))
    with torch.autocast("cpu"):
        torch.testing.assert_close(inputs.collate(inputs.prepare(paths)), expected)
    shutil.copy(paths[1], paths[0])
    for again in others[0], Inputs.from_dict(inputs.to_dict()):
        torch.testing.assert_close(again.collate(again.prepare(paths)), expected[[1, 1]])
    assert counts == [2]
    others[1].prepare(paths)
    assert counts == [2, 1]
