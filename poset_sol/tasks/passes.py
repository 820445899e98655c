"""What is summed over one pass of a validation or test split."""

import warnings
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torchmetrics import SumMetric

from poset_sol.datamodules.labelled import Batch

DEFAULT_THRESHOLD = 0.5


class Scores(nn.Module):
    """Base of a task's measures. Their torchmetrics are submodules, and so move with them."""

    def update(self, outputs: Tensor, batch: Batch) -> None:
        """Add a batch, which is never empty. A process may get none at all."""
        raise NotImplementedError

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The measures over all processes, each of which must call this, and their thresholds.

        Args:
            thresholds: Those to apply, by namespace. With ``None`` the best are chosen.
        """
        raise NotImplementedError


class Pass(nn.Module):
    """A task's scores, with the mean loss and the number of samples that every task reports."""

    def __init__(self, scores: Scores) -> None:
        super().__init__()
        self.scores = scores
        self.loss, self.weight, self.samples = total(), total(), total()

    def update(self, outputs: Tensor, batch: Batch, loss: Tensor, weight: Tensor | int) -> None:
        """Add a batch whose ``loss`` is a mean over ``weight`` terms."""
        device = self.loss.device
        weight = torch.as_tensor(weight).to(device)
        self.scores.update(outputs.to(device), batch.labels_to(device))
        self.loss.update(loss.to(device).double() * weight)
        self.weight.update(weight)
        self.samples.update(len(outputs))

    def compute(
        self, thresholds: Mapping[str, float] | None
    ) -> tuple[dict[str, float], dict[str, float]]:
        with warnings.catch_warnings():  # Another process had all the samples.
            warnings.filterwarnings("ignore", ".*was called before the ``update`` method")
            results, chosen = self.scores.compute(thresholds)
            loss = self.loss.compute() / self.weight.compute().clamp(min=1)
            return results | {"loss": float(loss), "samples": float(self.samples.compute())}, chosen


def total() -> SumMetric:
    """A sum over batches and processes that is exact for counts."""
    return SumMetric(nan_strategy="disable").set_dtype(torch.float64)  # type: ignore[return-value]
