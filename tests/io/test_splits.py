import pytest

from poset_sol.io.splits import read_clusters, read_ids, read_splits


@pytest.mark.parametrize(
    "text", ["b\nsp|a|X\nb\n", "Entry\nb\n\na", "sep=,\nb\na", "length,id\n3,b\n4,a\n"]
)
def test_ids(save, text):
    assert read_ids(save(text)) == ["b", "a"]


def test_splits(save):
    path = save("Split,ID\nTraining,a\nvalid,b\nTEST,c\ntest,c\n")
    assert read_splits(path) == {"a": "train", "b": "val", "c": "test"}
    with pytest.raises(ValueError, match="line 2: 'a' is in both 'train' and 'test'"):
        read_splits(save("a train\na test\n"))
    with pytest.raises(ValueError, match="line 1: split 'trian'"):
        read_splits(save("a trian\n"))


@pytest.mark.parametrize(
    "text",
    ["a\ta\na\tb\nc\tc\n", "a\ta\nb\ta\nc\tc\n", "representative,member\na,a\na,b\nc,c\n"],
    ids=["mmseqs2", "id-first", "header"],
)
def test_clusters_in_either_column_order(save, text):
    assert read_clusters(save(text)) == {"a": "a", "b": "a", "c": "c"}


def test_clusters_with_names_of_their_own(save):
    assert read_clusters(save("a 1\nb 1\nc 2\n")) == {"a": "1", "b": "1", "c": "2"}
