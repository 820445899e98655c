import pytest
from hypothesis import given
from hypothesis import strategies as st

from poset_sol.io.rows import ID, TERM, read_rows, text_cell


def cells(path):
    return [row for _, row in read_rows(path, [ID, TERM])]


@pytest.mark.parametrize(
    "text",
    [
        "007\tGO:1\nNA\tGO:2",
        "\ufeff007,GO:1\r\n\r\n,\r\nNA,GO:2\r\n",
        " 007 ; GO:1 ;\n NA ; GO:2 ;\n",
        "007|GO:1\nNA|GO:2\n",
        "007   GO:1\nNA GO:2\n",
        '"007" "GO:1"\n"NA" "GO:2"\n',
        '"007", "GO:1","a, b; c"\n"NA", "GO:2",""\n',
        '007\tGO:1\t"open\nNA\tGO:2\t5" end\n',
        '007,GO:1,"a note\non two lines"\nNA,GO:2,\n',
        "\ufeff007\tGO:1\n\ufeffNA\u00a0\tGO:2\u200b\n",
        "# made by x\n007\tGO:1\n! note\nNA\tGO:2\n",
        "My annotations, 2020\n\n007\tGO:1\nNA\tGO:2\n",
        "Report;;\nMade;today;\n;GO Term;Protein_ID\n0;GO:1;007\n1;GO:2;NA\n",
        "EntryID\tterm\n007\tGO:1\nEntryID\tterm\nNA\tGO:2\n",
        "007\tGO:1\nEntryID\tterm\nNA\tGO:2\n",
        "\t007\tGO:1\n\tNA\tGO:2\n",
    ],
)
def test_tables_as_people_save_them(save, text):
    assert cells(save(text)) == [["007", "GO:1"], ["NA", "GO:2"]]


def test_uniprot_bars_do_not_separate(save):
    assert cells(save("sp|P1|A GO:1\n")) == [["sp|P1|A", "GO:1"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tGO:1\n\nb\n", "line 3: no term"),
        ("a\nb\tGO:1\n", "line 1: no term"),
        ("a,GO:1\n,GO:2\n", "line 2: no id"),
        ("id\tterm\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_errors(save, text, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"):
        cells(save(text))


@given(
    st.lists(
        st.text("a1 \t\"'=+-@#!,;|$é", min_size=1).filter(lambda s: s == s.strip()),
        min_size=2,
        max_size=2,
    )
)
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, row):
    path = tmp_path_factory.mktemp("rows") / "file"
    path.write_text("id\tterm\n" + "\t".join(map(text_cell, row)) + "\n", encoding="utf-8")
    assert cells(path) == [row]
