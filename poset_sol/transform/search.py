"""Finding the shortest program for an order that is known only by its covers."""

import numpy as np

from poset_sol.order.hasse import Hasse
from poset_sol.order.jit import jit
from poset_sol.order.limits import MAX_STEPS, check_size
from poset_sol.order.poset import Poset
from poset_sol.transform.outcome import DONE, OUT_OF_TIME
from poset_sol.transform.substitution import substitution
from poset_sol.transform.sweep import sweep

_WINDOW = 1024  # Steps move no further than this, so that they keep their locality.


def shortest_steps(poset: Poset) -> np.ndarray:
    """The shortest program found, ordered so that a processor can overlap neighbouring steps."""
    steps = np.ascontiguousarray(_race(poset))
    return steps[np.argsort(_turns(steps, poset.num_nodes), kind="stable")]


@jit
def _turns(steps: np.ndarray, size: int) -> np.ndarray:
    """Each step's earliest turn after those that share an element with it, within its window."""
    latest, turns = np.zeros(size, np.int64), np.empty(len(steps), np.int64)
    for step in range(len(steps)):
        target, source = steps[step, 0], steps[step, 1]
        turn = max(latest[target], latest[source], step - step % _WINDOW) + 1
        turns[step] = latest[target] = latest[source] = turn
    return turns


def _race(poset: Poset) -> np.ndarray:
    """Try each method on the order and on its dual, with a work budget that grows until one ends.

    Each is quick on some orders and quadratic on others, so none may run on unchecked.
    """
    covers = len(poset.hasse.down)
    trials = [(method, dual) for dual in (False, True) for method in (substitution, sweep)]
    budget, best = 10**7 + 64 * (poset.num_nodes + covers), None
    while trials and best is None:
        for method, dual in list(trials):
            if (method, dual) not in trials:
                continue
            hasse = poset.hasse.dual() if dual else poset.hasse
            outcome, flat = method(hasse, MAX_STEPS if best is None else len(best) - 1, budget)
            if outcome != OUT_OF_TIME:
                # The Möbius matrix of the dual is the transpose, so it has nothing new to offer.
                settled = {dual, not dual} if method is substitution else {dual}
                trials = [(m, d) for m, d in trials if m is not method or d not in settled]
            if outcome == DONE:
                steps = flat.reshape(-1, 3)
                best = steps[::-1, [1, 0, 2]] if dual else steps
                if len(best) == covers:  # No program has fewer steps than there are covers.
                    return best
        budget *= 8
    return _direct_sums(poset.hasse) if best is None else best


def _direct_sums(hasse: Hasse) -> np.ndarray:
    """One step for each comparable pair, from the top down, for orders with huge Möbius values."""
    parts, total = [], 0
    for targets in np.array_split(hasse.order[::-1], -(-len(hasse.order) // 64)):
        ptr, sources = hasse.descend(np.arange(len(targets) + 1), targets)
        total += len(sources) - len(targets)
        way_out = "Restrict it to fewer elements."
        check_size("This order's transform", total, "steps or more", MAX_STEPS, way_out)
        steps = np.column_stack([np.repeat(targets, np.diff(ptr)), sources, np.ones_like(sources)])
        parts.append(steps[steps[:, 0] != sources])
    return np.vstack(parts)
