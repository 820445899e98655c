import numpy as np

from poset_sol.datamodules.splitting import TEST, VAL, assign_splits, divide, group_samples

FRACTIONS = (0.68, 0.17, 0.15)
GROUPS = group_samples([str(i).encode() for i in range(1000)])


def test_groups_join_through_content_and_links():
    keys = group_samples([b"A", b"A", b"B", b"C", b"D"], ["x", "y", "y", "z", "w"])
    assert keys[0] == keys[1] == keys[2]
    assert len(set(keys)) == 3


def test_proportions_hold_in_any_order_and_change_with_the_seed():
    split = divide(GROUPS, FRACTIONS, 0)
    assert np.bincount(split).tolist() == [680, 170, 150]
    assert np.array_equal(divide(GROUPS[::-1], FRACTIONS, 0), split[::-1])
    assert (divide(GROUPS[:900], FRACTIONS, 0) == split[:900]).mean() > 0.97
    assert (divide(GROUPS, FRACTIONS, 1) == split).mean() < 0.6


def test_folds_validate_each_sample_once_and_share_the_test_split():
    folds = np.array([assign_splits(GROUPS, FRACTIONS, 0, None, 5, fold) for fold in range(5)])
    test = divide(GROUPS, FRACTIONS, 0) == TEST
    assert ((folds == TEST) == test).all()
    assert np.array_equal((folds == VAL).sum(axis=0), ~test)
    assert (folds == VAL).sum(axis=1).tolist() == [170] * 5
