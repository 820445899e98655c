import pytest

from poset_sol.io.voc import read_annotation, read_image_set
from tests.pictures import COLOURS, scenes, write_voc

MADE = scenes(12)
FLAGS = {name: [flags.get(name, -1) for flags in MADE.values()] for name in COLOURS}


@pytest.fixture
def folder(tmp_path):
    return write_voc(tmp_path, {"train": MADE, "val": scenes(1, 100)})


def read(folder):
    ids, flags = read_image_set(folder, "train")
    return ids, {name: column.tolist() for name, column in flags.items()}


def test_the_class_lists_and_the_annotations_agree(folder):
    assert read(folder) == (list(MADE), FLAGS)
    for path in folder.glob("ImageSets/Main/*_*.txt"):
        path.unlink()
    assert read(folder) == (list(MADE), FLAGS)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.replace("  ", " ").replace(" ", "\t"),
        lambda text: text.replace("  ", " ").replace(" ", ";"),
        lambda text: "The images of this split\n" + text,
    ],
)
def test_lists_as_people_save_them(folder, change):
    for path in folder.glob("ImageSets/Main/*train.txt"):
        path.write_text(change(path.read_text()), newline="")
    assert read(folder) == (list(MADE), FLAGS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:30], "cat_train.txt lacks the image 000003"),
        (lambda text: text + "000001 1", "line 13: 000001 is on line 2 too"),
        (lambda text: text + "000099 2", "line 13: expected"),
        (lambda text: "", "cat_train.txt: no images"),
    ],
)
def test_bad_class_lists(folder, change, message):
    path = folder / "ImageSets/Main/cat_train.txt"
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        read(folder)


def test_a_lost_class_list_is_not_one_class_less(folder):
    (folder / "ImageSets/Main/dog_train.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"dog_train\.txt"):
        read(folder)


def test_annotations(save):
    text = "<annotation><object><name> Cat\n</name>{}</object></annotation>"
    assert read_annotation(save("\ufeff" + text.format(""))) == {"cat": 1}
    with pytest.raises(ValueError, match="object 1"):
        read_annotation(save(text.format("<difficult>2</difficult>")))
    with pytest.raises(ValueError, match=r"truncated.*line 2"):
        read_annotation(save(text[:-5]))
