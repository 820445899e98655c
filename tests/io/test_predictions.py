import numpy as np
import pytest

from poset_sol.io.predictions import prediction_writer, read_predictions
from poset_sol.order import Poset, chain

# Children are numbered before their parents, so that only the order can break ties well.
POSET = Poset.from_edges([("r", "a"), ("r", "b"), ("a", "c"), ("b", "c"), ("b", "d")], "cdabr")
SCORES = [[0.60001, 0.004, 0.60002, 0.9, 1.0]]


def rows(path):
    table = read_predictions(path)
    triples = zip(table.rows, table.columns, table.scores, strict=True)
    return [(table.ids[i], table.labels[j], score) for i, j, score in triples]


@pytest.fixture
def written(tmp_path):
    def written(scores=SCORES, ids=("p",), poset=POSET, **options):
        with prediction_writer(tmp_path / "out", poset, **options) as write:
            write(ids, scores)
        return tmp_path / "out"

    return written


def test_the_tsv(written):
    path = written(names=["=C1", "", 'a\t"A"', "$b$", "root"], namespaces=["n"] * 5)
    assert path.read_text().splitlines() == [
        "id\tlabel\tscore\tname\tnamespace",
        "p\tr\t1.0000\troot\tn",
        "p\tb\t0.9000\t$b$\tn",
        'p\ta\t0.6000\t"a\t""A"""\tn',
        "p\tc\t0.6000\t'=C1\tn",
    ]


def test_submissions(written):
    options = {"min_score": 0, "author": "a team", "keywords": ["homolog", "machine learning"]}
    assert written(format="cafa", **options).read_text() == (
        "AUTHOR a_team\nMODEL 1\nKEYWORDS homolog, machine learning.\n"
        "p\tr\t1.00\np\tb\t0.90\np\ta\t0.60\np\tc\t0.60\nEND\n"
    )
    assert rows(written(format="cafa", **options))[-1] == ("p", "c", 0.6)
    assert written(format="kaggle", **options).read_text() == (
        "p\tr\t1.000\np\tb\t0.900\np\ta\t0.600\np\tc\t0.600\np\td\t0.004\n"
    )
    assert len(rows(written(np.ones((1, 1600)), poset=chain(1600), format="kaggle"))) == 1500


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"min_score": 0}, "rbacd"),
        ({"min_score": 0.9}, "rb"),
        ({"top_k": 3}, "rba"),
        ({"most_specific": True}, "c"),
        ({"most_specific": True, "min_score": 0.600015}, "ba"),
        ({"most_specific": True, "min_score": 0, "top_k": 1}, "c"),
    ],
)
def test_selection(written, options, labels):
    assert "".join(label for _, label, _ in rows(written(**options))) == labels


def test_most_specific_looks_past_a_low_parent(written):
    assert rows(written([[0.9, 0, 0, 0, 0.9]], most_specific=True)) == [("p", "c", 0.9)]


@pytest.mark.parametrize("format", ["tsv", "cafa", "kaggle"])
@pytest.mark.parametrize("top_k", [1, 2, 4, None])
def test_consistent_scores_stay_consistent(written, format, top_k):
    raw = np.random.default_rng(0).choice([0, 0.00999, 0.5, 0.50001, 0.504, 1], (60, 5))
    scores = np.stack([raw[:, [POSET.index(u) for u in POSET.up_set(e)]].max(1) for e in POSET], 1)
    seen = {}
    for name, label, score in rows(written(scores, range(60), format=format, top_k=top_k)):
        seen[name, label] = score
        assert all(seen[name, below] >= score for below in POSET.down_set(label))


@pytest.mark.parametrize("name", ["007", "NA", "=1+1", "#1", "END", "AUTHOR", 'é "x"\ty'])
def test_ids_come_back(written, name):
    assert rows(written(ids=[name], top_k=1)) == [(name, "r", 1.0)]


def test_ids_without_a_row_are_reported(written, caplog):
    written(np.zeros((1, 5)))
    assert "1 ids have no score of 0.01" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": [[np.nan] * 5]}, "scores of 'p'"),
        ({"scores": [[2] * 5]}, "scores of 'p'"),
        ({"scores": [[1] * 4]}, r"\(1, 5\), got \(1, 4\)"),
        ({"ids": ["a b"], "format": "kaggle"}, "white space"),
        ({"top_k": 0}, "top_k"),
        ({"min_score": 50}, "min_score"),
        ({"format": "csv"}, "format"),
    ],
)
def test_a_refusal_keeps_the_earlier_file(written, options, message):
    path = written()
    earlier = path.read_text()
    with pytest.raises(ValueError, match=message):
        written(**options)
    assert path.read_text() == earlier


@pytest.mark.parametrize(
    "text",
    [
        "P1\tGO:1\t0.57\nsp|P1|A\tGO:2\t1\n",
        "Score;GO term;Protein\n0,57;GO:1;P1\n1;GO:2;P1\n",
        "protein,go_id,my_model\nP1,GO:1,0.57\nP1,GO:2,1\n",
        'P1,GO:1,"0,57"\nP1,GO:2,1e0\n',
        "P1,GO:1,57%\nP1,GO:2,100 %\n",
        "AUTHOR x\nMODEL 1\nKEYWORDS a, b, c.\nP1 GO:1 0.57\nP1 GO:2 1.00\nEND\n",
        "AUTHOR\tx\t\nMODEL\t1\t\nP1\tGO:1\t0.57\nP1\tGO:2\t1.00\nEND\t\t\n\n",
    ],
)
def test_reading(save, text):
    assert rows(save(text)) == [("P1", "GO:1", 0.57), ("P1", "GO:2", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b 0.5\na c 57\n", "line 2: expected a score from 0 to 1, found '57'"),
        ("a b nan\n", "line 1: expected a score"),
        ("a b 0.5\na c\n", "line 2: no score"),
        ("a,b,0,57\n", "line 1: write 0,57 with a decimal point"),
        ("AUTHOR x\nMODEL 1\na b 0.5\n", "no END"),
        ("AUTHOR x\na b 0.5\nEND\nAUTHOR y\n", "line 4: rows after END"),
    ],
)
def test_reading_errors(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_predictions(save(text))
