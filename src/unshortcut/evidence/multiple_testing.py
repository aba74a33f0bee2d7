"""Control of the family-wise error rate."""

from collections.abc import Sequence

import numpy as np

from unshortcut.evidence.estimates import ALPHA


def adjust_p_values(
    p_values: Sequence[float], test_weights: Sequence[float] | None = None
) -> list[float]:
    """Return Holm-adjusted p-values. Each test gets a part of alpha in proportion to its weight."""
    weights = np.ones(len(p_values)) if test_weights is None else np.array(test_weights, float)
    weighted_p_values = np.array(p_values) / weights
    order = np.argsort(weighted_p_values, kind="stable")
    remaining_weights = np.cumsum(weights[order][::-1])[::-1]
    step_down = np.maximum.accumulate(weighted_p_values[order] * remaining_weights)
    adjusted_p_values = np.empty(len(order))
    adjusted_p_values[order] = np.minimum(step_down, 1)
    return adjusted_p_values.tolist()


def compute_holm_alpha(adjusted_p_values: Sequence[float], test_weights: Sequence[float]) -> float:
    """Return the significance level, per unit of weight, at which Holm's procedure stopped."""
    remaining_weight = sum(
        weight
        for p_value, weight in zip(adjusted_p_values, test_weights, strict=True)
        if p_value >= ALPHA
    )
    return ALPHA / (remaining_weight or min(test_weights, default=1))


def combine_p_values(p_values: Sequence[float]) -> float:
    """Return Simes's p-value for the hypothesis that all the null hypotheses hold."""
    ranks = np.arange(1, len(p_values) + 1)
    return float(np.min(np.sort(p_values) * len(p_values) / ranks))
