import numpy as np
import pytest

from poset_sol.datamodules.batching import MAX_POSITIONS, LengthMatchedBatches

SIZES = np.random.default_rng(0).integers(20, 1000, 3001)


@pytest.mark.parametrize("world_size", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 5, 100])
def test_scoring_takes_each_sample_once_in_equal_steps(count, world_size):
    shares = [
        LengthMatchedBatches(SIZES[:count], 4, None, rank, world_size) for rank in range(world_size)
    ]
    assert sorted(i for share in shares for batch in share for i in batch) == list(range(count))
    assert {len(list(share)) for share in shares} == {len(shares[0])}


@pytest.mark.parametrize("count", [1, 3001])
def test_training_takes_every_sample_and_leaves_no_process_idle(count):
    shares = [list(LengthMatchedBatches(SIZES[:count], 8, 1, rank, 3)) for rank in range(3)]
    assert {i for share in shares for batch in share for i in batch} == set(range(count))
    assert len({len(share) for share in shares}) == 1
    assert all(batch for share in shares for batch in share)


def test_training_batches_are_matched_in_length_and_change_each_epoch():
    sampler = LengthMatchedBatches(SIZES, 16, seed=0)
    first = list(sampler)
    assert sum(len(batch) * SIZES[batch].max() for batch in first) < 1.05 * SIZES.sum()
    assert list(sampler) == first
    sampler.set_epoch(1)
    assert not set(map(frozenset, sampler)) & set(map(frozenset, first))


def test_a_very_long_sample_pads_no_others():
    batches = list(LengthMatchedBatches(np.array([10, MAX_POSITIONS + 1, 10]), 32))
    assert sorted(batches) == [[0, 2], [1]]
