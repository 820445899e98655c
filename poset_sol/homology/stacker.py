"""A small network that learns, on held-out proteins, how far to believe each source."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from poset_sol.homology.evidence import Cells

MEMBERS = 4
_HIDDEN, _STEPS, _PROTEINS = 32, 1000, 96
_RATE, _DECAY = 0.02, 0.05
_CROSS_ENTROPY = 0.3  # Its share of the loss; F alone would drive every score to 0 or 1.


def folds_of(sequences: Iterable[str]) -> Tensor:
    """For each protein, the member of a stacker that does not learn from it."""
    return torch.tensor([zlib.crc32(text.encode()) % MEMBERS for text in sequences])


class Stacker(NamedTuple):
    """Perceptrons from the features of a pair to its score. All labels share their weights.

    Each member leaves out one fold of the proteins, so those can still be scored fairly. New
    proteins get the members' mean.
    """

    mean: Tensor
    spread: Tensor
    inner: Tensor
    inner_bias: Tensor
    outer: Tensor
    outer_bias: Tensor

    def scores(self, cells: Cells, folds: Tensor | None = None) -> Tensor:
        """Each pair's score. Give the proteins' ``folds`` if the stacker was fitted on them."""
        with torch.autocast("cpu", enabled=False):
            scores = self._logits(cells.features).sigmoid()
        return scores.mean(0) if folds is None else scores.gather(0, folds[cells.rows][None])[0]

    def _logits(self, features: Tensor) -> Tensor:
        """``[MEMBERS, pairs]``."""
        standard = ((features - self.mean) / self.spread).expand(MEMBERS, -1, -1)
        hidden = silu(torch.baddbmm(self.inner_bias, self.inner, standard.mT))
        return torch.baddbmm(self.outer_bias, self.outer, hidden)[:, 0]

    @staticmethod
    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(cells: Cells, true: Tensor, counts: Tensor, folds: Tensor) -> "Stacker":
        """Maximise a smooth form of CAFA's F-measure. It leaves torch's generator alone.

        Args:
            cells: The pairs, in any order of the proteins.
            true: Whether each pair is true.
            counts: Each protein's number of true labels, among the pairs or not.
            folds: Each protein's fold.
        """
        random, width = torch.Generator().manual_seed(0), cells.features.shape[1]

        def start(*shape: int, inputs: int) -> Tensor:
            values = torch.rand(MEMBERS, *shape, generator=random, dtype=torch.float32)
            return ((2 * values - 1) * inputs**-0.5).requires_grad_()

        order = cells.rows.argsort(stable=True)
        proteins, sizes = cells.rows[order].unique_consecutive(return_counts=True)
        pairs_of = order.split(sizes.tolist())
        spread, mean = torch.std_mean(cells.features[order], dim=0, correction=0)
        weights = [start(_HIDDEN, width, inputs=width), start(_HIDDEN, 1, inputs=width)]
        weights += [start(1, _HIDDEN, inputs=_HIDDEN), start(1, 1, inputs=_HIDDEN)]
        stacker = Stacker(mean, spread.where(spread > 1e-6, 1), *weights)
        optimizer = torch.optim.AdamW(weights, _RATE, weight_decay=_DECAY, fused=True)
        for step in range(_STEPS):
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
            drawn = torch.randint(len(proteins), [_PROTEINS], generator=random)
            pairs = torch.cat([pairs_of[place] for place in drawn.tolist()])
            rows, chosen = torch.repeat_interleave(sizes[drawn]), proteins[drawn]
            learns = folds[chosen] != torch.arange(MEMBERS)[:, None]
            logits = stacker._logits(cells.features[pairs])
            optimizer.zero_grad()
            _loss(logits, true[pairs].float(), rows, counts[chosen].clamp(min=1), learns).backward()
            optimizer.step()
        return Stacker(*(tensor.detach() for tensor in stacker))


def _loss(logits: Tensor, true: Tensor, rows: Tensor, counts: Tensor, learns: Tensor) -> Tensor:
    """Summed over the members, each on the proteins that ``learns`` marks for it."""

    def by_protein(values: Tensor) -> Tensor:
        return values.new_zeros(learns.shape).index_add(1, rows, values)

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(1) / weights.sum(1).clamp(min=1e-6)

    scores = logits.sigmoid()
    right = by_protein(scores * true)
    precision = mean(right / by_protein(scores).clamp(min=1e-6), learns)
    recall = mean(right / counts, learns)
    entropy = binary_cross_entropy_with_logits(logits, true.expand_as(logits), reduction="none")
    f = 2 * precision * recall / (precision + recall).clamp(min=1e-6)
    return (_CROSS_ENTROPY * mean(entropy, (learns * counts**-0.5)[:, rows]) - f).sum()
