"""Timing several contenders in one run, and their peak memory."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from poset_sol.transform.cpu import memory

Step = Callable[[], object]


def milliseconds(steps: dict[str, Step], device: str, seconds: float) -> dict[str, float]:
    """Median times. Contenders take turns in three rounds, each after an uncounted call."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(3):
        for name, step in steps.items():
            if times[name] and min(times[name]) > 4 * seconds:
                continue
            _timed(step, device)
            spent = 0.0
            while spent < seconds / 3:
                times[name].append(_timed(step, device))
                spent += times[name][-1]
    return {name: 1e3 * statistics.median(values) for name, values in times.items()}


def peak_megabytes(step: Step, device: str) -> float:
    """How far one step raises the resident memory (on Linux), or a GPU's allocated memory."""
    step()  # Whatever compiles on first use is not counted.
    gc.collect()
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    memory.release()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    step()
    return (resident_bytes("VmHWM") - before) / 1e6


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def keep_heap() -> None:
    """Make glibc keep freed memory, which spares the peers the page faults of fresh tensors."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def _timed(step: Step, device: str) -> float:
    start = time.perf_counter()
    step()
    if device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter() - start
