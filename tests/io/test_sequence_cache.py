import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from poset_sol.io.sequence_cache import recall


class Lower:
    def __init__(self):
        self.calls = []

    def __call__(self, sequences):
        self.calls.append(sequences)
        return [sequence.lower().encode().rstrip(b"x") for sequence in sequences]


def test_each_sequence_is_computed_once(tmp_path):
    path, compute = tmp_path / "new" / "c.sqlite", Lower()
    assert recall(path, ["AC", "X", "AC"], compute) == [b"ac", b"", b"ac"]
    assert recall(path, ["W", "X", "AC"], compute) == [b"w", b"", b"ac"]
    assert recall(path, ["W"], compute) == [b"w"]
    assert compute.calls == [["AC", "X"], ["W"]]


def test_a_failed_step_stores_nothing_and_keeps_the_earlier_ones(tmp_path):
    path, compute = tmp_path / "c.sqlite", Lower()
    recall(path, ["A"], compute)
    with pytest.raises(ValueError, match="shorter"):
        recall(path, ["A", "C", "D"], lambda sequences: [b"only one"])
    assert recall(path, ["A", "C", "D"], compute) == [b"a", b"c", b"d"]
    assert compute.calls == [["A"], ["C", "D"]]


def test_of_several_who_ask_at_once_one_computes(tmp_path):
    compute, start = Lower(), threading.Barrier(4)

    def ask(_):
        start.wait()
        return recall(tmp_path / "c.sqlite", ["A", "C"], compute)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [[b"a", b"c"]] * 4
    assert len(compute.calls) == 1


def test_a_damaged_cache_is_named(tmp_path):
    (tmp_path / "c.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ValueError, match=r"c\.sqlite.*\n.*delete it"):
        recall(tmp_path / "c.sqlite", ["A"], Lower())


def test_a_folder_that_cannot_be_made_costs_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    path, compute = tmp_path / "file" / "cache" / "c.sqlite", Lower()
    assert recall(path, ["A"], compute) == recall(path, ["A"], compute) == [b"a"]
    assert len(compute.calls) == 1
