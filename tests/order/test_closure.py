import itertools
import pickle
import random

import pytest

from poset_sol.order.closure import intersection_closure


@pytest.mark.parametrize("seed", range(20))
def test_it_is_every_intersection_under_inclusion(seed):
    rng = random.Random(seed)
    given = [set(rng.sample(range(7), rng.randint(1, 6))) for _ in range(rng.randint(0, 6))]
    expected = {()} | {
        tuple(sorted(set.intersection(*some)))
        for count in range(len(given))
        for some in itertools.combinations(given, count + 1)
    }
    closure = intersection_closure(given)
    assert list(closure) == sorted(expected, key=lambda name: (len(name), name))
    for name in closure:
        assert set(closure.down_set(name)) == {low for low in expected if set(low) <= set(name)}
    for pair in itertools.combinations(range(7), 2):
        holding = (number for number, name in enumerate(closure) if set(pair) <= set(name))
        assert closure.least_holding(pair) == next(holding, None)
    assert pickle.loads(pickle.dumps(closure)) == closure


def test_an_explosion_is_refused_without_being_built():
    with pytest.raises(ValueError, match="sets or more; the limit is 1,000"):
        intersection_closure([set(range(60)) - {item} for item in range(60)], limit=1000)
