import pytest
import torch

from poset_sol.datamodules import ProteinDataModule
from poset_sol.evaluate import evaluate
from poset_sol.tasks.scores import MultiLabelScores
from tests import miniature
from tests.miniature import CC, MF, TERMS, write

MADE = miniature.proteins()


def annotations(path, ids):
    return write(path, "".join(f"{name}\t{term}\n" for name in ids for term in MADE[name][1]))


@pytest.mark.parametrize("from_file", [False, True])
def test_a_pass_gives_the_figures_of_evaluate(tmp_path, from_file):
    root = miniature.write_cafa3(tmp_path)
    bits = [f"{term.lower()}\t{int(term[-2:]) / 7}\n" for term in TERMS if TERMS[term][1]]
    ia = write(tmp_path / "IA.txt", "".join(bits)) if from_file else None
    data = ProteinDataModule(root, min_count=8, fractions=(0.4, 0.3, 0.3), ia=ia)
    poset, test = data.schema.poset, data.sets["test"]
    assert test.missing_bits.any()

    batch = test[range(len(test))]
    noise = torch.rand(batch.target.shape, generator=torch.Generator().manual_seed(0))
    own = 0.7 * noise.double() + 0.3 * batch.target
    above = torch.tensor(
        [[a in miniature.ancestors(b) for b in poset.elements] for a in poset.elements]
    )
    outputs = (own[:, None] * above).amax(2)
    scores = MultiLabelScores(data.schema)
    scores.update(outputs, batch)
    found, _ = scores.compute()

    rows = [
        f"{name}\t{term}\t{value}\n"
        for name, values in zip(test.ids, outputs.tolist(), strict=True)
        for term, value in zip(poset.elements, values, strict=True)
    ]
    expected = evaluate(
        root / "go.obo",
        annotations(tmp_path / "truth.tsv", test.ids),
        write(tmp_path / "scores.tsv", "".join(rows)),
        ia=ia,
        ia_annotations=None if ia else annotations(tmp_path / "train.tsv", data.sets["train"].ids),
        bootstrap=0,
    )
    for namespace in (MF, CC):
        for key in ("fmax", "wfmax", "smin"):
            assert found[f"{key}/{namespace}"] == pytest.approx(expected[namespace][key], abs=1e-6)
    assert found["smin"] == pytest.approx((expected[MF]["smin"] + expected[CC]["smin"]) / 2)


def test_accretion_for_another_ontology_is_refused(tmp_path):
    ia = write(tmp_path / "IA.txt", "HP:0000118\t1.5\n")
    with pytest.raises(ValueError, match="gives no annotated term a weight"):
        ProteinDataModule(miniature.write_cafa3(tmp_path), ia=ia).load()
