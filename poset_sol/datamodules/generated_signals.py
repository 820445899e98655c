"""Generated pairs of signals: sums on a powerset, and noisy sums of random effects."""

import numpy as np
import torch

from poset_sol.datamodules.base import PosetDataModule
from poset_sol.datamodules.labelled import LabelledSet
from poset_sol.datamodules.schema import Schema
from poset_sol.datamodules.signals import signal_splits
from poset_sol.datamodules.splitting import SPLITS
from poset_sol.order import Poset, powerset
from poset_sol.order.limits import bounded_product, check_size
from poset_sol.transform import zeta

MAX_VALUES = 2**28


class _GeneratedSignals(PosetDataModule):
    poset: Poset

    def __init__(
        self, size: float, samples: int, held_out: int, seed: int, batch_size: int
    ) -> None:
        super().__init__(batch_size)
        if min(samples, held_out) < 1:
            raise ValueError(f"samples and held_out must be positive, got {samples}, {held_out}")
        values = size * (samples + 2 * held_out)
        check_size("This data set", values, "values", MAX_VALUES, "Generate fewer or smaller ones.")
        self.counts, self.seed = (samples, held_out, held_out), seed

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets, both ``[count, num_nodes]``."""
        raise NotImplementedError

    def load(self) -> tuple[Schema, dict[str, LabelledSet]]:
        streams = np.random.default_rng(self.seed).spawn(len(SPLITS))
        pairs = map(self.draw, streams, self.counts)
        return signal_splits(self.poset, dict(zip(SPLITS, pairs, strict=True)))

    def _summed(self, values: np.ndarray) -> np.ndarray:
        return zeta(torch.from_numpy(values)[..., None], self.poset)[..., 0].numpy()


class SumsDataModule(_GeneratedSignals):
    """From shares that lie on the single items and add up to one, to each set's total share.

    Args:
        num_items: The signals lie on the powerset of this many items.
        samples: Training samples.
        held_out: Validation samples, and test samples.
        seed: Chooses the samples.
        batch_size: Samples in a batch of one process.
    """

    def __init__(
        self,
        num_items: int = 8,
        samples: int = 6400,
        held_out: int = 1000,
        seed: int = 0,
        batch_size: int = 32,
    ) -> None:
        if num_items < 1:
            raise ValueError(f"num_items must be positive, got {num_items}")
        self.num_items, self.poset = num_items, powerset(num_items)
        super().__init__(self.poset.num_nodes, samples, held_out, seed, batch_size)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        shares = np.zeros((count, self.poset.num_nodes), np.float32)
        shares[:, 1 << np.arange(self.num_items)] = rng.dirichlet(np.ones(self.num_items), count)
        return shares, self._summed(shares)


class _NoisySignals(_GeneratedSignals):
    """A true value sums normal effects, of ``effect_sizes``, over all at or below its element."""

    effect_sizes: np.ndarray
    noise: float

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        effects, noise = rng.standard_normal((2, count, self.poset.num_nodes), np.float32)
        values = self._summed(effects * self.effect_sizes.astype(np.float32))
        return values + self.noise * noise, values


class NoisyPowersetDataModule(_NoisySignals):
    """From noisy values of a random set function to the true ones.

    Item ``i`` has the importance ``0.7 ** i``. Each set has a normal effect whose size is the
    product of its items' importances, and its true value sums the effects of all its subsets.

    Args:
        num_items: The signals lie on the powerset of this many items.
        noise: The standard deviation of the normal noise.
        samples: Training samples.
        held_out: Validation samples, and test samples.
        seed: Chooses the samples.
        batch_size: Samples in a batch of one process.
    """

    def __init__(
        self,
        num_items: int = 8,
        noise: float = 1.0,
        samples: int = 6400,
        held_out: int = 1000,
        seed: int = 0,
        batch_size: int = 32,
    ) -> None:
        self.noise, self.poset = noise, powerset(num_items)
        super().__init__(self.poset.num_nodes, samples, held_out, seed, batch_size)
        self.effect_sizes = np.ones(1)
        for item in range(num_items):
            self.effect_sizes = np.kron([1, 0.7**item], self.effect_sizes)


class NoisyHierarchyDataModule(_NoisySignals):
    """From noisy values on a random hierarchy to the true ones.

    Each term has a normal effect of size ``0.7 ** depth``, and its true value sums the effects of
    itself and all its ancestors. A term has a random parent, and a fifth of them draw a second.

    Args:
        depth: The depth of the deepest terms.
        branching: Each depth has this many times the terms of the one before.
        noise: The standard deviation of the normal noise.
        samples: Training samples.
        held_out: Validation samples, and test samples.
        seed: Chooses the hierarchy and the samples.
        batch_size: Samples in a batch of one process.
    """

    def __init__(
        self,
        depth: int = 4,
        branching: int = 4,
        noise: float = 1.0,
        samples: int = 6400,
        held_out: int = 1000,
        seed: int = 0,
        batch_size: int = 32,
    ) -> None:
        if not (1 <= depth <= 64 and branching >= 1):
            raise ValueError("expected a depth from 1 to 64, and a branching of at least 1")
        sizes = [bounded_product([branching] * level) for level in range(depth + 1)]
        super().__init__(sum(sizes), samples, held_out, seed, batch_size)
        rng, starts, edges = np.random.default_rng(seed), np.cumsum([0, *sizes]), []
        for first, start, end in zip(starts, starts[1:], starts[2:], strict=False):
            terms = np.arange(start, end)
            terms = np.append(terms, terms[rng.random(len(terms)) < 0.2])
            edges.append([rng.integers(first, start, len(terms)), terms])
        self.noise, self.poset = noise, Poset(range(starts[-1]), np.hstack(edges))
        self.effect_sizes = 0.7**self.poset.ranks
