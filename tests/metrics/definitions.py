"""CAFA's measures, restated on sets."""

import math

import numpy as np


def measures(scores, truth, weight=lambda term: 1):
    """``scores``: a dict of term -> score for each protein; ``truth``: a set for each."""

    def size(terms):
        return sum(map(weight, terms))

    points = []
    for threshold in np.arange(0.01, 1, 0.01):
        chosen = [{term for term, score in row.items() if score >= threshold} for row in scores]
        pairs = list(zip(chosen, truth, strict=True))
        if any(chosen):
            precision = np.mean([size(p & t) / size(p) for p, t in pairs if size(p)] or [0])
            recall = np.mean([size(p & t) / size(t) if size(t) else 0 for p, t in pairs])
            errors = np.mean([(size(p - t), size(t - p)) for p, t in pairs], axis=0)
            f = 2 * precision * recall / (precision + recall) if precision else 0
            points.append((f, math.hypot(*errors), precision, recall, threshold))
    f, s, precision, recall, thresholds = zip(*points, strict=True)
    steps = zip(precision, recall, [*recall[1:], 0], strict=True)
    return {
        "fmax": max(f),
        "threshold": round(thresholds[f.index(max(f))], 2),
        "smin": min(s),
        "aupr": sum(p * (r - following) for p, r, following in steps),
        "coverage": np.mean([max(row.values(), default=0) >= 0.01 for row in scores]),
    }
