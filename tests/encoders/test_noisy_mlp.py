import copy

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from poset_sol.encoders import NoisyMLP


def test_the_noise_is_in_training_only_and_follows_the_gated_power():
    torch.manual_seed(0)
    encoder, x = NoisyMLP(8, hidden=[], noise=0.6), torch.randn(20_000, 8)
    assert (encoder(x) - encoder.gated(x)).std().item() == pytest.approx(0.6 / 2, rel=0.02)
    # Closing the gates of empty columns amplifies the others, and the noise with them.
    x[:, 2:] = 0
    encoder.relevance.data[2:] = -10
    assert encoder.gates[0].item() == pytest.approx(2)
    assert (encoder(x) - encoder.gated(x)).std().item() == pytest.approx(0.6, rel=0.02)
    assert torch.equal(encoder.eval()(x), encoder.gated(x))


def test_the_gates_find_the_one_column_that_matters():
    torch.manual_seed(0)
    encoder, readout = NoisyMLP(20, hidden=[16], dropout=0), torch.nn.Linear(16, 1)
    optimizer = torch.optim.Adam([*encoder.parameters(), *readout.parameters()], 0.02)
    for _ in range(80):
        x = torch.randn(128, 20)
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(readout(encoder(x)), (x[:, 3:4] > 0).float()).backward()
        optimizer.step()
    assert encoder.gates[3] ** 2 > 10


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("x", [torch.zeros(0, 3), torch.zeros(2, 3), torch.full((2, 4, 3), 6e4)])
def test_empty_zero_and_wild_inputs_give_finite_gradients(x, dtype):
    encoder = NoisyMLP(3, hidden=[4]).to(dtype)
    y = encoder(x.to(dtype))
    assert (y.shape, y.dtype) == ((*x.shape[:-1], 4), dtype)
    grads = torch.autograd.grad(y.sum(), list(encoder.parameters()))
    assert all(grad.isfinite().all() for grad in grads)


def test_it_traces_as_one_graph():
    encoder, x = NoisyMLP(3, hidden=[4]), torch.randn(5, 3)
    assert torch.compile(copy.deepcopy(encoder), fullgraph=True, backend="eager")(x).shape == (5, 4)
    torch.testing.assert_close(torch.export.export(encoder.eval(), (x,)).module()(x), encoder(x))


def test_bad_arguments():
    with pytest.raises(ValueError, match="positive widths"):
        NoisyMLP(3, hidden=[0])
    with pytest.raises(ValueError, match="noise must not be negative"):
        NoisyMLP(3, noise=-1)
    with pytest.raises(ValueError, match="reads vectors"):
        NoisyMLP(3)(torch.ones(2, 3, dtype=torch.int64))
