import json

from experiments import heads
from poset_sol.tasks.checkpoint import read_checkpoint
from tests import miniature


def test_the_heads_get_equal_budgets_and_the_test_split_waits_until_asked(tmp_path):
    root = miniature.write_cafa3(tmp_path / "data")
    given = ["--root", root, "--ontology", root / "go.obo", "--output", tmp_path, "--seeds", 1]
    given += ["--embeddings", miniature.write_embeddings(tmp_path / "e.npz"), "--epochs", 3]
    given = [str(flag) for flag in [*given, "--full", 2, "--rare", 15, "--reduced", 15]]
    folders = {head: tmp_path / head / "seed1" for head in heads.HEADS}

    heads.main([*given, "--validation_only"])
    assert all("test" not in (folder / "scores.json").read_text() for folder in folders.values())
    saved = [read_checkpoint(folder / "best.ckpt") for folder in folders.values()]
    models = [each["poset_sol"]["model"]["init_args"] for each in saved]
    assert len({model.pop("head")["class_path"] for model in models}) == 4
    assert models == [models[0]] * 4
    assert [each["global_step"] for each in saved] == [3] * 4

    heads.main(given)
    rare = {
        head: json.loads((folder / "scores.json").read_text())["test/rare"]
        for head, folder in folders.items()
    }
    [row] = [line for line in (tmp_path / "tables.md").open() if "| Lattice less Flat" in line]
    assert row.endswith(f"| {rare['lattice'] - rare['flat']:+.3f} |\n")
