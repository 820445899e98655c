from collections import Counter

import pytest

from poset_sol.datamodules import ProteinDataModule, Vectors
from tests import miniature
from tests.miniature import CC, MF, RARE, TERMS, ancestors, write, write_cafa3

MADE = miniature.proteins()


@pytest.fixture
def root(tmp_path):
    return write_cafa3(tmp_path / "cafa3")


def labels(data):
    """``{id: (split, terms)}``."""
    terms = data.schema.poset.elements
    return {
        name: (split, {terms[i] for i in row.nonzero()[0]})
        for split, part in data.sets.items()
        for name, row in zip(part.ids, part.target.toarray(), strict=True)
    }


def closed(name):
    return set().union(*map(ancestors, MADE[name][1]))


def test_labels_counts_and_frequencies_follow_their_definitions(root):
    data = ProteinDataModule(root, min_count=8)
    counts = Counter(term for name in data.sets["train"].ids for term in closed(name))
    vocabulary = {term for term, count in counts.items() if count >= 8}
    schema = data.schema
    assert set(schema.poset.elements) == vocabulary == set(TERMS) - {RARE}
    assert {n: t for n, (_, t) in labels(data).items()} == {n: closed(n) - {RARE} for n in MADE}
    for term, frequency in zip(schema.poset.elements, schema.frequencies.tolist(), strict=True):
        known = counts["GO:0003674" if TERMS[term][0] == MF else "GO:0005575"]
        assert frequency == pytest.approx(counts[term] / known)
    assert schema.parts == [CC, MF]
    for part in data.sets.values():
        assert part.known.tolist() == [["GO:0005575" in closed(n), True] for n in part.ids]
        assert part.missing.tolist() == [[0, RARE in closed(n)] for n in part.ids]
    assert [len(part) for part in data.sets.values()] == [61, 16, 13]
    assert schema.release == "releases/2020-01-01"
    assert schema.names == [f"name of {term}" for term in schema.poset.elements]


def test_only_training_proteins_count_towards_the_vocabulary(root, tmp_path):
    table = "".join(f"{n}\t{'test' if RARE in closed(n) else 'train'}\n" for n in MADE)
    data = ProteinDataModule(root, min_count=1, splits=write(tmp_path / "splits.tsv", table))
    assert RARE not in data.schema.poset
    assert data.sets["test"].missing.sum() == len(data.sets["test"]) == 6
    assert len(data.sets["val"]) == 17


def test_one_namespace_leaves_out_the_proteins_unknown_there(root):
    data = ProteinDataModule(root, namespace="CCO")
    assert set(labels(data)) == {name for name in MADE if "GO:0005575" in closed(name)}
    assert data.schema.parts == [CC]


def test_every_layout_gives_the_same_data(root, tmp_path):
    expected = labels(ProteinDataModule(root))
    cafa5, rows = tmp_path / "cafa5", miniature.rows(MADE)[::-1]
    ontology = write(cafa5 / "Train" / "go-basic.obo", miniature.obo())
    write(cafa5 / "Train" / "train_sequences.fasta", miniature.fasta(MADE, "{0} sp|{0}|X_HUMAN"))
    table = "".join(f"{name}\t{term}\tMFO\n" for name, term in rows)
    write(cafa5 / "Train" / "train_terms.tsv", "EntryID\tterm\taspect\n" + table)
    gaf = [(name, "enables", term, "IDA") for name, term in rows]
    gaf += [(name, "enables", RARE, "IEA") for name in MADE]
    gaf += [(name, "NOT|enables", RARE, "IDA") for name in MADE]
    line = "UniProtKB\t{}\tX\t{}\t{}\tPMID:1\t{}\t\tF\t\t\tprotein\ttaxon:9606\t20200101\tUniProt\n"
    explicit = ProteinDataModule(
        ontology=ontology,
        sequences=write(tmp_path / "uniprot.fasta", miniature.fasta(MADE, "sp|{0}|X_HUMAN X")),
        annotations=write(tmp_path / "goa.gaf", "".join(line.format(*row) for row in gaf)),
        evidence="experimental",
    )
    assert labels(explicit) == expected
    assert labels(ProteinDataModule(cafa5)) == expected
    assert labels(ProteinDataModule(write_cafa3(tmp_path / "gz", suffix=".gz"))) == expected


def test_the_report_says_what_was_mapped_and_dropped(tmp_path):
    extra = {
        "old": ("ACDEF", ["GO:0000099", "GO:0000098", "GO:7654321"]),
        "long": ("A" * 101, [RARE]),
        "rooted": ("ACDEG", ["GO:0003674"]),
    }
    root = write_cafa3(tmp_path / "cafa3", MADE | extra)
    with (root / "uniprot_sprot_exp.txt").open("a") as table:
        table.write(f"absent\t{RARE}\tF\n")
    before = sorted(root.iterdir())
    data = ProteinDataModule(root, max_length=100)
    assert labels(data)["old"][1] == ancestors("GO:0000012")
    assert set(labels(data)) == {*MADE, "old"}
    report = "\n".join(data.report)
    assert "mapped 1 by alt_id" in report
    assert "dropped 1 obsolete, 1 unknown" in report
    assert "dropped 1 without a sequence, 1 with only a root, 1 longer than 100" in report
    assert sorted(root.iterdir()) == before


def test_repeats_and_clusters_stay_on_one_side(tmp_path):
    root = write_cafa3(tmp_path / "cafa3", MADE | {f"{n}b": MADE[n] for n in MADE})
    clusters = write(tmp_path / "clusters.tsv", "".join(f"{n}\tc{n[:-1]}\n" for n in MADE))
    plain, clustered = (labels(ProteinDataModule(root, clusters=c)) for c in (None, clusters))
    assert all(split[n] == split[f"{n}b"] for split in (plain, clustered) for n in MADE)
    assert len({(name[:5], split) for name, (split, _) in clustered.items()}) == 9
    assert len({(name[:5], split) for name, (split, _) in plain.items()}) > 9


def test_own_splits_are_kept_and_their_overlap_is_reported(tmp_path):
    made = MADE | {"copy": MADE["P00001"], "long": ("A" * 2000, [RARE])}
    table = "".join(f"{name},train\n" for name in list(MADE)[:80])
    table += "P00080,val\ncopy,test\nlong,test\nstranger,test\n"
    data = ProteinDataModule(write_cafa3(tmp_path, made), splits=write(tmp_path / "s.csv", table))
    assert (data.sets["val"].ids, data.sets["test"].ids) == (["P00080"], ["copy", "long"])
    report = "\n".join(data.report)
    assert "1 test proteins have an identical protein in train" in report
    assert "9 not in the splits file" in report
    assert "1 of its ids have no annotation" in report


def test_embeddings_replace_sequences_on_the_same_split(root, tmp_path):
    path = miniature.write_embeddings(tmp_path / "vectors.npz", dict(reversed(MADE.items())))
    data = ProteinDataModule(root, embeddings=path)
    assert data.schema.inputs == Vectors(26)
    assert labels(data) == labels(ProteinDataModule(root))
    val = data.sets["val"]
    assert val[[3]].inputs[0, 0] * 4 == MADE[val.ids[3]][0].count("A")
    (root / "uniprot_sprot_exp.fasta").unlink()
    assert set(labels(ProteinDataModule(root, embeddings=path))) == set(MADE)


def test_only_training_is_cropped(root):
    data = ProteinDataModule(root, crop=6)
    assert {batch.inputs.shape[1] for batch in data.train_dataloader()} == {6}
    assert min(batch.inputs.shape[1] for batch in data.val_dataloader()) > 6


def test_scoring_can_be_narrowed_to_frequent_terms_or_take_in_roots(root):
    def unscored(data):
        return {data.schema.poset.elements[i] for i in data.schema.unscored}

    assert unscored(ProteinDataModule(root, min_count=1)) == {"GO:0003674", "GO:0005575"}
    narrowed = {"score_min_count": 8, "score_roots": True}
    assert unscored(ProteinDataModule(root, min_count=1, **narrowed)) == {RARE}
    assert not ProteinDataModule(root, min_count=8, **narrowed).sets["train"].missing.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_count": 500}, "Lower --data.min_count"),
        ({"namespace": "bpo"}, "no namespace 'bpo'"),
        ({"max_length": 3}, "90 longer than 3"),
        ({"fractions": [1, 1e-9, 0]}, "val split is empty"),
        ({"fractions": [0.5, 0.5]}, "fractions"),
        ({"folds": 5, "fold": 5}, "fold < folds"),
    ],
)
def test_impossible_options_are_explained(root, options, message):
    with pytest.raises(ValueError, match=message):
        ProteinDataModule(root, **options).load()


def test_real_cafa3(shared_data):
    go = shared_data / "go" / "go_2019-01-27.obo.gz"
    data = ProteinDataModule(shared_data / "cafa3", go, MF)
    assert not set(data.sets["train"].samples) & set(data.sets["test"].samples)
    assert data.schema.poset.minimal() == ["GO:0003674"]
    assert "kept 24,754 of 28,007" in data.report[1]
