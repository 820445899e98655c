import gzip

import networkx as nx
import obonet
import pytest

from poset_sol.io import obo
from poset_sol.io.obo import read_obo, read_ontology
from tests.io.samples import OBO, go


def covers(poset):
    return set(poset.to_networkx().edges)


def test_is_a_and_part_of_inside_one_namespace(ontology):
    function = {(go(1), go(2)), (go(1), go(3)), (go(2), go(4)), (go(3), go(4))}
    assert covers(ontology.poset("molecular_function")) == function
    assert covers(ontology.poset()) == function | {(go(11), go(12))}
    assert ontology.poset().minimal() == [go(1), go(11)]
    assert ontology.namespaces == ("biological_process", "molecular_function")
    assert ontology.release == "releases/2020-01-01"
    assert ontology.name(go(3)) == "catalysis"


@pytest.mark.parametrize("alias", ["MFO", "mf", "F", "Molecular Function", "molecular-function"])
def test_namespace_aliases(ontology, alias):
    assert ontology.find_namespace(alias) == "molecular_function"


def test_an_unknown_namespace_lists_the_known(ontology):
    with pytest.raises(ValueError, match="biological_process, molecular_function"):
        ontology.poset("CCO")


def test_old_ids(ontology):
    old = [go(2), go(20), go(5), "go_0000020", go(7), go(99)]
    assert [ontology.resolve(term) for term in old] == [go(2)] * 4 + [None] * 2
    assert ontology.current(go(5), replace_obsolete=False) == ()


def test_replacements_may_branch_and_loop(save):
    text = OBO.replace("consider:", f"replaced_by: {go(7)}\nreplaced_by: {go(12)}\nreplaced_by:")
    assert read_ontology(save(text)).current(go(7)) == (go(12), go(3))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.partition("\n")[2],
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n", " \n  "),
        lambda text: text.replace("part_of GO", "BFO:0000050\tGO"),
        lambda text: text.replace(f"is_a: {go(2)}", f"is_a: {go(20)}"),
        lambda text: text.replace(
            f"is_a: {go(2)}", f"is_a: {go(2)}\nis_a: BFO:1\nis_obsolete: false"
        ),
        lambda text: text + "\n[Annotation]\nid: x\ndata-version: other\n",
        lambda text: text.rstrip(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_other_spellings_of_one_file(save, ontology, change):
    other = read_ontology(save(change(OBO)))
    assert other.poset() == ontology.poset()
    assert (other.release, other.namespaces) == (ontology.release, ontology.namespaces)
    assert list(map(other.name, other.poset())) == list(map(ontology.name, ontology.poset()))


def test_a_bare_ontology(save):
    text = '[Term]\nid: cat\nname: \\"f\\{x\\}\\" \\! é {a=b} ! c\nis_a: pet\n[Term]\nid: pet\n'
    ontology = read_ontology(save(text))
    assert covers(ontology.poset()) == {("pet", "cat")}
    assert [ontology.name("cat"), ontology.name("pet")] == ['"f{x}" ! é', "pet"]
    assert (ontology.release, ontology.namespaces) == (None, ("default",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OBO[: OBO.index("[Term]\nid: GO:0000011")], "line 22: parent 'GO:0000012' is not defined"),
        (OBO[: OBO.index("ing on")], "line 14: .*truncated"),
        (OBO[: OBO.index("e: binding")], "line 12: .*truncated"),
        (OBO[: OBO.index("2\nname: binding")], "line 11: .*truncated"),
        (OBO.replace("id: GO:0000003", "id: GO:0000002"), "line 18: GO:0000002 is defined twice"),
        (OBO.replace("id: GO:0000003\n", ""), "line 18: a term has no id"),
        (OBO.replace("has_part", "part_of"), "cycle GO:"),
        ("<html></html>", "expected an OBO file"),
    ],
    ids=range(8),
)
def test_damage_is_named(save, text, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"):
        read_obo(save(text))


def test_the_size_limit(save, monkeypatch):
    monkeypatch.setattr(obo, "MAX_CHARACTERS", 100)
    with pytest.raises(ValueError, match="at most 100 characters"):
        read_obo(save(OBO))


def test_the_gene_ontology_agrees_with_obonets_whole_graph(shared_data):
    path = shared_data / "go" / "go_2019-01-27.obo.gz"
    ontology, graph = read_ontology(path), obonet.read_obo(path)
    assert {term: ontology.name(term) for term in ontology.poset()} == dict(
        graph.nodes(data="name")
    )
    assert [len(ontology.poset(name)) for name in ("BP", "MF")] == [29_694, 11_113]
    function = {
        term for term, name in graph.nodes(data="namespace") if name == "molecular_function"
    }
    links = nx.DiGraph(
        (parent, child)
        for child, parent, kind in graph.subgraph(function).edges
        if kind in ("is_a", "part_of")
    )
    assert covers(ontology.poset("MF")) == set(nx.transitive_reduction(links).edges)
