"""Descriptive statistics of a concept's strata. They are reported, and decide no verdict."""

from dataclasses import dataclass

import numpy as np

from unshortcut.evidence.estimates import DECIMALS, Estimate, Interval
from unshortcut.evidence.outcomes import (
    LabeledPredictions,
    OutcomeName,
    find_supported_labels,
    to_stratum_weights,
)
from unshortcut.evidence.strata import Outcome, Strata
from unshortcut.evidence.tag_correction import CorrectedStrata

LABEL_ASSOCIATION_ALPHA = 0.01
# The rows select the rate with the concept, the rate without it, and their difference.
_CONDITION_WEIGHTS = np.array([[0, 1], [1, 0], [-1, 1]])


@dataclass(frozen=True)
class LabelStatistics:
    """Counts and means of one concept. Arrays have a row without it and a row with it.

    Attributes:
        row_counts: Rows by condition and label.
        group_counts: Independent groups by condition and label.
        means: By outcome, the means in percent, which are NaN for an empty stratum.
        accuracy_gaps: By outcome, the balanced mean with the concept minus that without it.
        error_rates: For two labels, the false positive rate and then the false negative rate, each
            with the concept, without it, and as their difference.
        aucs: For two labels with scores, the AUC in percent without the concept and with it.
    """

    row_counts: np.ndarray
    group_counts: np.ndarray
    means: dict[OutcomeName, np.ndarray]
    accuracy_gaps: dict[OutcomeName, Estimate]
    error_rates: list[Interval | None]
    aucs: list[float | None]

    @property
    def is_supported(self) -> np.ndarray:
        """Whether each label has enough groups in both conditions to enter Bias@C."""
        return find_supported_labels(self.group_counts.min(axis=0))


def compute_label_statistics(rows: LabeledPredictions, strata: Strata) -> LabelStatistics:
    """Describe the strata of one concept."""
    group_counts = strata.group_counts.reshape(2, -1)
    is_supported = find_supported_labels(group_counts.min(axis=0))
    means = {}
    accuracy_gaps = {}
    for name, outcome in rows.outcomes.items():
        means[name] = strata.compute_means(outcome).reshape(2, -1)
        if is_supported.sum() > 1:
            weights = to_stratum_weights(is_supported / is_supported.sum())
            accuracy_gaps[name] = strata.estimate(outcome, weights)[0]
    is_binary = len(rows.classes.names) == 2
    error_rates = _estimate_error_rates(rows, strata) if is_binary else []
    aucs = [_compute_auc(rows, strata, condition) if is_binary else None for condition in (0, 1)]
    row_counts = strata.row_counts.reshape(2, -1)
    return LabelStatistics(row_counts, group_counts, means, accuracy_gaps, error_rates, aucs)


def is_label_correlated(label_indices: np.ndarray, is_present: np.ndarray, test_count: int) -> bool:
    """Return whether some label is over-represented where `is_present`, by Fisher's exact test."""
    from scipy.stats import hypergeom

    label_counts = np.bincount(label_indices)
    present_counts = np.bincount(label_indices[is_present], minlength=len(label_counts))
    p_values = hypergeom.sf(present_counts - 1, len(label_indices), label_counts, is_present.sum())
    return bool(p_values.min() < LABEL_ASSOCIATION_ALPHA / test_count / len(label_counts))


def _estimate_error_rates(rows: LabeledPredictions, strata: Strata) -> list[Interval | None]:
    weights = np.vstack([np.kron(_CONDITION_WEIGHTS, label) for label in np.eye(2)])
    testable_indices = np.flatnonzero(~weights[:, ~strata.is_testable].any(axis=1))
    intervals: list[Interval | None] = [None] * len(weights)
    if not len(testable_indices):
        return intervals
    estimates = strata.estimate(Outcome(1 - rows.is_correct), weights[testable_indices])
    for index, estimate in zip(testable_indices, estimates, strict=True):
        ci_low, ci_high = estimate.compute_interval()
        minimum = 100.0 * min(weights[index].min(), 0)
        intervals[index] = Interval(estimate.value, max(ci_low, minimum), min(ci_high, 100.0))
    return intervals


def _compute_auc(rows: LabeledPredictions, strata: Strata, condition: int) -> float | None:
    probabilities = rows.predictions.probabilities
    # A rank statistic cannot be corrected for tag errors.
    if probabilities is None or isinstance(strata, CorrectedStrata):
        return None
    is_included = strata.indices // 2 == condition
    y_true = rows.y_true[is_included]
    if not 0 < y_true.sum() < len(y_true):
        return None
    from sklearn.metrics import roc_auc_score

    return round(100 * float(roc_auc_score(y_true, probabilities[is_included, 1])), DECIMALS)
