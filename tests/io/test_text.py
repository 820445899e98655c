import gzip
import os

import pytest

from poset_sol.io.atomic import atomic_path
from poset_sol.io.text import create_text, open_text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_the_content_decides_on_gzip_and_the_bom_goes(save, pack, name):
    with open_text(save(pack("\ufeffé\r\nb\r".encode()), name)) as file:
        assert file.read() == "é\nb\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [(gzip.compress(b"abc" * 99)[:-9], "truncated"), ("é".encode("utf-16"), "UTF-8")],
    ids=["cut", "utf-16"],
)
def test_unreadable_bytes_name_the_file(save, content, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"), open_text(save(content)) as file:
        file.read()


def test_a_folder_is_no_file(tmp_path):
    with pytest.raises(FileNotFoundError), open_text(tmp_path):
        pass
    with pytest.raises(ValueError, match="folder"), atomic_path(tmp_path):
        pass


def test_a_failed_write_keeps_the_earlier_file_and_leaves_nothing(save, tmp_path):
    path = save("earlier")
    with pytest.raises(ZeroDivisionError), create_text(path) as file:
        file.writelines(str(1 / n) for n in (1, 0))
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_makes_folders_and_gzips_by_name(tmp_path):
    path = tmp_path / "new" / "a.tsv.gz"
    with create_text(path) as file:
        file.write("é\n")
        assert not path.exists()
    assert gzip.decompress(path.read_bytes()) == "é\n".encode()


def test_links_and_pipes_are_not_replaced(save, tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(save("earlier"))
    with create_text(link) as file:
        file.write("later")
    assert link.is_symlink()
    assert link.read_text() == "later"
    os.mkfifo(pipe)
    with atomic_path(pipe) as target:
        assert target == pipe
    assert pipe.is_fifo()
