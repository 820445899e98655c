"""The backends for other devices. Without a GPU, Triton's kernels run in its interpreter."""

import os
import subprocess
import sys

import pytest
import torch

import poset_sol as ps
from poset_sol.heads.consistency import consistency_rule
from poset_sol.nn import JoinConv, MeetConv
from poset_sol.transform.levels import levels
from tests import oracles

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")

POSETS = [
    ps.Poset.from_edges(oracles.random_order(3, 24, 0.3)[1], range(24)),
    ps.Poset.from_edges([(0, leaf) for leaf in range(1, 9)]),
    ps.permutations(4),
    ps.powerset(1),
    ps.powerset(6),
    ps.chain(1),
    ps.chain(37),
]
if DEVICE == "cuda":
    POSETS += [ps.permutations(7), ps.powerset(12), ps.chain(1000)]


def outputs_and_gradients(conv, x, grad):
    x = x.to(conv.weight).requires_grad_()
    y = conv(x)
    return [y, *torch.autograd.grad(y, [x, *conv.parameters()], grad.to(y))]


@pytest.mark.parametrize("backend", ["triton", "torch", "dense"])
@pytest.mark.parametrize("poset", POSETS, ids=repr)
@pytest.mark.parametrize(
    ("layer", "dtype", "options"),
    [(MeetConv, torch.float32, {}), (JoinConv, torch.float64, {"weights": "by_rank", "hops": 2})],
)
def test_values_and_gradients_match_the_cpu_and_repeat_exactly(
    backend, poset, layer, dtype, options
):
    torch.manual_seed(0)
    reference = layer(poset, 3, 2, **options).double()
    torch.nn.init.normal_(reference.weight)
    conv = layer(poset, 3, 2, backend=backend, **options).to(DEVICE, dtype)
    conv.load_state_dict(reference.state_dict())
    x, grad = torch.randn(3, len(poset), 3), torch.randn(3, len(poset), 2)
    actual = outputs_and_gradients(conv, x, grad)
    for a, b in zip(actual, outputs_and_gradients(reference, x, grad), strict=True):
        assert (a.cpu() - b).norm() <= (1e-4 if dtype == torch.float32 else 1e-6) * b.norm()
    assert torch.equal(conv(x.to(conv.weight)), actual[0])


def test_a_level_with_more_sums_than_a_block():
    poset = ps.powerset(40, max_size=2)
    x = torch.randint(-3, 4, (len(poset), 9)).float()
    assert torch.equal(
        ps.moebius(x.to(DEVICE), poset, backend="triton").cpu(), ps.moebius(x, poset)
    )


def test_a_long_chain_needs_few_levels():
    poset, x = ps.chain(1000), torch.randint(-3, 4, (1000, 2)).float()
    plan = levels(ps.transform.program_of(poset).steps, False, False, torch.device("cpu"))
    assert len(plan.sums) <= 20
    assert torch.equal(ps.zeta(x, poset, backend="torch"), x.cumsum(0))
    assert torch.equal(ps.transform.min_below(x, poset, "torch"), x.cummin(0).values)


@pytest.mark.parametrize("poset", POSETS[:3], ids=repr)
@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_no_level_writes_an_element_twice_or_reads_what_it_writes(poset, inverse, transposed):
    """The interpreter runs one thing at a time, so only this shows that a GPU has no race."""
    plan = levels(ps.transform.program_of(poset).steps, inverse, transposed, torch.device("cpu"))
    for k in range(len(plan.sums) - 1):
        targets = plan.targets[plan.sums[k] : plan.sums[k + 1]].tolist()
        sources = plan.sources[plan.terms[k] : plan.terms[k + 1]].tolist()
        lengths = plan.ptr.diff()[plan.sums[k] : plan.sums[k + 1]].tolist()
        assert len(set(targets) - set(sources)) == len(targets) > 0
        assert lengths == sorted(lengths, reverse=True)


@pytest.mark.parametrize("backend", ["torch", "dense"])
def test_lowered_matmul_precision_is_ignored_and_restored(backend):
    conv = MeetConv(ps.powerset(9), 32, 32, backend=backend).to(DEVICE)
    x = torch.randn(32, 512, 32, device=DEVICE)
    expected = conv(x)
    torch.set_float32_matmul_precision("medium")
    try:
        assert torch.equal(conv(x), expected)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
@pytest.mark.parametrize("name", ["max", "conditional"])
def test_consistency_rules_on_the_device(name):
    rule, logits = consistency_rule(name, POSETS[0]), torch.randn(5, 24)
    torch.testing.assert_close(rule(logits.to(DEVICE)).cpu(), rule(logits))


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from poset_sol.transform import gpu

def ptx(kernel, types, constants, **options):
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    source = ASTSource(kernel, signature, constants)
    built = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    assert built.asm["cubin"] and "sm_90" in built.asm["ptx"] and "atom." not in built.asm["ptx"]
    return built.asm["ptx"]

for x in "*fp32", "*fp64":
    shape = {"SUMS": gpu.ENTRIES // gpu.COLUMNS, "COLUMNS": gpu.COLUMNS}
    types = [x, "i32", "i32"] + ["*i32"] * 5
    assert "bar.sync" in ptx(gpu.sums, types, shape, num_warps=gpu.WARPS, num_stages=1)
    for bits in 1, gpu.BUTTERFLY_BITS:
        shape = {"BITS": bits, "BLOCK": gpu.BUTTERFLY_ENTRIES >> bits}
        ptx(gpu.butterfly, [x, "i32", "i32", "fp32", "i32"], shape)
"""


def test_the_kernels_compile_for_hopper_without_a_device(tmp_path):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
