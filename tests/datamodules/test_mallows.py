from types import SimpleNamespace

import numpy as np
import pytest
import torch

from poset_sol.datamodules.mallows import MallowsDataModule
from poset_sol.datamodules.votes import Votes
from tests.elections import distances

SMALL = {"train_elections": 32, "val_elections": 21, "test_elections": 21, "batch_size": 4}


def on_rank(rank, world_size, **settings):
    data = MallowsDataModule(**SMALL | settings)
    data.trainer = SimpleNamespace(
        global_rank=rank,
        world_size=world_size,
        state=SimpleNamespace(fn="fit"),
        strategy=SimpleNamespace(root_device="cpu", broadcast=lambda _: 0),
        fit_loop=SimpleNamespace(
            epoch_loop=SimpleNamespace(
                batch_progress=SimpleNamespace(current=SimpleNamespace(ready=0))
            )
        ),
    )
    return data


def elections(loader, epoch=0):
    loader.sampler.set_epoch(epoch)
    return [tuple(row) for batch in loader for row in batch.inputs[..., 0].tolist()]


def test_no_two_workers_processes_epochs_or_splits_share_an_election():
    drawn = []
    for rank in range(3):  # Eight batches for three processes: the last step repeats rows.
        loader = on_rank(rank, 3, num_workers=2 * (rank == 0)).train_dataloader()
        drawn += elections(loader) + elections(loader, 1)
    drawn += elections(on_rank(0, 1).val_dataloader()) + elections(on_rank(0, 1).test_dataloader())
    assert len(set(drawn)) == len(drawn) == 72 + 42
    assert elections(on_rank(0, 3).train_dataloader()) == drawn[:12]


def test_scored_elections_depend_on_nothing_but_the_seed():
    alone = elections(on_rank(0, 1).test_dataloader())
    shared = [elections(on_rank(rank, 3, batch_size=9).test_dataloader()) for rank in range(3)]
    assert sorted(row for part in shared for row in part) == sorted(alone)
    assert not set(alone) & set(elections(on_rank(0, 1, seed=1).test_dataloader()))


def test_votes_lie_at_the_normalized_distance_from_their_target():
    data = MallowsDataModule(dispersion=0.5, fit_dispersion=0, normalized=True, test_elections=500)
    batch = data.sets["test"][range(500)]
    lengths = batch.inputs[..., 0].numpy() * distances(4)[batch.target.int().argmax(1)]
    assert lengths.sum() / 50_000 == pytest.approx(1.5, abs=0.02)
    for split in "train", "val":
        batch = data.sets[split][range(9)]
        assert torch.equal(batch.inputs[..., 0], 100.0 * batch.target)


def test_a_mixture_has_that_many_references():
    data = MallowsDataModule(3, num_references=4, dispersion=(0.1, 0.3), **SMALL)
    batch = data.sets["val"][range(21)]
    assert (batch.target.sum(1) == 4).all()
    assert (batch.target.numpy() == data.sets["val"].target.toarray()).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"num_items": 11}, "from 2 to 10"),
        ({"num_voters": 0}, "num_voters"),
        ({"num_voters": 10**9}, "fewer voters"),
        ({"num_items": 10, "batch_size": 1000}, "batch_size"),
        ({"num_items": 3, "num_references": 7}, "from 1 to 6"),
        ({"dispersion": 1.5}, "dispersion"),
        ({"fit_dispersion": (0.9, 0.1)}, "dispersion"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        MallowsDataModule(**settings).load()


@pytest.mark.parametrize("counts", [np.ones(5), -np.ones(6), np.full(6, np.nan), 3])
def test_bad_counts_are_refused(counts):
    with pytest.raises(ValueError, match="counts"):
        Votes(3).collate([counts])
