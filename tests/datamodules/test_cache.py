import os

import pytest

from poset_sol.datamodules import cache


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "cache"))
    (tmp_path / "file").write_text("one")

    def read(options=None):
        def build():
            read.builds += 1
            return {"text": (tmp_path / "file").read_text()}

        return cache.cached(build, [tmp_path / "file"], options)["text"]

    read.builds = 0
    return read


def test_an_entry_serves_only_its_own_options(read):
    assert (read(), read(), read.builds) == ("one", "one", 1)
    assert (read("other"), read.builds) == ("one", 2)


def test_an_edit_that_keeps_size_and_time_is_noticed(read, tmp_path):
    read()
    before = (tmp_path / "file").stat()
    (tmp_path / "file").write_text("two")
    os.utime(tmp_path / "file", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read() == "two"
    assert len(list(tmp_path.rglob("*.pt"))) == 1


def test_new_parsing_code_is_noticed(read, tmp_path, monkeypatch):
    read()
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    assert (read(), read.builds) == ("one", 2)


@pytest.mark.parametrize("kept", [0, 10, 700])
def test_a_damaged_entry_is_built_again(read, tmp_path, kept):
    read()
    [entry] = tmp_path.rglob("*.pt")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert (read(), read(), read.builds) == ("one", "one", 2)


def test_an_unusable_folder_only_costs_time(read, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("POSET_SOL_CACHE", str(tmp_path / "file" / "cache"))
    assert read() == "one"
    assert "POSET_SOL_CACHE" in caplog.text
