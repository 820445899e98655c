import numpy as np

from poset_sol.metrics.curves import score_levels


def test_levels_at_and_beside_every_threshold():
    thresholds = np.arange(0.01, 1, 0.01)
    beside = [np.nextafter(thresholds, end) for end in (0, 1)]
    scores = np.concatenate([thresholds, *beside, np.arange(1001) / 1000, [1.0001]])
    assert np.array_equal(score_levels(scores), (scores[:, None] >= thresholds).sum(axis=1))
