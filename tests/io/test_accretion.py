import pytest

from poset_sol.io.accretion import read_accretion


@pytest.mark.parametrize("text", ["GO:1\t3.5\nGO:2\t-0.0\n", "Term;IA\nGO:1;3,5\nGO:2;inf\n"])
def test_values(save, text):
    assert read_accretion(save(text)) == {"GO:1": 3.5, "GO:2": 0}


@pytest.mark.parametrize("row", ["GO:2\t-1", "GO:2\tmany", "GO:1\t2"])
def test_errors(save, row):
    with pytest.raises(ValueError, match="line 2"):
        read_accretion(save(f"GO:1\t1\n{row}\n"))
