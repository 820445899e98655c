import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from cafaeval.evaluation import cafa_eval

from poset_sol.evaluate import evaluate, summary
from poset_sol.io.annotations import read_annotations, resolve_annotations
from poset_sol.io.obo import read_obo, read_ontology
from poset_sol.io.predictions import prediction_writer
from poset_sol.metrics import AUPR, Fmax, scoring
from tests.io.samples import OBO, gaf_row, go

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")


def generate(folder, seed, proteins=40):
    """Two random namespaces, with old, obsolete and unknown ids, repeats and unscored proteins."""
    random = np.random.default_rng(seed)
    stanzas = [f"id: {go(60)}\nnamespace: n0\nis_obsolete: true\nreplaced_by: {go(10)}\n"]
    for i in random.permutation(50):
        stanzas.append(f"id: {go(i)}\nname: t\nnamespace: n{i % 2}\nalt_id: {go(100 + i)}\n")
        for parent in random.integers(i, size=3) if i else ():
            link = random.choice(["is_a:", "relationship: part_of", "relationship: regulates"])
            stanzas[-1] += f"{link} {go(parent)} ! t\n"
    ids = [go(i) for i in [*range(50), 60, 61, *range(140, 150)]]
    truth = [
        (f"p{p}", t) for p in range(proteins) for t in random.choice(ids, random.integers(1, 4))
    ]
    guesses = [(f"p{p}", t) for p in range(3, proteins + 3) for t in random.choice(ids, 8)]
    scored = [(*row, random.uniform(0, 0.6)) for row in guesses]
    scored += [(*row, random.uniform(0, 0.9)) for row in truth[10::2]]
    (folder / "predictions").mkdir()
    files = {
        "ontology": ("go.obo", [f"\n[Term]\n{stanza}" for stanza in stanzas]),
        "truth": ("truth.tsv", [f"{p}\t{t}\n" for p, t in truth]),
        "predictions": ("predictions/p.tsv", [f"{p}\t{t}\t{s:.2f}\n" for p, t, s in scored]),
        "ia": ("ia.tsv", [f"{t}\t{max(random.normal(2, 2), 0)}\n" for t in ids[3:]]),
    }
    for name, lines in files.values():
        (folder / name).write_text("".join(lines))
    return {key: folder / name for key, (name, _) in files.items()}


def assert_as_cafaeval(files, include_roots=False):
    results = evaluate(**files, include_roots=include_roots, bootstrap=0)
    paths = files["ontology"], str(files["predictions"].parent), files["truth"], files["ia"]
    table, _ = cafa_eval(*paths, no_orphans=not include_roots)
    assert set(results) == set(table.index.unique("ns"))
    for name, rows in table.groupby("ns"):
        expected = {
            "fmax": rows.f.max(),
            "threshold": rows.f.idxmax()[2],
            "precision": rows.pr[rows.f.idxmax()],
            "recall": rows.rc[rows.f.idxmax()],
            "wfmax": rows.f_w.max(),
            "smin": rows.s_w.min(),
            "smin_unweighted": rows.s.min(),
            "coverage": rows["cov"].max(),
        }
        assert {key: results[name][key] for key in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_cafaeval(tmp_path, monkeypatch, seed):
    if seed > 3:
        monkeypatch.setattr(scoring, "_PROTEINS_AT_ONCE", 7)
        monkeypatch.setattr(scoring, "_ROWS_AT_ONCE", 10)
    assert_as_cafaeval(generate(tmp_path, seed), include_roots=seed % 2)


@pytest.mark.parametrize("format", ["tsv", "cafa", "kaggle"])
def test_our_files_score_the_same_outside(tmp_path, format):
    files = generate(tmp_path, 0)
    poset = read_obo(files["ontology"])
    with prediction_writer(
        files["predictions"], poset, format=format, keywords=["a", "b"]
    ) as write:
        write([f"p{i}" for i in range(40)], np.random.default_rng(0).random((40, 50)) ** 4)
    assert_as_cafaeval(files)


def test_the_torchmetrics_give_the_same(tmp_path):
    files = generate(tmp_path, 1)
    ontology = read_ontology(files["ontology"])
    labels = resolve_annotations(read_annotations(files["truth"]), ontology)
    poset, target = labels.poset, labels.matrix.toarray()
    raw = (np.random.default_rng(0).random(target.shape) ** 6 * 0.8 + 0.2 * target).round(4)
    scores = np.stack([raw[:, [poset.index(u) for u in poset.up_set(t)]].max(1) for t in poset], 1)
    with prediction_writer(files["predictions"], poset) as write:
        write(labels.proteins, scores)
    for name, result in evaluate(**files, replace_obsolete=True).items():
        terms = [ontology.namespace(term) == name for term in poset]
        for key, kind in ("fmax", Fmax), ("aupr", AUPR):
            metric = kind(terms=terms, exclude=poset.ranks == 0)
            value = metric(torch.tensor(scores), torch.tensor(target)).item()
            assert value == pytest.approx(result[key], abs=1e-6)


@pytest.fixture
def small(tmp_path):
    """Run on the miniature ontology, with the files' contents given as text."""

    def small(truth="a GO:0000002\nb GO:0000003\n", predictions="a GO:0000002 0.9\n", **options):
        options |= {"ontology": OBO, "truth": truth, "predictions": predictions}
        for key in options.keys() & {
            "ontology",
            "truth",
            "predictions",
            "targets",
            "ia_annotations",
        }:
            (tmp_path / key).write_text(options[key])
            options[key] = tmp_path / key
        return evaluate(**options)

    return small


def test_roots_are_left_out_by_default(small):
    wrong = {"truth": f"a {go(2)}\n", "predictions": f"a {go(3)} 1\n"}
    assert small(**wrong)["molecular_function"]["fmax"] == 0
    assert small(**wrong, include_roots=True)["molecular_function"]["fmax"] == 0.5


def test_the_output_the_plot_and_the_summary(small, tmp_path):
    truth = f"a {go(2)}\nb {go(3)}\nb {go(12)}\nc {go(5)}\n"
    results = small(truth, output=tmp_path / "m.json", plot=tmp_path / "pr.png")
    assert json.loads((tmp_path / "m.json").read_text()) == results
    assert (tmp_path / "pr.png").read_bytes().startswith(b"\x89PNG")
    assert [(r["proteins"], r["coverage"]) for r in results.values()] == [(1, 0), (2, 0.5)]
    assert results["molecular_function"]["protocol"]["release"] == "releases/2020-01-01"
    assert "0.667 [0.000, 1.000]" in summary(results)
    assert "Dropped 1 truth rows with obsolete terms" in summary(results)


def test_filters(small):
    truth = gaf_row("a", go(2)) + gaf_row("b", go(3), "IEA") + gaf_row("a", go(12))
    for options in {"evidence": "experimental"}, {"targets": "a\n"}:
        [result] = small(truth, namespace="MFO", **options).values()
        assert (result["proteins"], result["fmax"]) == (1, 1)


def test_accretion_is_computed_from_the_truth_or_from_other_annotations(small):
    assert small()["molecular_function"]["smin"] == pytest.approx(np.log2(3 / 2) / 2)
    training = "".join(f"t{i} {go(2)}\n" for i in range(7))
    assert small(ia_annotations=training)["molecular_function"]["smin"] == pytest.approx(3 / 2)


def test_the_interval_is_the_binomials(small):
    """With 300 of 600 proteins predicted, a resample's coverage is Binomial(600, 1/2) / 600."""
    truth = [f"p{i:03} {go(2)}\n" for i in range(600)]
    predictions = "".join(f"p{i:03} {go(2)} 1\n" for i in range(300))
    [result] = small("".join(truth), predictions, bootstrap=3000).values()
    assert result["intervals"]["coverage"] == pytest.approx([0.46, 0.54], abs=0.004)
    assert [result] == list(small("".join(truth[::-1]), predictions, bootstrap=3000).values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": f"x {go(2)} 1\n"}, "predicts no term"),
        ({"truth": "a HP:1\n"}, "no annotation to score"),
        ({"namespace": "BP"}, "no annotation to score in BP"),
        ({"targets": "x\n"}, "after the filters"),
        ({"bootstrap": 10**9}, "bootstrap"),
        ({"ia": "x", "ia_annotations": "y"}, "not both"),
    ],
)
def test_refusals_write_nothing(small, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        small(output=tmp_path / "m.json", **options)
    assert not (tmp_path / "m.json").exists()


def test_an_input_is_never_overwritten(small, tmp_path):
    with pytest.raises(ValueError, match="given twice"):
        small(output=tmp_path / "predictions")


def test_it_runs_without_torch_or_matplotlib(tmp_path):
    files = {key: str(path) for key, path in generate(tmp_path, 0).items()}
    code = (
        f"import sys; from poset_sol.evaluate import evaluate; evaluate(**{files!r}); "
        "print({'torch', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
