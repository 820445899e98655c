"""Threads, forks, recycled memory and the cache of compiled kernels."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import poset_sol as ps
from poset_sol.nn import MeetConv
from poset_sol.transform import max_above
from poset_sol.transform.cpu import memory, threads

POSET = ps.permutations(6)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def step(conv, x):
    y = conv(x)
    return [y, max_above(x, POSET), *torch.autograd.grad(y, [x, *conv.parameters()], y.detach())]


@pytest.mark.parametrize("shape", [(1, 64, 64), (32, 16, 16), (45, 1, 1), (11, 3, 7), (96, 16, 16)])
def test_any_number_of_threads_gives_the_same_result(shape, set_threads, monkeypatch):
    conv = MeetConv(POSET, *shape[1:], domain="lattice")
    torch.nn.init.normal_(conv.weight)
    x = torch.randn(shape[0], len(POSET), shape[1], requires_grad=True)
    set_threads(1)
    assert threads.count(10**9) == 1
    expected = step(conv.double(), x.double())
    conv.float()
    # Shares of the work may outnumber the threads that run them.
    for shares in 1, 2, 3, 7, 64:
        monkeypatch.setattr(threads, "limit", lambda shares=shares: shares)
        actual = step(conv, x)
        assert all((a - b).norm() < 1e-4 * b.norm() for a, b in zip(actual, expected, strict=True))
        assert all(map(torch.equal, actual, step(conv, x)))


def test_forked_workers_can_transform_after_the_parent_has(set_threads):
    set_threads(2)
    x = torch.randn(2, 64, len(POSET), 4)
    expected = ps.zeta(x, POSET)

    def collate(batch):
        torch.set_num_threads(2)
        result = ps.zeta(batch[0], POSET)
        torch.set_num_threads(1)
        return result

    loader = DataLoader(
        x, collate_fn=collate, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert torch.equal(torch.stack(list(loader)), expected)


def test_python_threads_can_share_a_layer():
    conv, signals = MeetConv(POSET, 16, 16), torch.randn(12, 8, len(POSET), 16)
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, list(pool.map(conv, signals)), map(conv, signals)))


def test_memory_is_reused_only_after_its_last_view_has_died():
    memory.release()
    x = torch.randn(8, len(POSET), 16)
    view = ps.zeta(x, POSET)[1:].detach()[0].numpy()
    kept, address = view.copy(), view.ctypes.data - x[0].nbytes
    assert ps.moebius(x, POSET).data_ptr() != address
    assert np.array_equal(view, kept)
    del view
    assert ps.moebius(x, POSET).data_ptr() == address


def test_idle_memory_is_bounded():
    arrays = [memory.array(memory.MAX_IDLE_BYTES // 3, np.dtype(np.uint8)) for _ in range(6)]
    arrays.clear()
    assert 0 < sum(map(len, memory._idle.values())) <= memory.MAX_IDLE_BYTES


def test_stale_memory_never_reaches_a_result(monkeypatch):
    conv = MeetConv(POSET, 3, 5), MeetConv(POSET, 1, 1), MeetConv(POSET, 3, 3, weights="depthwise")
    signals = [torch.randn(37, len(POSET), c.in_channels, requires_grad=True) for c in conv]
    expected, fresh = list(map(step, conv, signals)), memory.array

    def poisoned(length, dtype):
        array = fresh(length, dtype)
        array.view(np.uint8).fill(255)
        return array

    monkeypatch.setattr(memory, "array", poisoned)
    torch.testing.assert_close(list(map(step, conv, signals)), expected, rtol=0, atol=0)


def run(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_new_process_reuses_the_kernels_and_keeps_its_threads_and_imports():
    MeetConv(POSET, 2, 2)(torch.ones(720, 2))
    code = """
import sys, torch, poset_sol as ps, poset_sol.heads
from poset_sol.nn import MeetConv
print("numba" in sys.modules)
torch.set_num_threads(1)
MeetConv(ps.permutations(6), 2, 2)(torch.ones(720, 2))
from poset_sol.transform.cpu.passes import convolve
print(torch.get_num_threads(), len(convolve.stats.cache_hits), len(convolve.stats.cache_misses))
print(any(name in sys.modules for name in ("pytorch_lightning", "torch_geometric")))
"""
    assert run(code) == ["False", "1", "1", "0", "False"]


def test_a_read_only_install_caches_in_the_users_folder(tmp_path):
    (tmp_path / "__pycache__").write_text("")  # Unlike permissions, this also stops root.
    (tmp_path / "kernel.py").write_text(
        "from poset_sol.order.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n"
    )
    code = "from kernel import double; print(double(2), len(double.stats.cache_hits))"
    home = {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(code, **home), run(code, **home)] == [["4", "0"], ["4", "1"]]
    nowhere = {**home, "XDG_CACHE_HOME": str(tmp_path / "__pycache__")}
    assert run(code, **nowhere) == ["4", "0"]
