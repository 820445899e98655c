import random
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from poset_sol.io.images import list_images, read_images

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
GREY = PIXELS[..., 0]


def reread(path, image, **options):
    image.save(path, **options)
    return read_images([path], 8)[0]


# What the camera stored, for each orientation tag, of a scene that a viewer shows upright.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("suffix", ["png", "tiff", "jpg"])
def test_every_orientation_comes_out_upright(tmp_path, suffix):
    options = {"quality": 100, "subsampling": 0} if suffix == "jpg" else {}
    for tag, stored in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = tag
        read = reread(tmp_path / f"a.{suffix}", Image.fromarray(stored), exif=exif, **options)
        np.testing.assert_allclose(read.astype(int), PIXELS, atol=4 if options else 0)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", GREY),
        ("a.png", GREY.astype(np.uint16) * 257),
        ("a.pgm", GREY.astype(np.uint16) * 257),
        ("a.tif", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("a.tif", GREY.astype(np.float32) / 255),
    ],
)
def test_grey_of_any_depth(tmp_path, name, values):
    read = reread(tmp_path / name, Image.fromarray(values))
    np.testing.assert_array_equal(read, np.dstack([GREY] * 3))


def test_values_of_unknown_range_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"a\.tif.*between 0 and 1"):
        reread(tmp_path / "a.tif", Image.fromarray(GREY.astype(np.float32)))


def test_what_is_transparent_is_white(tmp_path):
    alpha = GREY[..., None] / 255
    read = reread(tmp_path / "a.png", Image.fromarray(np.dstack([PIXELS, GREY])))
    np.testing.assert_allclose(read, alpha * PIXELS + (1 - alpha) * 255, atol=1)
    assert (reread(tmp_path / "b.png", Image.new("P", (8, 8)), transparency=0) == 255).all()


def test_cmyk_and_a_wrong_suffix(tmp_path):
    cmyk = Image.fromarray(PIXELS).convert("CMYK")
    np.testing.assert_array_equal(reread(tmp_path / "a.jpg", cmyk, format="TIFF"), PIXELS)


def test_the_whole_image_or_its_centre(tmp_path):
    wide = np.zeros((400, 1200, 3), np.uint8)
    wide[:, :300] = 255
    Image.fromarray(wide).save(path := tmp_path / "a.jpg")
    assert read_images([path], 8).mean() == pytest.approx(255 / 4, abs=2)
    assert read_images([path], 8, crop=0.9).max() == 0


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side, recwarn):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.png: more than 134,217,728 pixels"):
        read_images([path], 8)
    assert not recwarn


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "gif"])
def test_a_damaged_file_is_read_or_named(tmp_path, suffix):
    path, rng = tmp_path / f"a.{suffix}", random.Random(0)
    Image.fromarray(np.tile(PIXELS, (8, 8, 1))).save(path)
    whole = path.read_bytes()
    for data in b"", b"<html>", whole[: len(whole) // 2]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=rf"a\.{suffix}: (not an image|a truncated)"):
            read_images([path], 8)
    for _ in range(10):
        data = bytearray(whole)
        data[rng.randrange(30, len(data))] = rng.randrange(256)
        path.write_bytes(data)
        with suppress(ValueError):
            assert read_images([path], 8).shape == (1, 8, 8, 3)


@pytest.fixture
def folder(tmp_path):
    for name in "b.JPG", "sub/é, 1.png", "007.jpeg", ".hidden/c.jpg", "._b.JPG", "phone.heic":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    return tmp_path


def test_a_folder_and_one_image(folder, caplog):
    names = ["007.jpeg", "b.JPG", "sub/é, 1.png"]
    assert list(list_images(folder)) == [(name, folder / name) for name in names]
    assert "left out 1 other files, such as phone.heic" in caplog.text
    assert list(list_images(folder / "b.JPG")) == [("b.JPG", folder / "b.JPG")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "sub/é, 1.png\nb.JPG\n"),
        ("list.txt", '\ufeffMy photos\r\n\r\n"sub\\é, 1.png" \r\n b.JPG'),
        ("list.csv", 'labels,file\ncat,"sub/é, 1.png"\ndog,b.JPG\n'),
        ("list.CSV", "file;labels\nsub/é, 1.png;cat\n;\nb.JPG;dog\n"),
    ],
)
def test_lists_keep_their_order(folder, name, text):
    (folder / name).write_text(text, newline="")
    files = [file for _, file in list_images(folder / name)]
    assert files == [folder / "sub/é, 1.png", folder / "b.JPG"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b.JPG\nb.JPG", "line 2: b.JPG is on line 1 too"),
        ("b.JPG\nabsent.jpg", "line 2: there is no image"),
        ("b.JPG\nphone.heic", "line 2: .*phone.heic"),
        ("phone.heic\nb.JPG", "line 1: .*phone.heic"),
        (">P1\nACD", "names no image"),
    ],
)
def test_bad_lists(folder, text, message):
    (folder / "list.txt").write_text(text)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        list(list_images(folder / "list.txt"))
