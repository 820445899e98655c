import pytest
import torch

from experiments import multiscale, runs
from poset_sol import permutations
from poset_sol.encoders.signal_maps import MultiScaleNetwork


def test_the_networks_are_of_one_size_and_no_better_than_the_posterior_mean(tmp_path, monkeypatch):
    arguments = ["--seeds", "0", "--output", str(tmp_path), "--trainer.max_steps=2"]
    arguments += ["--data.samples=64", "--data.held_out=16", "--trainer.logger=false"]
    multiscale.main(arguments)
    text = (tmp_path / "tables.md").read_text()
    rows = [line.replace(",", "").split("|")[3:5] for line in text.splitlines()[4:]]
    for multi, single, best in rows[:3], rows[3:]:
        assert int(multi[0]) == pytest.approx(int(single[0]), rel=0.05)
        assert 0.03 < float(best[1]) < 0.2 < min(float(multi[1]), float(single[1]))

    monkeypatch.delattr(runs, "poset_sol")
    multiscale.main(arguments)
    assert (tmp_path / "tables.md").read_text() == text


def test_the_coarse_scales_carry_values_between_rankings():
    torch.manual_seed(0)
    x = torch.randn(24, 2, requires_grad=True)
    for drops, reached in ([], 1), ([["d"]], 4), ([["d"], ["a"]], 12):
        network = MultiScaleNetwork(permutations("abcd"), drops=drops, in_channels=2)
        [grad] = torch.autograd.grad(network(x)[5, 0], x)
        assert (grad.abs().sum(1) > 1e-6).sum() == reached
