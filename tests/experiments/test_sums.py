import numpy as np
import pytest
import torch

from experiments import sums
from poset_sol import powerset, signals
from poset_sol.datamodules.generated_signals import SumsDataModule
from poset_sol.encoders.signal_maps import DenseFilter, SingleFilter
from poset_sol.tasks.optimizer import _cosine


@pytest.mark.parametrize("items", range(3, 9))
def test_the_filter_that_is_one_on_the_single_items_gives_the_sums_exactly(items):
    poset, singletons = powerset(items), 1 << np.arange(items)
    shares = np.random.default_rng(0).multinomial(1024, [1 / items] * items) / 1024  # No rounding.
    x, h = torch.zeros(len(poset), 1), torch.zeros(len(poset))
    x[singletons, 0], h[singletons] = torch.from_numpy(shares).float(), 1
    expected = [[sum(shares[item] for item in subset)] for subset in poset]
    layer = SingleFilter(poset, "lattice")
    with torch.no_grad():
        layer.base.zero_()
        layer.weight.copy_(h.view(-1, 1, 1) / layer.scale)
    assert torch.equal(layer.filter().flatten(), h)
    assert layer(x).tolist() == signals.convolve(x, h, poset).tolist() == expected


def test_runs_side_by_side_are_those_of_separate_layers():
    items, runs, steps, run = 3, 2, 10, 1
    curves = sums.train(items, runs, steps, seed=0)
    torch.manual_seed(0)
    starts = {model: sums.side_by_side(model, items, runs) for model in sums.MODELS}
    for model, start in starts.items():
        data, rng = SumsDataModule(items), np.random.default_rng([0, items])
        if model == "fully_connected":
            layer = DenseFilter(data.poset)
            layer.linear.weight.data[:, start.singletons] = start.weight.data[run].T
        else:
            layer = SingleFilter(data.poset, model)
            layer.base.data.fill_(start.base.data[run])
        optimizer = torch.optim.Adam(layer.parameters(), sums._rate(model))
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, _cosine(steps))
        for _ in range(steps + 1):
            x, y = (torch.from_numpy(a[run::runs, :, None]) for a in data.draw(rng, 32 * runs))
            error = layer(x) - y
            optimizer.zero_grad()
            error.square().mean().backward()
            optimizer.step()
            schedule.step()
        assert curves[model][-1, run] == pytest.approx(error.abs().mean().item(), 1e-3)


def test_the_command_draws_the_figure_and_resumes(tmp_path, monkeypatch):
    arguments = ["--items", "3", "--runs", "2", "--steps", "20", "--output", str(tmp_path)]
    sums.main(arguments)
    assert (tmp_path / "sums.png").read_bytes().startswith(b"\x89PNG")
    first = (tmp_path / "tables.md").read_text()
    monkeypatch.delattr(sums, "train")
    monkeypatch.setattr(sums, "draw", lambda *_: None)
    sums.main(arguments)
    assert (tmp_path / "tables.md").read_text() == first
