import gzip

import pytest

from poset_sol.io.annotations import TermReport, read_annotations, resolve_annotations
from tests.io.samples import gaf_row, go

GAF = (
    "!gaf-version: 2.2\n"
    + gaf_row("a", go(2), name='"open quote; and, more')
    + gaf_row("b", go(3), "IEA", qualifier="")
    + gaf_row("c", go(4), qualifier="NOT|enables")
    + gaf_row("d", go(1), "ND")
    + gaf_row("e", go(4), "TAS")
)


@pytest.mark.parametrize(
    "text",
    [
        "P1\tGO:1\tF\nP2\tGO:2\tP\n",
        "EntryID\tterm\taspect\nP1\tGO:1\tMFO\nP2\tGO:2\tBPO\n",
        "P1\tGO:1\nsp|P2|B\tGO:2\n",
        "GO ID,Qualifier,Protein\nGO:1,,P1\nGO:3,not enables,P1\nGO:2,enables,P2\n",
        gaf_row("P1", "GO:1") + gaf_row("P2", "GO:2").rstrip(),
        "My export\n" + gaf_row("P1", "GO:1") + gaf_row("P2", "GO:2"),
    ],
    ids=["cafa3", "cafa5", "truth", "named", "gaf", "titled-gaf"],
)
def test_layouts(save, text):
    assert list(read_annotations(save(text))) == [("P1", "GO:1"), ("P2", "GO:2")]


@pytest.mark.parametrize(
    ("evidence", "kept"),
    [(None, "abe"), ("experimental", "a"), ("cafa3", "ae"), ("ida, IEA", "ab"), (["ND"], "d")],
)
def test_evidence_filters_never_keep_a_negation(save, evidence, kept):
    assert "".join(protein for protein, _ in read_annotations(save(GAF), evidence)) == kept


@pytest.mark.parametrize(
    ("text", "evidence", "message"),
    [
        (GAF, "IDAA", "unknown evidence 'IDAA'"),
        ("P1\tGO:1\tF\n", "IDA", "line 1: no evidence code"),
        (GAF[:-40], None, "line 6: a GAF row needs"),
    ],
    ids=range(3),
)
def test_errors(save, text, evidence, message):
    with pytest.raises(ValueError, match=message):
        list(read_annotations(save(text), evidence))


def test_rows_are_resolved_closed_and_accounted_for(ontology):
    rows = [("a", 4), ("a", 4), ("b", 20), ("c", 5), ("d", 7), ("d", 99), ("e", 12)]
    labels = resolve_annotations([(p, go(n)) for p, n in rows], ontology, "MFO")
    assert labels.proteins == ["a", "b", "c"]
    assert labels.matrix.toarray().tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]]
    assert labels.report == TermReport(2, 1, 1, 1, 1, 1)
    assert str(labels.report).startswith("7 rows: kept 2")


def test_no_rows_give_no_proteins(ontology):
    assert resolve_annotations([], ontology).matrix.shape == (0, 6)


def test_the_human_gaf(shared_data):
    path = shared_data / "go" / "goa_human_2019-01-14.first60000.gaf.gz"
    with gzip.open(path, "rt") as file:
        rows = [line.split("\t") for line in file if line[0] != "!"]
    expected = [(row[1], row[4]) for row in rows if "NOT" not in row[3] and row[6] == "IDA"]
    assert list(read_annotations(path, "IDA")) == expected
