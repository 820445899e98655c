"""Nearest neighbours among embeddings."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

_COUNT = 30
_TEMPERATURE = 0.1
_RIDGE = 1e-3  # A final layer norm leaves one direction with no variance but rounding.
_BLOCK = 256


class Neighbours(NamedTuple):
    """Embeddings, whitened so that a few dominant directions do not decide what is near.

    Attributes:
        mean: ``[width]``.
        whitening: ``[width, width]``.
        points: ``[proteins, width]``, whitened and of unit length.
    """

    mean: Tensor
    whitening: Tensor
    points: Tensor

    @staticmethod
    def fit(training: Tensor, vectors: Tensor) -> "Neighbours":
        """The ``vectors``, whitened by the statistics of ``training``."""
        spread, mean = torch.std_mean(training.double(), dim=0, correction=0)
        spread = spread.where(spread > 0, 1)
        standard = (training - mean) / spread
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        whitening = (axes / (variances + _RIDGE).sqrt() / spread[:, None]).float()
        points = normalize((vectors - mean.float()) @ whitening)
        return Neighbours(mean.float(), whitening, points.half())

    def search(self, vectors: Tensor) -> sparse.csr_array:
        """``[len(vectors), proteins]`` weights on the nearest few, which fall with the angle."""
        points, count = self.points.float(), min(_COUNT, len(self.points))
        with torch.autocast("cpu", enabled=False):
            queries = normalize((vectors - self.mean) @ self.whitening)
            nearest = [(block @ points.T).topk(count) for block in queries.split(_BLOCK)]
        cosines, columns = (torch.cat(part).flatten() for part in zip(*nearest, strict=True))
        weights = ((cosines - 1) / _TEMPERATURE).exp()
        starts = np.arange(len(vectors) + 1) * count
        return sparse.csr_array(
            (weights.numpy(), columns.numpy(), starts), (len(vectors), len(points))
        )
