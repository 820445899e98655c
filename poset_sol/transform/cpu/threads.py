"""Running a kernel on as many threads as torch uses."""

import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any

import numba
import torch

# Below this many entries for each thread, waking it costs more than it saves.
_GRAIN = 2**14

_state = {"forked": False}
_one_at_a_time = threading.Lock()


def limit() -> int:
    """How many threads there are."""
    return 1 if _state["forked"] else _team()


def count(entries: int, available: int | None = None) -> int:
    """How many threads to use on a job of this size."""
    return max(1, min(available or limit(), entries // _GRAIN))


def launch(kernel: Callable[..., None], threads: int, *args: Any) -> None:
    """Call ``kernel(threads, *args)`` with numba's threads set up like torch's."""
    shared = _start()
    if threads == 1:
        return kernel(1, *args)
    # Keeping the size of torch's team spares OpenMP from ending and starting threads.
    before, team = numba.get_num_threads(), _team()
    if team != before:
        numba.set_num_threads(team)
    try:
        with nullcontext() if shared else _one_at_a_time:
            return kernel(threads, *args)
    finally:
        if team != before:
            numba.set_num_threads(before)


def _team() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _start() -> bool:
    """Start numba's threads, and say whether several Python threads may use them at once."""
    threads = torch.get_num_threads()
    numba.get_num_threads()
    if torch.get_num_threads() != threads:  # numba sets the OpenMP runtime that torch shares.
        torch.set_num_threads(threads)
    # OpenMP does not survive a fork, as into a DataLoader worker.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _state.update(forked=True))
    return numba.threading_layer() != "workqueue"
