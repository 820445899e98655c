import os
import subprocess
import sys
from pathlib import Path

from tests.cli.test_fit import same_weights, saved

ONE_THREAD = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def test_a_fit_killed_at_any_moment_resumes_to_the_same_weights(run, tmp_path):
    # The loss only falls, so the second epoch is no new best, and patience then stops the run.
    flags = ["--checkpoint.monitor=val/loss", "--checkpoint.mode=max", "--patience=1"]
    flags += ["--config", run.config, "--trainer.logger=false", "--model.schedule=cosine"]
    command = [sys.executable, Path(__file__).with_name("killer.py"), tmp_path, *flags]
    subprocess.run(command, check=True, timeout=500, env=os.environ | ONE_THREAD)

    whole = tmp_path / "0"
    assert [saved(whole / name)["epoch"] for name in ("best.ckpt", "last.ckpt")] == [0, 1]
    assert len(list(tmp_path.iterdir())) >= 10  # Three checkpoints, twice each, and two renamings.
    for folder in tmp_path.iterdir():
        assert same_weights(folder / "best.ckpt", whole / "best.ckpt"), folder
        assert same_weights(folder / "last.ckpt", whole / "last.ckpt"), folder
        left = {path.name for path in folder.iterdir()} - {"best-previous-run.ckpt"}
        assert left == {"best.ckpt", "last.ckpt", "config.yaml"}, folder
