import json
import re
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from pyarrow import parquet
from sklearn.metrics import average_precision_score

from benchmarks import tables as benchmark
from poset_sol.datamodules.table import TableDataModule
from poset_sol.io import delimited
from poset_sol.tasks import load_model
from tests.miniature import cli, read_scores
from tests.table_files import rows, write_csv


@pytest.fixture
def load(tmp_path):
    """A data module on files given as rows or as text, by default without validation."""

    def load(train, **options):
        options = {"train": train, "val_fraction": 0.0} | options
        for key, value in options.items():
            if isinstance(value, str) and "\n" in value:
                options[key] = tmp_path / f"{key}.csv"
                options[key].write_text(value, "utf-8")
            elif isinstance(value, list) and isinstance(value[0], dict):
                options[key] = write_csv(tmp_path / f"{key}.csv", value)
        data = TableDataModule(**options)
        assert data.schema.measures == "labels"
        return data

    return load


def labels(data, split="train", cells="target"):
    matrix = getattr(data.sets[split], cells).toarray()
    return [{data.schema.poset.elements[i] for i in np.flatnonzero(row)} for row in matrix]


def features(data, split="train"):
    return data.sets[split][range(len(data.sets[split]))].inputs.numpy()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,labels\n1,a;b\n2,b\n4,\n", {}),
        ("x,Tags\n1, a | b\n2,b|\n4,\n", {}),
        ('x,class\n1,"a, b"\n2,b\n4,\n', {}),
        ('x,label\n1,"[""a"", ""b""]"\n2,[\'b\']\n4,[]\n', {}),
        ("x,label\n1,['a' 'b']\n2,{'b'}\n4,()\n", {}),
        ("x,kind\n1,a+b\n2,b\n4,\n", {"labels": "Kind", "label_separator": "+"}),
        ("x,labels\n1,a b\n2,b\n4,\n", {"hierarchy": "a\nb\n"}),
        ("x,labels\n1,a b\n2,b\n4,\n8,a\n", {}),
        ("x,a,b\n1,1,1\n2,0,1.0\n4,0,0\n", {"labels": "a,b"}),
        ("a,b,x\nTRUE,yes,1\nFalse,Y,2\nno,n,4\n", {"labels": ["a", "b"]}),
        ("x,a,b\n1,x,x\n2,,X\n4,,\n", {"labels": "a:b"}),
        ("x,a,b\n1,1,1\n2,-1,1\n4,-1,-1\n", {"labels": "[ab]"}),
        ("x,label_a,label_b\n1,1,1\n2,0,1\n4,0,0\n", {"hierarchy": "a\nb\n"}),
        ("id,x\n07,1\n7,2\nNA,4\n", {"labels": "id,label\n7,b\nNA,\n07,a\n07,b\nz,a\n"}),
        ("id,x\n07,1\n7,2\nNA,4\n", {"labels": "key,a,b\n7,0,1\nNA,0,0\n07,1,1\n"}),
        (
            "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n"
            "@data\n{0 1,1 1,2 1}\n{1 1,2 2}\n{2 4}\n",
            {},
        ),
    ],
)
def test_every_form_of_plain_labels(load, text, options):
    data = load(text, **options)
    assert labels(data)[:3] == [{"a", "b"}, {"b"}, set()]
    assert (data.schema.inputs.columns, data.schema.poset.elements) == (["x"], ("a", "b"))


def test_mulans_xml_is_given_or_found(tmp_path, load):
    head = "@relation r\n@attribute 'a\\'s' {0,1}\n@attribute x real\n@attribute b {0,1}\n@data\n"
    (tmp_path / "set-train.arff").write_text(head + "1,1,0\n0,2,1\n")
    with pytest.raises(ValueError, match="which columns hold the labels"):
        load(tmp_path / "set-train.arff")
    (tmp_path / "set.xml").write_text('<labels><label name="b"/><label name="a\'s"/></labels>')
    for options in {}, {"labels": str(tmp_path / "set.xml")}:
        assert labels(load(tmp_path / "set-train.arff", **options)) == [{"a's"}, {"b"}]


def test_every_format_gives_the_same_samples(tmp_path, load):
    made, clean = rows(), load(rows(), val_fraction=0.2)
    listed = [row | {"labels": row["labels"].split(";")} for row in made]
    parquet.write_table(pa.Table.from_pylist(listed), tmp_path / "a.parquet")
    arrays = {key: [row[key] for row in made] for key in made[0]}
    np.savez(tmp_path / "a.npz", **arrays | {"weight": np.array(arrays["weight"], float)})
    german = [
        {k: str(v).replace(".", ",") if isinstance(v, float) else v for k, v in row.items()}
        for row in made
    ]
    write_csv(tmp_path / "a.tsv", german, delimiter=";")
    for name in "a.parquet", "a.npz", "a.tsv":
        data = load(tmp_path / name, val_fraction=0.2)
        assert data.schema.inputs == clean.schema.inputs
        assert (data.sets["val"].ids, labels(data)) == (clean.sets["val"].ids, labels(clean))
        assert np.array_equal(features(data), features(clean))


def test_matrices_of_features_and_labels(tmp_path, load):
    x, y = np.random.default_rng(0).normal(size=(3, 2)), np.array([[1, 0], [1, 1], [0, np.nan]])
    np.savez(tmp_path / "a.npz", X=x, Y=y)
    np.savez(tmp_path / "b.npz", X=x, Y=y, label_names=["a", "a/b"])
    data = load(tmp_path / "a.npz", scaling="none")
    assert np.allclose(features(data), x)
    assert labels(data) == [{"0"}, {"0", "1"}, set()]
    assert labels(data, cells="ignored") == [set(), set(), {"1"}]
    assert load(tmp_path / "b.npz").schema.poset.leq("a", "a/b")


def test_paths_are_ragged_and_closed_and_keep_one_name_under_two_parents_apart(load):
    data = load(rows())
    assert labels(data)[:5] == [
        {"animal", "animal/cat", "plant"},
        {"animal", "animal/dog", "animal/dog/pug"},
        {"plant", "plant/other"},
        {"animal", "animal/other"},
        {"plant"},
    ]
    assert data.schema.unscored == []
    assert labels(load(rows(), hierarchy="none"))[1] == {"animal/dog/pug"}
    data = load("x,l1,l2\n1,Pet,AC/DC\n2,pet ,\n4,Pet,\n", labels="l1,l2")
    assert labels(data) == [{"Pet", "Pet > AC/DC"}, {"Pet"}, {"Pet"}]
    assert data.schema.unscored == [0]
    data = load('x,labels\n1,"Food, Drink > Tea"\n2,Toys > A/V\n4,<=50K\n')
    assert labels(data) == [{"Food, Drink", "Food, Drink > Tea"}, {"Toys", "Toys > A/V"}, {"<=50K"}]


def test_an_edge_list_closes_the_labels_and_must_have_them(load):
    edges = "child,parent,name\na,top,\nb,top,\nc,a,Cat\nc,b,Cat\nd,a,\ne,b,\n"
    data = load("x,labels\n1,cat\n2,a/d\n4,a/c;b/c\n", hierarchy=edges)
    assert labels(data) == [set("abc") | {"top"}, {"top", "a", "d"}, set("abc") | {"top"}]
    assert (len(data.schema.poset), data.schema.unscored, data.schema.names[3]) == (6, [0], "Cat")
    with pytest.raises(ValueError, match=r"test\.csv, line 3: the hierarchy has no label 'z'"):
        load("x,labels\n1,c\n2,d\n", test="x,labels\n1,c\n2,d;z\n", hierarchy=edges)
    with pytest.raises(ValueError, match=r"line 3: the hierarchy also puts a label .* under 'b'"):
        load("x,labels\n1,d\n2,a/c\n", hierarchy=edges)


def test_an_ontology_keeps_the_terms_that_occur_and_counts_the_others_as_missing(load):
    parents = {"GO:1": "GO:0003674", "GO:2": "GO:1", "GO:3": "GO:2", "GO:4": "GO:3"}
    obo = "format-version: 1.2\n\n[Term]\nid: GO:0003674\nalt_id: GO:9\n"
    obo += "".join(f"\n[Term]\nid: {term}\nis_a: {parent}\n" for term, parent in parents.items())
    data = load("x,terms\n1,go_2\n2,GO:9\n", test="x,terms\n1,GO:4\n", hierarchy=obo)
    assert labels(data, "test") == [set(data.schema.poset)] == [{"GO:0003674", "GO:1", "GO:2"}]
    assert (data.sets["test"].missing.tolist(), data.schema.unscored) == ([[2]], [0])


@pytest.mark.parametrize(
    ("declared", "cell", "closed", "unscored"),
    [
        ("1/1,1/2,2/1", "1/2@2/1", {"1", "1/2", "2", "2/1"}, []),
        (
            "root/GO0003674,GO0003674/a,root/b,a/c,b/c,b/d",
            "c",
            {"GO0003674", "a", "b", "c"},
            ["GO0003674"],
        ),
    ],
)
def test_clus_trees_and_dags(load, declared, cell, closed, unscored):
    head = f"@relation r\n@attribute x real\n@attribute class hierarchical {declared}\n@data\n"
    data = load(head + f"1,{cell}\n2,?\n3,{cell}\n")
    assert (labels(data), len(data.schema.poset)) == ([closed] * 2, 5)
    assert [data.schema.poset.elements[node] for node in data.schema.unscored] == unscored


def test_labels_that_training_lacks_are_missing(load):
    data = load(
        "x,labels\n1,a/b\n2,c;a\n", test="labels,x\na/new/deep|c,1\nc,5\n", hierarchy="paths"
    )
    assert data.schema.poset.elements == ("a", "a/b", "c")
    assert (labels(data, "test"), data.sets["test"].missing.tolist()) == (
        [{"a", "c"}, {"c"}],
        [[2], [0]],
    )
    data = load("x,tag_a,tag_b\n1,1,0\n2,0,1\n", test="x,tag_c,tag_a\n1,1,1\n")
    assert labels(data, "test") == [{"tag_a", "tag_c"}]
    with pytest.raises(ValueError, match="the model has none of the test labels: '0'"):
        load("x,labels\n1,a\n2,b\n", test="x,labels\n1,0\n")


def test_ids_text_and_copies_of_the_labels_are_no_features(load, caplog):
    made = [
        {"": number, **row, "note": f"a text {number}", "order": 1000 + 17 * number}
        | {"label_id": number % 5, "kingdom": row["labels"].partition("/")[0].title()}
        | {
            "plant": int("plant" in row["labels"]),
            "shop_id": 100 + number % 4,
            "zip": f"0{number % 3}",
        }
        | {"telling": "vwxyz"[number % 5], "class_size": number % 6}
        for number, row in enumerate(rows())
    ]
    data = load(made)
    inputs = data.schema.inputs
    assert (inputs.id, data.sets["train"].ids[7]) == ("id", "007")
    assert list(inputs.scales) == ["size", "weight", "class_size"]
    assert list(inputs.categories) == ["colour", "shop_id", "zip", "telling"]
    assert "the labels again: 'label_id', 'kingdom', 'plant'" in caplog.text
    assert load(made, features=["plant", "s*"], drop="shop_id").schema.inputs.columns == [
        "size",
        "plant",
    ]
    assert "class_size" in load(made, categorical="class_size").schema.inputs.categories


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
def test_only_training_rows_are_fitted_on(load, scaling):
    made = [row | {"flat": 3.5, "split": "train"} for row in rows()]
    odd = {"id": "v", "size": 1e30, "weight": None, "colour": "new", "flat": 9, "split": "Valid"}
    data = load([*made, made[0] | odd], scaling=scaling)
    assert data.schema.inputs == load(made, scaling=scaling).schema.inputs
    train, (val,) = features(data), features(data, "val")
    assert np.allclose([train[:, 0].mean(), train[:, 0].std()], [0, 1], atol=1e-6)
    assert val[0] == (100 if scaling == "standard" else train[:, 0].max())
    assert val[1:].tolist() == [0, 0, 1, 0, 0, 0]
    assert (train[:, 4:].sum(axis=1) == 1).all()


def test_holding_out(load):
    made = rows(100)
    made += [row | {"id": "copy " + row["id"]} for row in made[:40]]
    data = load(made, val_fraction=None, test_fraction=0.2)
    parts = [{name.removeprefix("copy ") for name in part.ids} for part in data.sets.values()]
    assert sum(map(len, parts)) == len(set().union(*parts)) == 100
    assert [len(part) for part in data.sets.values()] == pytest.approx([95, 17, 28], abs=2)
    assert load(made[::-1], test_fraction=0.2).sets["test"].ids[::-1] == data.sets["test"].ids
    data = load(rows(), val=rows(9, 1), train_on_val=True, val_fraction=None)
    assert [len(part) for part in data.sets.values()] == [69, 0, 0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,x,labels\n1,1,a\n1,2,b\n", {}, "line 3: the id '1' occurs twice"),
        ("id,x,labels\n1,1,a\n,2,b\n", {}, "line 3: no id"),
        ("x,labels\n1.5,a\n2,b\n1.2.3,b\n", {}, "line 4: '1.2.3' in the column 'x' is no number"),
        ("x,a,b\n1,0,1\n2,2,0\n", {"labels": "a,b"}, "line 3: 'a' must be 0 or 1, not '2'"),
        ("x,a,b\n1,0,1\n2,-1,0\n", {"labels": "a,b"}, "line 3: 'a' is -1, and other cells are 0"),
        ("x,a,b\n1,ja,ja\n2,nein,ja\n", {"labels": "a,b"}, "line 2: 'a' must be 0 or 1, not 'ja'"),
        ("x,a,b\n1,0.3,0.8\n2,0.6,0.1\n", {"labels": "a,b"}, "'a' must be 0 or 1, not '0.3'"),
        ("x,l1,l2\n1,pet,cat\n2,,dog\n", {"labels": "l1,l2"}, "line 3: 'l1' is empty"),
        ("class_1,class_2,target\n1,0,a\n0,1,b\n", {}, "'target', 'class_1', .* may be the labels"),
        ("x,labels\n1,a\n", {"labels": "tags"}, "no column 'tags'; it has 'x', 'labels'"),
        ("x,labels\n1,a\n", {"test": "z,labels\n1,a\n"}, "test.csv: no column 'x'"),
        ("x,labels\n1,\n2,\n", {}, "no row has a label"),
        ("x,labels\n1,a\n", {"test": "x,labels\n1,\n"}, "test.csv: no row has a label"),
        ("id,labels\n1,a\n2,b\n", {}, "no column is left to learn from"),
        ("x,labels,set\n1,a,train\n2,b,\n", {}, "line 3: 'set' is not train, val or test"),
        ("id,x\n1,1\n2,2\n", {"labels": "id,label\n1,a\n"}, "line 3: .* has no row for the id '2'"),
    ],
)
def test_refusals(load, text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


def table(header, *cells, count=60):
    """Text with a column ``x`` of measurements, and then the given cells in turn."""
    lines = (f"{row**0.5 + 0.5:.4f},{cells[row % len(cells)]}\n" for row in range(count))
    return f"x,{header}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["agree", "strongly agree", "disagree", "strongly disagree"], None),
        (["Rock", "R&B/Soul", "Jazz"], None),
        (["GO:1 GO:2", "GO:3 GO:4"], {"GO:1", "GO:2", "GO:3", "GO:4"}),
        (["a;b", '"b, a"', "a|b", '"c, d"'], {"a", "b", "c, d"}),
        (["pet/cat", "tree/oak"], {"pet", "pet/cat", "tree", "tree/oak"}),
        (['"A > Cups, Mugs"', '"A > Cups, Pots"'], {"A", "A > Cups, Mugs", "A > Cups, Pots"}),
        (['"A > b, C > d"', '"A > e, C > d"'], {"A", "A > b", "A > e", "C", "C > d"}),
    ],
)
def test_spaces_slashes_and_commas_within_names(load, cells, expected):
    assert set(load(table("labels", *cells)).schema.poset) == (expected or set(cells))


def test_columns_of_one_label_each_are_no_path(load):
    text = table("tag1,tag2", "cat,dog", "dog,eel", "eel,", ",cat")
    data = load(text, test=table("tag1,tag2", "eel,cat", count=1), labels="tag1,tag2")
    assert labels(data)[:4] == [{"cat", "dog"}, {"dog", "eel"}, {"eel"}, {"cat"}]
    assert labels(data, "test") == [{"eel", "cat"}]
    data = load(table("area,land", "NA,Canada", "EU,NA", "?,?", count=3), labels="area,land")
    assert labels(data) == [{"NA", "NA > Canada"}, {"EU"}]


def test_a_stray_no_leaves_blanks_false(load, caplog):
    data = load(table("a,b", "x,", ",x") + "9.5,no,x\n", labels="a,b")
    assert (data.sets["train"].ignored, labels(data)[:2]) == (None, [{"a"}, {"b"}])
    data = load(table("a,b", "1,0", "0,", "0,1"), labels="a,b")
    assert labels(data, cells="ignored")[:2] == [set(), {"b"}]
    assert "20 label cells are blank" in caplog.text


MANY_SETS = [
    ";".join(f"t{bit}" for bit in range(6) if row >> bit & 1) + f",{row & 1}" for row in range(60)
]


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        (table("category,subcategory", "pet,cat", "pet,dog", "tree,oak"), {}, []),
        (table("species,species_id", "cat,1", "dog,2", "?,1", "?,2"), {"labels": "species"}, []),
        (table("labels,t0", *MANY_SETS), {}, []),
        (table("labels,notes", "a,", "b,"), {}, []),
        (table("labels,voltage,leaf_shape", "a,5,oval", "b,9,flat"), {}, ["voltage", "leaf_shape"]),
        (table("labels,category", "a,u", "a,v", "b,w"), {}, ["category"]),
        (table("labels,people", *(f"{'ab'[n % 2]},{n**3}" for n in range(60))), {}, ["people"]),
        (table("genre,target", *(f"{n % 2},a{n % 8};b{n // 8}" for n in range(60))), {}, ["genre"]),
    ],
    ids=["finer", "codes", "indicator", "empty", "features", "telling", "sorted", "target"],
)
def test_copies_of_the_labels_are_told_from_features(load, text, options, kept):
    assert load(text, **options).schema.inputs.columns == ["x", *kept]


def test_a_file_with_a_split_column_gives_only_its_test_rows_for_testing(tmp_path, load):
    text = table("split,labels", "train,a", "train,b", "test,a")
    for train, test in (text, tmp_path / "train.csv"), (table("labels", "a", "b", count=40), text):
        assert [len(part) for part in load(train, test=test).sets.values()] == [40, 0, 20]


def test_ids_and_codes_of_a_resaved_file(tmp_path, load):
    text = ",sku,zip,kind_id\n" + "".join(f"{n},p{n},0{n % 2},{n % 3}\n" for n in range(9))
    data = load(text, labels="kind_id")
    assert data.sets["train"].ids[:2] == ["p0", "p1"]
    (tmp_path / "new.csv").write_text("kind_id,zip\n7,0\n8,1\n")
    ids, samples = zip(*data.schema.inputs.read(tmp_path / "new.csv"), strict=True)
    assert (ids, data.schema.inputs.collate(samples).tolist()) == (("1", "2"), [[1, 0], [0, 1]])


def test_a_trained_model_reads_leaf_names_as_training_did(load, monkeypatch):
    text = table("labels", "cat", "oak")
    first = load(text, hierarchy="pet/cat\ntree/oak\n")
    monkeypatch.setattr(TableDataModule, "trained_schema", lambda *_: first.schema)
    assert labels(load(None, test=text), "test") == labels(first)


def test_a_new_file_is_read_in_parts(tmp_path, load, monkeypatch):
    data = load(rows())
    monkeypatch.setattr(delimited, "PART_CELLS", 50)
    monkeypatch.setattr(delimited, "_PART_ROWS", 1)
    inputs, path = data.schema.inputs, tmp_path / "new.csv"
    ids, samples = zip(*inputs.read(write_csv(path, rows(), inputs.columns[::-1])), strict=True)
    assert ids == tuple(str(number) for number in range(1, 61))
    assert np.array_equal(inputs.collate(samples), features(data))
    with pytest.raises(ValueError, match="line 62: the id '000' occurs twice"):
        list(inputs.read(write_csv(path, rows() + rows(1))))


def test_fit_then_test_and_predict_with_the_checkpoint_alone(tmp_path):
    train, new = write_csv(tmp_path / "train.csv", rows(100)), rows(20, 1)
    common = ["--data", "TableDataModule", "--trainer.default_root_dir", tmp_path]
    common += ["--trainer.enable_progress_bar", "false", "--trainer.logger", "false"]
    model = ["--model", "MultiLabelTask", "--model.encoder", "poset_sol.encoders.MLP"]
    model += ["--model.encoder.hidden", "[32]", "--model.lr", "0.03", "--trainer.max_epochs", "15"]
    cli("fit", *common, *model, "--data.train", train, "--data.batch_size", "32")
    train.unlink()

    new[0]["labels"] += ";fungus"
    cli("test", *common, "--data.test", write_csv(tmp_path / "new.csv", new))
    results = json.loads((tmp_path / "metrics.json").read_text())
    scores = {}
    for columns in list(new[0]), ["colour", "weight", "size"]:
        path = write_csv(tmp_path / "raw.tsv", new, columns, "\t")
        flags = ["--input", path, "--output", tmp_path / "out.tsv", "--min_score", "0"]
        cli("predict", "--ckpt_path", tmp_path / "best.ckpt", *flags)
        scores[len(columns)] = read_scores(tmp_path / "out.tsv")
    assert list(scores[5].values()) == list(scores[3].values())
    assert [next(iter(each))[0] for each in scores.values()] == ["100", "1"]

    model = load_model(tmp_path / "best.ckpt")
    predicted, names = model.predict(new), model.schema.poset.elements
    written = [[scores[5][row["id"], name] for name in names] for row in new]
    assert np.allclose(predicted, written, atol=1e-4)
    ordered = [[row["size"], row["weight"], row["colour"]] for row in new]
    assert torch.equal(model.predict(ordered), predicted)
    truth = np.array(
        [
            [any(f"{p}/".startswith(f"{n}/") for p in r["labels"].split(";")) for n in names]
            for r in new
        ]
    )
    expected = average_precision_score(truth, predicted, average="micro")
    assert results["test/auprc"] == pytest.approx(expected * truth.sum() / (truth.sum() + 1))
    assert (expected > 0.8, results["test/inconsistency"]) == (True, 0)


@pytest.mark.parametrize(
    ("file", "samples", "scored"),
    [
        ("hmc/cellcycle_FUN.train.arff.gz", 1628, 499),
        ("hmc/eisen_GO.train.arff.gz", 1055, 3570),
        ("hmc/ImCLEF07A_Test.arff.gz", 1006, 96),
        ("multilabel/birds-train.arff.gz", 322, 19),
    ],
)
def test_public_benchmarks(shared_data, load, file, samples, scored):
    data = load(shared_data / file)
    assert len(data.sets["train"]) == samples
    assert len(data.schema.poset) - len(data.schema.unscored) == scored


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/own-data.md").read_text("utf-8")
    (tmp_path / "train.csv").write_text(re.findall(r"```csv\n(.*?)```", page, re.DOTALL)[0])
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert {"animal/other", "plant/other"} < set(names["by_label"])


def test_the_benchmarks_peers_compute_what_we_do(tmp_path):
    for name, steps in chain(benchmark.metric_cases(0.01), benchmark.reader_cases(0.01, tmp_path)):
        if "2,000" not in name and "1,000" not in name:
            values = [step() for step in steps.values()]
            assert values == pytest.approx([values[0]] * len(values), rel=1e-4), name
