import json
import os
import subprocess
import sys

import pytest

from tests.miniature import cli, read_scores, write

# Lightning starts the second process by running the script again, so one launch serves them all.
SCRIPT = """
import json, sys
from poset_sol.cli import main
for args in json.loads(sys.argv[1]):
    main([*args, "--trainer.devices=2", "--trainer.strategy=ddp"])
"""


def test_two_processes_give_the_results_of_one(run, tmp_path):
    def commands(folder):
        given = ["--config", run.config, "--trainer.default_root_dir", folder]
        given += ["--ckpt_path", tmp_path / "two" / "best.ckpt"]
        return [
            ["validate", *given, "--data.batch_size=6"],  # Three batches.
            ["test", *given],  # One batch, so a process gets nothing.
            ["predict", *given, "--input", run.fasta, "--output", folder / "p.tsv"],
        ]

    one, two = tmp_path / "one", tmp_path / "two"
    fit = ["fit", "--config", run.config, "--trainer.default_root_dir", two, "--data.batch_size=7"]
    script = write(tmp_path / "launch.py", SCRIPT)
    launch = [sys.executable, script, json.dumps([fit, *commands(two)], default=str)]
    threads = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    subprocess.run(launch, check=True, timeout=300, env=os.environ | threads)
    for args in commands(one):
        cli(*args)

    for name in ("val_metrics.json", "metrics.json"):
        expected, found = (json.loads((folder / name).read_text()) for folder in (one, two))
        assert found == pytest.approx(expected, rel=1e-5)
    [log] = two.rglob("metrics.csv")
    header, *rows = (line.split(",") for line in log.read_text().splitlines())
    assert {row[header.index("val/samples")] for row in rows} == {"16.0"}
    expected, found = read_scores(one / "p.tsv"), read_scores(two / "p.tsv")
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert found == pytest.approx(expected, abs=1.1e-4)
