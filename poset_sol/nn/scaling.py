"""How much a filter bank on an order amplifies, and how much memory it takes."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch

from poset_sol.order import Poset
from poset_sol.transform import Program

# Training holds the weights, their gradient and two optimiser moments, in float32.
_BYTES_PER_WEIGHT = 16


def spectral_scale(program: Program, band: np.ndarray | None) -> float:
    """The factor at which a response of random signs returns white noise at its own size.

    ``band`` names the elements that share a sign. The probe does not use torch's generator.
    """
    rng, size = np.random.default_rng(0), program.size
    probes = max(1, min(32, 2**22 // size))
    noise = torch.from_numpy(rng.standard_normal((1, size, probes), np.float32))
    count = size if band is None else band.max() + 1
    signs = rng.integers(0, 2, (count, probes), np.int8) * 2 - 1
    spectrum = program.run(noise, inverse=True)
    spectrum *= torch.from_numpy(signs if band is None else signs[band])
    return min(1.0, float(noise.square().sum() / program.run(spectrum).square_().sum()) ** 0.5)


def check_memory(poset: Poset, shape: tuple[int, ...]) -> None:
    """Refuse a bank of ``shape`` for each element that this machine could not train."""
    count = poset.num_nodes * math.prod(shape)
    needed, memory = count * _BYTES_PER_WEIGHT / 2**30, _memory() / 2**30
    if needed > memory:
        raise ValueError(
            f"A filter bank of {' x '.join(map(str, shape))} on {poset!r} has {count:,} weights and"
            f" needs {needed:,.0f} GiB to train; this machine has {memory:,.0f} GiB. Use fewer"
            ' channels, weights="depthwise", "low_rank" or "by_rank", or a smaller order'
            " (max_size)."
        )


def _memory() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # Outside a container it is missing, or says "max".
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
