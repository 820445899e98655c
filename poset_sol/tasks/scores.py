"""The measures of one pass over a validation or test split."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from torch import Tensor, nn

from poset_sol.datamodules.labelled import Batch
from poset_sol.datamodules.schema import Schema
from poset_sol.metrics import F1, Fmax, InconsistencyRate
from poset_sol.metrics.curves import THRESHOLDS
from poset_sol.tasks.passes import DEFAULT_THRESHOLD, Scores, total


class NamespaceScores(nn.Module):
    """The measures of one namespace, over the samples that are known in it."""

    def __init__(self, schema: Schema, part: int) -> None:
        super().__init__()
        terms, exclude = schema.part_index == part, schema.unscored
        self.part = part
        self.fmax = Fmax(terms=terms, exclude=exclude, skip_unannotated=False)
        self.f1_at_half = F1(0.5, terms=terms, exclude=exclude)
        self.weighted = None
        if schema.accretion is not None:
            self.weighted = Fmax(
                schema.accretion, terms=terms, exclude=exclude, skip_unannotated=False
            )
        self.samples = total()

    def update(self, probabilities: Tensor, batch: Batch, only_fmax: bool = False) -> None:
        known = batch.known[:, self.part]
        cells = probabilities[known], batch.target[known]
        for metric in [self.fmax] if only_fmax else [self.fmax, self.f1_at_half]:
            metric.update(*cells, batch.missing[known, self.part])
        if self.weighted is not None and not only_fmax:
            bits = batch.missing_bits
            self.weighted.update(*cells, None if bits is None else bits[known, self.part])
        self.samples.update(known.sum())

    def compute(self, threshold: float | None) -> dict[str, float]:
        """The measures, with F1 at ``threshold`` or else at Fmax's; none if no sample is known."""
        if not self.samples.compute():
            return {}
        curves = self.fmax.curves()
        threshold = float(curves.fmax_threshold) if threshold is None else threshold
        at = np.abs(THRESHOLDS - threshold).argmin()
        with self.f1_at_half.sync_context():
            _, _, true = self.f1_at_half.counts.tolist()
        errors = curves.misinformation[at] + curves.remaining_uncertainty[at]
        right = true / float(self.samples.compute()) - curves.remaining_uncertainty[at]
        measures = {
            "fmax": float(curves.fmax),
            "aupr": float(curves.aupr),
            "coverage": float(curves.max_coverage),
            "f1": float(2 * right / (2 * right + errors)) if right > 0 else 0.0,
            "f1_at_half": float(self.f1_at_half.compute()),
            "threshold": threshold,
        }
        if self.weighted is not None:
            curves = self.weighted.curves()
            measures |= {"wfmax": float(curves.fmax), "smin": float(curves.smin)}
        return measures


class MultiLabelScores(Scores):
    """CAFA's measures, for each namespace."""

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.names = schema.parts
        self.parts = [NamespaceScores(schema, part) for part in range(len(self.names))]
        self._movable = nn.ModuleList(self.parts)
        self.inconsistency = InconsistencyRate(schema.poset)

    def update(self, outputs: Tensor, batch: Batch) -> None:
        for part in self.parts:
            part.update(outputs, batch)
        self.inconsistency.update(outputs)

    def compute(
        self, thresholds: Mapping[str, float] | None = None
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The measures, and each namespace's threshold: the given one, or by default the best.

        With several namespaces, each has its own keys and the plain ones are their means.
        """
        parts = {}
        for name, part in zip(self.names, self.parts, strict=True):
            given = None if thresholds is None else thresholds.get(name, DEFAULT_THRESHOLD)
            if measures := part.compute(given):
                parts[name] = measures
        results = {
            key: fmean(measures[key] for measures in parts.values())
            for key in next(iter(parts.values()), ())
        }
        if len(self.names) > 1:
            results.pop("threshold", None)
            results |= {f"{key}/{name}": parts[name][key] for name in parts for key in parts[name]}
        results["inconsistency"] = float(self.inconsistency.compute())
        return results, {name: measures["threshold"] for name, measures in parts.items()}
