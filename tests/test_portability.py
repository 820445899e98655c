"""What other people's projects do to a module, done to every layer and head."""

import copy
import io
import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn

import poset_sol.heads as heads
import poset_sol.nn as layers
from poset_sol import Poset, permutations

# Not a lattice, and with enough elements that bfloat16 would round their indices.
EDGES = [("r", "a"), ("r", "b"), ("a", "c"), ("b", "c"), ("a", "d"), ("b", "d"), ("d", "e")]
SMALL = Poset.from_edges(EDGES)
REWIRED = Poset.from_edges([*EDGES[:-1], ("c", "e")], SMALL.elements)
LARGE = Poset.from_edges([(number // 3, number + 1) for number in range(299)])
NARROW = {"channels": 2, "width": 3}


def clusters(poset):
    return torch.arange(len(poset)) // 2


LAYERS = {
    "MeetConv": lambda poset: layers.MeetConv(poset, 3, 2),
    "MeetConv one hop": lambda poset: layers.MeetConv(poset, 3, 2, hops=1),
    "MeetConv by rank": lambda poset: layers.MeetConv(poset, 3, 2, weights="by_rank"),
    "JoinConv": lambda poset: layers.JoinConv(poset, 3, 2, weights="low_rank"),
    "LocallyConnected": lambda poset: layers.LocallyConnected(poset, 3, 2),
    "SpectralConv": lambda poset: layers.SpectralConv(poset, 3, 2, frequencies=4),
    "SpectralPool": lambda poset: layers.SpectralPool(poset, [0, 2, 3]),
    "SubsetConv": lambda _: layers.SubsetConv(permutations(4), 3),
    "Pool": lambda poset: layers.Pool(clusters(poset), "max"),
    "Unpool": lambda poset: layers.Unpool(torch.arange(2 * len(poset)) // 2),
}
HEADS = {
    "FlatHead": heads.FlatHead,
    "FlatHead conditional": partial(heads.FlatHead, consistency="conditional"),
    "FlatHead min": partial(heads.FlatHead, consistency="min"),
    "AsymmetricHead": heads.AsymmetricHead,
    "LatticeHead": partial(heads.LatticeHead, operation="both", depth=2, **NARROW),
    "ResidualLatticeHead": heads.ResidualLatticeHead,
    **{
        f"TailGNNHead {name}": partial(heads.TailGNNHead, aggregation=name, **NARROW)
        for name in ("sum", "mean", "max", "attention")
    },
    "LocallyConnectedHead": partial(heads.LocallyConnectedHead, **NARROW),
    "SpectralHead": partial(heads.SpectralHead, **NARROW),
    "LabelSetHead": partial(heads.LabelSetHead, max_size=2),
    "PowersetHead": partial(heads.PowersetHead, max_size=2),
    "SoftmaxHead": heads.SoftmaxHead,
}
every_module = pytest.mark.parametrize("name", [*LAYERS, *HEADS])


class WholeHead(nn.Module):
    """A head's probabilities, with its loss added so that one tensor carries both."""

    def __init__(self, head):
        super().__init__()
        self.head, self.single = head, isinstance(head, heads.SingleLabelHead)
        self.register_buffer("target", torch.tensor(head.poset.ranks <= 1))

    def forward(self, x):
        logits = self.head(x)
        target = self.target.expand(logits.shape)
        loss = self.head.loss(logits, target.sum(-1) if self.single else target)
        return self.head.probabilities(logits) + loss


def made(name, poset=SMALL, batch=4, seed=0):
    """The module, with no parameter at its special starting value, and an input."""
    torch.manual_seed(seed)
    module = LAYERS[name](poset) if name in LAYERS else WholeHead(HEADS[name](3, poset))
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    return module, torch.randn(batch, *[len(getattr(module, "poset", poset))] * (name in LAYERS), 3)


def with_gradients(module, x, parameters):
    x = x.detach().requires_grad_()
    y = module(x)
    return y, torch.autograd.grad(y.square().sum(), [x, *parameters])  # Fails on an unused one.


def test_no_layer_or_head_is_left_out():
    abstract = {"Head", "SetHead", "SingleLabelHead", "ConvolutionalHead", "PosetModule"}
    exported = {*heads.__all__, *layers.__all__} - abstract
    tested = {name.split()[0] for name in [*LAYERS, *HEADS]}
    assert exported - tested == {"FrequencyHead", "AsymmetricLoss"}  # These have no weights.


@every_module
def test_it_compiles_whole_and_exports(name):
    module, x = made(name)
    expected = with_gradients(module, x, module.parameters())
    torch.compiler.reset()
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(with_gradients(compiled, x, module.parameters()), expected)
    batch = {0: torch.export.Dim.DYNAMIC}
    exported = torch.export.export(module, (x,), dynamic_shapes=(batch,)).module()
    torch.testing.assert_close(exported(x[:3]), module(x[:3]))


@every_module
def test_copies_compute_the_same(name):
    module, x = made(name)
    expected = module(x)  # First, so that whatever a call caches is copied too.
    saved, fresh = io.BytesIO(), made(name, seed=1)[0]
    torch.save(module.state_dict(), saved)
    fresh.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    for twin in copy.deepcopy(module), pickle.loads(pickle.dumps(module)), fresh:
        assert torch.equal(twin(x), expected)
    assert module.to("meta")(x.to("meta")).shape == expected.shape


@every_module
def test_any_float_type_serves_and_spares_the_indices(name):
    poset = SMALL if "set" in name.lower() else LARGE
    module, x = made(name, poset)
    expected = module(x)
    for dtype, tolerance in (torch.float64, 1e-4), (torch.float16, 0.02), (torch.bfloat16, 0.1):
        cast = copy.deepcopy(module).to(dtype)
        pairs = zip(module.buffers(), cast.buffers(), strict=True)
        assert all(torch.equal(a, b) for a, b in pairs if not a.is_floating_point())
        found = [with_gradients(cast, x.to(dtype), cast.parameters())]
        if dtype != torch.float64:
            with torch.autocast("cpu", dtype):
                y = module(x.requires_grad_())
            found.append((y, torch.autograd.grad(y.sum(), x)))
        for y, gradients in found:
            torch.testing.assert_close(y.float(), expected, rtol=tolerance, atol=tolerance)
            assert all(gradient.isfinite().all() for gradient in gradients)


@every_module
def test_inference_mode_empty_batches_and_strides(name):
    module, x = made(name)
    with torch.inference_mode():  # First, so that no cache made here spoils the training after it.
        inferred = module(x)
    expected = with_gradients(module, x, module.parameters())
    torch.testing.assert_close(inferred, expected[0])
    strided = x.transpose(0, -1).contiguous().transpose(0, -1)
    torch.testing.assert_close(with_gradients(module, strided, module.parameters()), expected)
    y, gradients = with_gradients(module, x[:0], module.parameters())
    assert y.shape == (0, *inferred.shape[1:])
    assert not any(gradient.any() for gradient in gradients)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_module
def test_a_gpu_computes_the_same(name):
    module, x = made(name)
    expected = with_gradients(module, x, module.parameters())
    found = with_gradients(module.cuda(), x.cuda(), module.parameters())
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4, check_device=False)


@every_module
def test_second_order_gradients(name):
    module, x = made(name, batch=2)
    inputs = [x.double().requires_grad_()]
    assert torch.autograd.gradgradcheck(module.double(), inputs, fast_mode=True)


@pytest.mark.parametrize("name", sorted({*LAYERS, *HEADS} - {"Pool", "Unpool", "SubsetConv"}))
def test_weights_of_another_poset_are_refused_before_any_is_loaded(name):
    module, x = made(name)
    before = module(x)
    with pytest.raises(ValueError, match=r"'e' covers 'c' only in the first|another graph"):
        module.load_state_dict(made(name, REWIRED, seed=1)[0].state_dict())
    assert torch.equal(module(x), before)


def test_importing_a_head_loads_nothing_slow():
    code = "import sys, poset_sol.heads, poset_sol.nn; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    slow = "pytorch_lightning torch_geometric torchmetrics numba pandas torch._dynamo"
    assert not set(slow.split()) & set(loaded.decode().split())
