"""How often the best-scored elements are the true ones."""

import torch
from torch import Tensor


def recovery(scores: Tensor, target: Tensor, tolerance: float = 0.0) -> tuple[Tensor, Tensor]:
    """Pick as many elements as are true, by their scores, and break ties at random.

    Args:
        scores: ``[samples, elements]``.
        target: Booleans of that shape, with at least one in each row.
        tolerance: Scores within this fraction of the last one picked tie with it.

    Returns:
        For each sample, the probability that the pick is wholly right, and the expected share of
        the true elements in it. Both are exact: no random number is drawn.

    Example:
        >>> recovery(torch.tensor([[3.0, 1, 1]]), torch.tensor([[True, True, False]]))
        (tensor([0.5000], dtype=torch.float64), tensor([0.7500], dtype=torch.float64))
    """
    wanted = target.sum(1)
    last = scores.topk(int(wanted.max())).values.gather(1, wanted[:, None] - 1)
    margin = last.abs() * tolerance
    sure, reached = scores > last + margin, scores >= last - margin
    picked, right, near, near_right = (
        cells.count_nonzero(1).double()
        for cells in (sure, sure & target, reached, reached & target)
    )
    free, tied = wanted - picked, near - picked
    ways = torch.lgamma(tied + 1) - torch.lgamma(free + 1) - torch.lgamma(tied - free + 1)
    possible = (right == picked) & (near_right == wanted)
    return possible * (-ways).exp(), (right + (near_right - right) * free / tied) / wanted
