from experiments import cafa3_best
from tests import miniature
from tests.homology.families import families, needs_diamond, write_language_model


@needs_diamond
def test_the_ablation_runs_and_resumes(tmp_path, monkeypatch):
    made = families(20, 6)
    targets = {name: made.pop(name) for name in list(made)[::6]}
    root = miniature.write_cafa3(tmp_path / "data", made)
    truth = "".join(f"{name}\t{terms[0]}\n" for name, (_, terms) in targets.items())
    miniature.write(root / "cafa3_targets.fasta.gz", miniature.fasta(targets))
    miniature.write(root / "leafonly_MFO.txt.gz", truth)
    miniature.write(root / "mfo_all_type1.txt.gz", "\n".join(list(targets)[:9]))
    args = ["--root", root, "--ontology", root / "go.obo", "--output", tmp_path, "--seeds", 0]
    args += ["--data.language_model", write_language_model(tmp_path / "model"), *miniature.QUIET]
    args += ["--trainer.max_epochs=5", "--model.encoder.hidden=[8]", "--model.sensitivity=default"]

    cafa3_best.main(list(map(str, args)))
    table = (tmp_path / "table.md").read_text()
    fmax = [float(line.split("|")[3]) for line in table.splitlines()[2:]]
    assert max(fmax[:3]) < 0.9 < min(fmax[3:])  # Only homology can tell these families' terms.

    monkeypatch.delattr(cafa3_best, "poset_sol")
    cafa3_best.main(list(map(str, args)))
    assert (tmp_path / "table.md").read_text() == table
