import csv
import gzip
import io
import math
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from poset_sol.io import delimited
from poset_sol.io import table as table_module
from poset_sol.io.tables import read_table, stream_table
from poset_sol.io.taxonomy import read_taxonomy

CLEAN = 'id,size,labels\n007,1.5,"a,b"\nNA,-0.25,é\n3,,c\n'
DENSE = """% A comment
@RELATION 'x'
@ATTRIBUTE id string
@attribute\t'size'  REAL % cm
@attribute labels {c, 'a,b', "é"}

@DATA
007, 1.5, 'a,b'
% Another
'NA',-0.25,é % and one more
3,?,c
"""
SPARSE = (
    DENSE.partition("@DATA")[0] + "@data\n{0 007, 1 1.5, 2 'a,b'}\n{0 NA,1 -.25,2 é}\n{0 3,1 ?}"
)
SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "Excel": "\ufeffsep=;\r\nid;size;labels\r\n007;1,5;a,b\r\n;;\r\nNA;-0,25;é\r\n3;;c",
    "tabs": "id\tsize\tlabels\n007\t1.5\ta,b\n\t\t\nNA\t-25 %\té\n3\tNA\tc\n",
    "bars": "id|size|labels\r007|1.5|a,b\rNA|\u22120.25|é\r3|?|c\r",
    "title": "Pets, 2024\n\nexport,,\n" + CLEAN,
    "comments": "# made by a, b, c\n" + CLEAN + "# the end\n",
    "numpy": "# " + CLEAN,
    "spaces": ' ID , Size , Labels\n 007 , 1.5 , "a,b"\nNA , -0.25 , é \n3 ,  , c\n',
    "all quoted": '"id","size","labels"\n"007","1,5","a,b"\n"NA","-0,25","é"\n"","",""\n"3","","c"',
    "trailing commas": 'id,size,labels\n007,1.5,"a,b",\nNA,-0.25,é,,\n3,,c,\n',
    "margin": ',id,size,labels,\n,007,1.5,"a,b",\n,NA,-0.25,é\n,3,,c,\n',
    "totals": CLEAN + "Total,1.25,\n",
    "joined": CLEAN.replace("NA,", "\ufeffid,size,labels\nNA,"),
    "dense ARFF": DENSE,
    "sparse ARFF": SPARSE,
}


def content(table):
    key, size, labels = table.require(["id", "size", "labels"])
    sizes = [None if math.isnan(value) else value for value in table.numbers(size)]
    return table.text(key), sizes, table.text(labels)


EXPECTED = ["007", "NA", "3"], [1.5, -0.25, None], ["a,b", "é", "c"]


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(save, form):
    assert content(read_table(save(SAVED[form]))) == EXPECTED


def test_parquet_and_npz(tmp_path):
    ids, sizes, labels = EXPECTED
    columns = {"id": ids, "size": sizes, "labels": pa.array(labels).dictionary_encode()}
    columns |= {"v": [[1.0, 2.0], None, [5.0, 6.0]], "tags": [[1], [], [2, 3]], "s": [{"a": 1}] * 3}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert content(table) == EXPECTED
    assert np.array_equal(table.numbers("v[1]"), [2, np.nan, 6], equal_nan=True)
    assert (table.nominal, table.columns["tags"].to_pylist()) == (
        {"labels"},
        [["1"], [], ["2", "3"]],
    )

    matrix = np.array([[1.5, 0], [-0.25, 0], [np.nan, 0]], ">f4")
    np.savez(tmp_path / "a.npz", id=ids, X=matrix, feature_names=["size", "b"], labels=labels, n=3)
    assert content(read_table(tmp_path / "a.npz")) == EXPECTED
    np.savez(tmp_path / "b.npz", labels=np.array([[1], []], object))
    with pytest.raises(ValueError, match="pickled objects, which are never loaded"):
        read_table(tmp_path / "b.npz")
    for name in "a.parquet", "a.npz":
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
        with pytest.raises(ValueError, match=f"{name}: not a whole"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;x\n1;1.234,5\n2;2.000\n", [1234.5, 2000]),
        ("a;x\n1;1,234\n2;2\n", [1.234, 2]),
        ("a;x\n1;1 234,5\n2;1,5E+02\n", [1234.5, 150]),
        ('a,x\n0.5,"1,234"\n2,$7\n', [1234, 7]),
        ("a,x\n1,1.234\n2,2.000\n", [1.234, 2]),
        ("a\tx\n1\t0,5\n2\t0.5\n", [0.5, 0.5]),
        ('a,x\n1,"1,234"\n2,7\n', "line 2: '1,234' in the column 'x' may have a decimal mark"),
        ("a;x\n0,5;7\n2;1.234\n", "line 3: '1.234' in the column 'x' may have a decimal mark"),
        ("a\tx\n0.5\t1,5\n2\t2.345\n", "line 3: '2.345' in the column 'x' may have a decimal"),
        ("a,x\n1,2\n\n2,-inf\n", "line 4: '-inf' in the column 'x' is not finite"),
        ("a,x\n1,1e39\n", "line 2: '1e39' in the column 'x' is not finite"),
        ('a,x\n"1\n1",2\n2,<5\n', "line 4: '<5' in the column 'x' is no number"),
        ("a,x\n1,2\n3,4\n2,0,5\n", "line 4: 3 cells, but the header has 2"),
        ("a,x,b\n1,2,3\n4,5,6\n2,0", "line 4: 2 cells, but the header has 3"),
        ("a,x,b\nr,1,2,3\ns,4,5,6\n", "line 2: 4 cells, but the header has 3"),
        ('a,x\n1,2\n"3,4\n5,6\n', "line 3: a quote is opened and not closed"),
        ('a\tx\n"3\t4\n5" pipe\t6\n7\t8\n', "line 2: a quote is opened and not closed"),
        ('a\tx\n5" pipe\t4\n6" pipe\t6\n', [4, 6]),
        ("Survey, March, 2024\na,b,c,d,x\n1,2,3,4,5\n1,2,3,4,6\n", [5, 6]),
        ("a,x\n", "no rows"),
        ("@relation r\n@attribute x numeric\n", "no @data line"),
        ("@relation r\n@attribute x numeric\n@data\n1\n2,3\n", "line 5: 2 values for 1 attr"),
        ("@relation r\n@attribute x numeric\n@data\n1\nlow\n", "line 5: 'low' in the column 'x'"),
        ("@relation r\n@attribute x numeric\n@data\n{}\n{ 0  2 }\n", [0, 2]),
        ("@relation r\n@attribute x numeric\n@data\n{}\n{1 2}\n", "line 5: no attribute has the"),
        ("@relation r\n@attribute x numeric\n@data\n{0 1}\n{0 2", "line 5: expected the line to"),
        ("@relation r\n@attribute x numeric\n@data\n{0 1}, {3}", "row weights are not supported"),
        ("@relation r\n@attribute x relational\n", "line 2: attributes of the type relational"),
    ],
)
def test_numbers_are_read_or_refused_with_their_line(save, text, expected):
    if isinstance(expected, list):
        assert read_table(save(text)).numbers("x").tolist() == expected
        return
    with pytest.raises(ValueError, match=f"file.txt.*{expected}"):
        read_table(save(text)).numbers("x")


@given(
    st.lists(st.lists(st.text('a1 ,;\t"|.\n', max_size=5), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, cells, separator):
    cells = [["x", "y"], *([f"a{cell}a".replace("\n", "a\na") for cell in row] for row in cells)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["p", "q"], *cells])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    table = read_table(path)
    assert [list(row) for row in zip(table.text("p"), table.text("q"), strict=True)] == cells


def test_parts_are_bounded_and_join_to_the_whole(save, monkeypatch):
    monkeypatch.setattr(delimited, "PART_CELLS", 4)
    monkeypatch.setattr(delimited, "_PART_ROWS", 1)
    for text in CLEAN, DENSE, SPARSE:
        assert len(list(stream_table(save(text)))) > 1
        assert content(read_table(save(text))) == EXPECTED
    monkeypatch.setattr(table_module, "MAX_CELLS", 8)
    with pytest.raises(ValueError, match="12 cells or more; the limit is 8"):
        read_table(save(CLEAN))


TREE = {("pet", "cat"), ("pet", "dog"), ("dog", "small dog")}
EDGES = {
    "no header": "pet,cat\nPet,dog\nDOG,small dog\n",
    "arrows": "pet -> cat\npet -> dog\ndog -> small dog\n",
    "child first": "Pets of 2024\nChild;Parent\ncat;pet\ndog;pet\nsmall dog;dog\npet;\n",
    "ids": "id\tname\tparent_id\npet\tPet\tNULL\ncat\tCat\tpet\ndog\tDog\tpet\nsmall dog\t\tdog\n",
    "subcategories": "category,subcategory\npet,cat\npet,dog\ndog,small dog\npet,small dog\n",
    "src": "src,dst\npet,cat\npet,dog\ndog,small dog\n",
    "Mulan": '<labels xmlns="x"><label name="pet"><label name="cat"/><label name="dog">'
    '<label name="small dog"/></label></label></labels>',
}


def covers(poset):
    return {(poset.elements[a], poset.elements[b]) for a, b in poset.covers.T}


@pytest.mark.parametrize("form", EDGES)
def test_edge_lists(save, form):
    poset = read_taxonomy(save(EDGES[form])).poset
    assert (covers(poset), len(poset)) == (TREE, 4)


@pytest.mark.parametrize(
    "text",
    [
        "# version 1\nFood, Drink\nFood, Drink > Tea\nToys > Tea\n",
        'path\n"Food, Drink > Tea"\nToys > Tea\n',
        'level 1,level 2\n"Food, Drink",Tea\nToys,Tea\nToys,\n',
        'level 1,level 2\n"Food, Drink",\n,Tea\nToys,Tea\n,Tea\n',
        "Food, Drink\n\tTea\nToys\n\tTea\n",
        "- Food, Drink:\n  - Tea\n - Toys\n    - Tea\n",
    ],
)
def test_lists_of_paths_keep_one_name_under_two_parents_apart(save, text):
    poset = read_taxonomy(save(text)).poset
    assert covers(poset) == {("Food, Drink", "Food, Drink > Tea"), ("Toys", "Toys > Tea")}
    assert len(poset) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cat,pet\ndog,pet\n", "more roots than leaves; add a header"),
        ("parent,child\na,b\nb,a\n", "the cycle"),
        ("a,b,c\na,b,d\n", "line 1: 3 cells"),
        ("<labels><label name='a'>", "not well-formed XML"),
    ],
)
def test_hierarchies_that_are_refused(save, text, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"):
        read_taxonomy(save(text))


def whole_table(path):
    table = read_table(path)
    return [(table.text(name), table.parse(name)) for name in table.names]


FUZZED = {
    "CSV": (whole_table, SAVED["title"]),
    "Excel": (whole_table, SAVED["Excel"]),
    "dense": (whole_table, DENSE),
    "sparse": (whole_table, SPARSE),
    "bare": (whole_table, "@attribute a real\n@attribute b {x,y}\n@data\n{0 1,1 y}\n{1 x}\n"),
    "Clus": (whole_table, "@attribute a real\n@attribute c hierarchical 1,1/2\n@data\n1,1/2@1\n"),
    **{form: (read_taxonomy, EDGES[form]) for form in ("arrows", "ids", "Mulan")},
    "outline": (read_taxonomy, "a\n  b\n    c\n  d\n"),
    "levels": (read_taxonomy, "l1,l2\na,b\n,c\n"),
    "paths": (read_taxonomy, "path\na/b\na/c/d\n"),
}
ROUNDS = 150
PIECES = [*"\t\n\r ,;|\"'#>/@?-.[]{}\\%0é٣\0\x0c\u2028", "", "", "9" * 30, "@data", "->"]


@pytest.mark.parametrize("kind", FUZZED)
def test_a_damaged_file_is_read_or_refused_in_a_line_that_names_it(save, kind):
    read, sample = FUZZED[kind]
    generator, messages = random.Random(0), []
    for _ in range(ROUNDS):
        text = sample
        for _ in range(generator.randint(1, 4)):
            start = generator.randint(0, len(text))
            end = start + generator.choice([0, 0, 0, 1, 5, 20, 999])
            text = text[:start] + generator.choice(PIECES) + text[end:]
        try:
            read(save(text))
        except ValueError as error:
            messages.append(str(error))
    assert 0 < len(messages) < ROUNDS
    assert [text for text in messages if "file.txt" not in text or text.count("\n") > 1] == []
