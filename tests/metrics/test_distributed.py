"""Real processes, of which one gets no sample, agree to the bit with a single process."""

import subprocess
import sys
from pathlib import Path

import torch
from torch import distributed

from poset_sol.metrics import F1, Fmax, InconsistencyRate, Smin
from poset_sol.metrics.average_precision import AUPRC, MeanAveragePrecision
from poset_sol.metrics.f1 import MacroF1
from poset_sol.metrics.hierarchical import HierarchicalF1
from poset_sol.metrics.subset_accuracy import SubsetAccuracy
from poset_sol.order import chain


def results(rows):
    scores, noise = torch.rand(2, 9, 6, generator=torch.Generator().manual_seed(0))
    fmax, rate = Fmax(), InconsistencyRate(chain(6))
    metrics = [fmax, Smin(noise[0]), F1(), MacroF1(6), HierarchicalF1(chain(6)), SubsetAccuracy()]
    metrics += [AUPRC(), MeanAveragePrecision()]
    for row in rows:
        for metric in metrics:
            metric.update(scores[[row]], (noise < scores)[[row]])
        rate.update(scores[[row]])
    return [fmax.best_threshold(), *(metric.compute().item() for metric in (*metrics, rate))]


def worker(rank, store, expected):
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=3)
    assert results([range(7), range(7, 9), []][rank]) == expected
    distributed.destroy_process_group()


def test_three_processes(tmp_path):
    # A fresh interpreter, which can fork safely, pays for the imports once.
    command = [
        sys.executable,
        "-m",
        "tests.metrics.test_distributed",
        (tmp_path / "store").as_uri(),
    ]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, timeout=120)
    assert run.returncode == 0, run.stderr.decode()


if __name__ == "__main__":
    torch.set_num_threads(1)
    arguments = sys.argv[1], results(range(9))
    torch.multiprocessing.start_processes(worker, arguments, nprocs=3, start_method="fork")
