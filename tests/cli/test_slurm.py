"""The shipped SLURM script, on two nodes over loopback, with stand-ins for srun and scontrol."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from pytorch_lightning import Callback

from tests.cli.test_fit import history, saved
from tests.cli.test_kills import ONE_THREAD
from tests.miniature import CONFIGS, write

SRUN = """#!/bin/bash
shift
for node in 0 1; do
    SLURM_NODEID=$node SLURM_PROCID=$node SLURM_LOCALID=0 "$@" & tasks+=($!)
done
echo "${tasks[@]}" > tasks
for task in "${tasks[@]}"; do wait $task || exit; done
"""
SCONTROL = """#!/bin/bash
echo "$@" > requeued
kill -KILL $(cat tasks)
"""


class OutOfTime(Callback):
    """Stand still in the second epoch, until the job has been requeued."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.current_epoch == 1 and not Path("requeued").exists():
            trainer.strategy.barrier()
            Path("standing").touch()
            time.sleep(300)


def test_a_job_on_two_nodes_is_requeued_and_goes_on(run, tmp_path):
    for name, text in ("srun", SRUN), ("scontrol", SCONTROL):
        write(tmp_path / "bin" / name, text).chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    job = {"JOB_ID": "7", "JOB_NUM_NODES": "2", "NTASKS": "2", "NTASKS_PER_NODE": "1"}
    environment = os.environ | ONE_THREAD | {f"SLURM_{name}": job[name] for name in job}
    environment |= {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "PATH": f"{tmp_path / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(CONFIGS.parent),
    }
    command = ["bash", CONFIGS / "cluster/fit.sbatch", "--config", run.config]
    command += ["--config", CONFIGS / "cluster/multi_gpu.yaml", "--trainer.accelerator=cpu"]
    command += [f"--trainer.callbacks={__name__}.OutOfTime"]

    with subprocess.Popen(command, cwd=tmp_path, env=environment) as first:
        while first.poll() is None and not (tmp_path / "standing").exists():
            time.sleep(0.1)
        first.send_signal(signal.SIGUSR1)
    folder = tmp_path / "runs" / "7"
    assert first.returncode
    assert (tmp_path / "requeued").read_text() == "requeue 7\n"
    assert saved(folder / "last.ckpt")["epoch"] == 0

    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=400)
    assert (folder / "best.ckpt").exists()
    assert history(folder, "val/samples") == [16] * 3  # No epoch twice, and no sample twice.
    assert saved(folder / "last.ckpt")["global_step"] == 3 * 2  # Four batches, on two nodes.
