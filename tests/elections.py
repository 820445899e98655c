"""Rankings by brute force, miniature PrefLib files, and short fits on generated elections."""

from itertools import combinations, permutations

import numpy as np

from tests.miniature import CONFIGS, write

NAMES = ["tea", "café, black", "007", "=water"]
BALLOTS = {"2,4,1,3": 9, "2,1,4,3": 4, "4,2,1,3": 5, "2,4,3,1": 3, "3,1,4,2": 2}
CONSENSUS = "café, black > =water > tea > 007"


def rankings(n):
    return list(permutations(range(n)))


def kendall(a, b):
    return sum((b.index(first) > b.index(second)) for first, second in combinations(a, 2))


def distances(n):
    return np.array([[kendall(a, b) for b in rankings(n)] for a in rankings(n)])


def renumbering(n, new_numbers):
    """For each ranking, its number after item ``i`` has become ``new_numbers[i]``."""
    numbers = {ranking: number for number, ranking in enumerate(rankings(n))}
    return [numbers[tuple(new_numbers[item] for item in ranking)] for ranking in numbers]


def preflib(ballots=BALLOTS, names=NAMES, kind="soc"):
    lines = ["# TITLE: Drinks", f"# DATA TYPE: {kind}", f"# NUMBER ALTERNATIVES: {len(names)}"]
    lines += [f"# NUMBER VOTERS: {sum(ballots.values())}"]
    lines += [f"# NUMBER UNIQUE ORDERS: {len(ballots)}"]
    lines += [f"# ALTERNATIVE NAME {number}: {name}" for number, name in enumerate(names, 1)]
    return "\n".join(lines + [f"{count}: {order}" for order, count in ballots.items()]) + "\n"


def miniature_run(folder):
    """The flags of a short fit, and a folder of elections for its model to predict."""
    write(folder / "votes" / "drinks.soc", preflib())
    write(folder / "votes" / "partial.toi", preflib({"3,{1,2}": 4, "1": 2}, kind="toi"))
    flags = ["--config", CONFIGS / "mallows" / "lattice.yaml", "--trainer.max_epochs=2"]
    flags += ["--data.train_elections=64", "--data.val_elections=11", "--data.test_elections=23"]
    return [*flags, "--data.batch_size=8", "--data.dispersion=0.85"], folder / "votes"
