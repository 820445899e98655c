import json
import random

from benchmarks import consistency
from experiments import hierarchies

PATHS = ["1/1", "1/2", "2"]


def write_arff(path, count):
    rng = random.Random(count)
    lines = ["@RELATION r", "@ATTRIBUTE x numeric", "@ATTRIBUTE class hierarchical 1,1/1,1/2,2"]
    rows = [f"{row % 3 + rng.gauss(0, 1):.3f},{PATHS[row % 3]}" for row in range(count)]
    path.write_text("\n".join([*lines, "@DATA", *rows]))


def test_the_rescored_network_is_the_flat_baseline_and_nothing_runs_twice(tmp_path):
    for split, count in {"train": 30, "valid": 12, "test": 21}.items():
        write_arff(tmp_path / f"eisen_FUN.{split}.arff", count)
    flags = [f"--root={tmp_path}", f"--output={tmp_path}", "--trainer.max_epochs=2"]
    flags += ["--sets", "eisen_FUN", "--seeds", "3", "--variants", "recipe", "flat"]
    hierarchies.main(flags)
    [ours], [unvoted], [flat] = (
        hierarchies.results(tmp_path, "eisen_FUN", variant).values()
        for variant in ("recipe", "no vote", "flat")
    )
    assert abs(unvoted - flat) < 1e-6
    row = f"| eisen_FUN | 0.306 | {ours:.4f} | {ours - 0.306:+.4f} | 1 | 0 |"
    assert row in (tmp_path / "tables.md").read_text()

    folder = tmp_path / "eisen_FUN/recipe/seed3"
    assert json.loads((folder / "metrics.json").read_text())["test/samples"] == 21
    (folder / "best.ckpt").unlink()
    hierarchies.main(flags)
    assert not (folder / "best.ckpt").exists()


def test_the_peers_of_the_consistency_benchmark_compute_what_we_do(capsys):
    consistency.main(["--orders", "DAG 30", "--batches", "3", "--seconds", "1e-6"])  # Or it raises.
    assert capsys.readouterr().out.count("| DAG 30 |") == 2
