import json
import os
import subprocess
import sys

import pytest

from tests.cli.test_kills import ONE_THREAD
from tests.miniature import QUIET, cli, read_scores, write
from tests.runs import RUNS

# Lightning starts the other processes by running the script again, so one launch serves them all.
SCRIPT = """
import json, sys
from poset_sol.cli import main
for args in json.loads(sys.argv[1]):
    main([*args, "--trainer.devices=2", "--trainer.strategy=ddp", *sys.argv[2:]])
"""
BATCH_SIZES = {1: 64, 2: 1, 3: 5}  # For each number of processes.


def scoring(flags, samples, folder, processes):
    output = folder / str(processes)
    given = [*flags, "--ckpt_path", folder / "best.ckpt", "--trainer.default_root_dir", output]
    return [
        ["test", *given, f"--data.batch_size={BATCH_SIZES[processes]}"],
        ["predict", *given, "--input", samples, "--output", output / "p.tsv"],
    ]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Every run, fitted by three processes, and then scored by three and by two."""
    root, runs = tmp_path_factory.mktemp("processes"), {}
    commands = {3: [], 2: []}
    for name, make in RUNS.items():
        (folder := root / name).mkdir()
        flags, samples = make(folder)
        flags = [*flags, *QUIET, "--trainer.accelerator=cpu"]
        runs[name] = flags, samples, folder
        commands[3].append(["fit", *flags, "--trainer.default_root_dir", folder])
        for processes, queue in commands.items():
            queue += scoring(*runs[name], processes)
    script = write(root / "launch.py", SCRIPT)
    # The cache is empty, so the processes also contend for everything that is built once.
    environment = {"POSET_SOL_CACHE": str(root / "cache"), "PYTHONPATH": os.getcwd()}
    for processes, queue in commands.items():
        launch = [sys.executable, script, json.dumps(queue, default=str)]
        launch.append(f"--trainer.devices={processes}")
        subprocess.run(launch, check=True, timeout=2000, env=os.environ | ONE_THREAD | environment)
    return runs


@pytest.mark.parametrize("name", RUNS)
def test_one_two_and_three_processes_give_the_same_results(fitted, name):
    flags, samples, folder = fitted[name]
    for args in scoring(flags, samples, folder, 1):
        cli(*args)
    metrics = json.loads((folder / "1/metrics.json").read_text())
    scores = read_scores(folder / "1/p.tsv")
    for other in folder / "2", folder / "3":
        found = json.loads((other / "metrics.json").read_text())
        assert found == pytest.approx(metrics, rel=1e-4, abs=1e-6)
        found = read_scores(other / "p.tsv")
        assert [name for name, _ in found] == [name for name, _ in scores]
        assert found == pytest.approx(scores, abs=1.1e-4)


@pytest.mark.parametrize("name", ["proteins", "own_classes", "label_sets", "rankings"])
def test_validation_inside_fit_counts_each_sample_once(fitted, name):
    flags, _, folder = fitted[name]
    cli("validate", *flags, "--trainer.default_root_dir", folder)
    alone = json.loads((folder / "val_metrics.json").read_text())
    [log] = folder.rglob("metrics.csv")
    header, *rows = (line.split(",") for line in log.read_text().splitlines())
    logged = [{key: float(row[header.index(key)] or "nan") for key in alone} for row in rows]
    assert pytest.approx(alone, rel=1e-4, abs=1e-6) in logged  # In the epoch that was best.


def test_predict_spawns_its_processes_too(run, tmp_path):
    given = ["predict", "--ckpt_path", run.best, "--input", run.fasta, "--trainer.accelerator=cpu"]
    cli(*given, "--output", tmp_path / "one.tsv")
    spawning = ["--trainer.devices=2", "--trainer.strategy=ddp_spawn", "--output=two.tsv"]
    command = [sys.executable, "-m", "poset_sol", *given, *spawning]
    subprocess.run(command, check=True, timeout=500, cwd=tmp_path, env=os.environ | ONE_THREAD)
    expected = read_scores(tmp_path / "one.tsv")
    assert read_scores(tmp_path / "two.tsv") == pytest.approx(expected, abs=1.1e-4)
