"""Sample weights that make each concept independent of the label, and a refit that uses them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    map_concepts,
    mark_skipped_concepts,
)
from unshortcut.fixes.support import mark_skipped_labels, select_supported_concepts

# A row's condition is 0 without the concept, 1 with it, or one of these.
_UNKNOWN_CONDITION = 2
_SKIPPED_CONDITION = 3
_CONDITION_COUNT = 4
_RAKING_STEP_COUNT = 100
_MAX_IMBALANCE = 0.01  # the difference in a label's proportion with and without a concept


class _Margin(NamedTuple):
    """One concept's raking constraint. `targets` has a total weight by condition and label."""

    stratum_indices: np.ndarray
    targets: np.ndarray
    skipped_labels: list[str]

    def sum_weights(self, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(self.stratum_indices, weights, self.targets.size)
        return totals.reshape(self.targets.shape)


def reweight_rows(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Return `rows` with weights from raking, which scales each concept's strata in turn."""
    task, unsupported_reasons = select_supported_concepts(rows, task)
    margins, skip_reasons = map_concepts(_build_margin, rows, task)
    max_weight = task.settings.max_weight
    weights = np.ones(rows.height)
    for _ in range(_RAKING_STEP_COUNT):
        for margin in margins.values():
            indices = margin.stratum_indices
            weights *= margin.targets.take(indices) / margin.sum_weights(weights).take(indices)
            weights = weights.clip(1 / max_weight, max_weight)
    imbalance = max(_compute_imbalance(margin, weights) for margin in margins.values())
    effective_sample_size = weights.sum() ** 2 / (weights**2).sum()
    note = (
        f"Weights from {weights.min():.2f} to {weights.max():.1f}, with an effective sample size "
        f"of {effective_sample_size:,.0f}."
    )
    is_partial = imbalance > _MAX_IMBALANCE
    if is_partial:
        note += f" `max_weight` leaves label proportions up to {100 * imbalance:.0f} points apart."
    weighted_rows = rows.with_columns(weight=weights.round(6))
    training_set = TrainingSet(weighted_rows, note, is_partial, {"gap": imbalance})
    for name, margin in margins.items():
        training_set = mark_skipped_labels(training_set, margin.skipped_labels, name)
    return mark_skipped_concepts(training_set, unsupported_reasons | skip_reasons)


def refit_last_layer(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Return `reweight_rows`, for training only the last layer of the baseline again."""
    training_set = reweight_rows(rows, task)
    note = f"Only the baseline's last layer is trained again. {training_set.note}"
    return replace(training_set, note=note, options={"refit": True})


def _build_margin(rows: pl.DataFrame, task: FixTask) -> _Margin:
    labels, label_indices = np.unique(rows["label"].to_list(), return_inverse=True)
    conditions = rows[task.column].cast(pl.Int64).fill_null(_UNKNOWN_CONDITION).to_numpy()

    def count_rows(row_conditions: np.ndarray) -> np.ndarray:
        counts = np.zeros((_CONDITION_COUNT, len(labels)))
        np.add.at(counts, (row_conditions, label_indices), 1)
        return counts

    has_both_conditions = count_rows(conditions)[:2].min(axis=0) > 0
    if has_both_conditions.sum() < 2:
        raise NotApplicableError("some label never occurs with the concept, or never without it")
    conditions = np.where(has_both_conditions[label_indices], conditions, _SKIPPED_CONDITION)
    counts = count_rows(conditions)
    # Every condition gets the overall label distribution, or several margins could conflict.
    label_counts = (counts > 0) * counts.sum(axis=0)
    proportions = label_counts / np.maximum(label_counts.sum(axis=1, keepdims=True), 1)
    return _Margin(
        conditions * len(labels) + label_indices,
        counts.sum(axis=1, keepdims=True) * proportions,
        labels[~has_both_conditions].tolist(),
    )


def _compute_imbalance(margin: _Margin, weights: np.ndarray) -> float:
    totals = margin.sum_weights(weights)[:2]
    without_concept, with_concept = totals / totals.sum(axis=1, keepdims=True)
    return float(np.abs(with_concept - without_concept).max())


REWEIGHT = Fix(reweight_rows, Complexity.WEIGHTS)
REFIT = Fix(refit_last_layer, Complexity.LOGITS, ("refit",), is_default=False)
