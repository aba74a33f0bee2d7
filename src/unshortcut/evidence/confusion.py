"""Shifts of errors between labels, which leave every recall unchanged and need three labels.

A confusion cell is a true label, or all of them, and a wrongly predicted label. Its effect is the
change in the proportion of rows in the cell, minus the part that a change in the error rate
explains. So texts that are merely harder show no effect.
"""

import numpy as np

from unshortcut.evidence.contrasts import Contrast
from unshortcut.evidence.outcomes import LabeledPredictions, to_stratum_weights
from unshortcut.evidence.strata import Outcome, Strata

MIN_CELL_ROW_COUNT = 5
SHORTLIST_SIZE = 15


def compute_confusion_outcome(
    rows: LabeledPredictions, strata: Strata, predicted_index: int
) -> Outcome:
    """Return whether each row is misclassified as `predicted_index`, centered within its label."""
    is_error = 1 - rows.is_correct
    is_in_cell = is_error * (rows.y_pred == predicted_index)
    cell_counts = strata.sum_values(is_in_cell).reshape(2, -1).sum(axis=0)
    error_counts = strata.sum_values(is_error).reshape(2, -1).sum(axis=0)
    proportions = cell_counts / np.maximum(error_counts, 1)
    return Outcome(is_in_cell - proportions[rows.y_true] * is_error, -0.5, 0.5)


def select_confusion_cell(
    concept: str,
    rows: LabeledPredictions,
    strata: Strata,
    is_supported: np.ndarray,
    tolerance: float,
) -> Contrast | None:
    """Return the most significant cell that reaches `tolerance`, or else the least bounded one."""
    names = rows.classes.names
    if len(names) < 3:
        return None
    cells, cell_count = _select_shortlist(rows, strata, is_supported)
    label_indices = np.arange(len(names))
    contrasts = []
    for predicted_index in np.unique(cells[:, 1]).tolist():
        true_indices = cells[cells[:, 1] == predicted_index, 0].tolist()
        is_other = is_supported & (label_indices != predicted_index)
        label_weights = [
            is_other / is_other.sum() if index == len(names) else 1.0 * (label_indices == index)
            for index in true_indices
        ]
        outcome = compute_confusion_outcome(rows, strata, predicted_index)
        estimates = strata.estimate(outcome, to_stratum_weights(label_weights))
        contrasts += [
            Contrast(
                concept,
                "confusion_cell",
                estimate,
                int(strata.row_counts.sum()),
                target_label=names[predicted_index],
                source_label=[*names, None][index],
                is_primary=False,
                selection_count=cell_count,
                label_weights=weights,
            )
            for index, weights, estimate in zip(true_indices, label_weights, estimates, strict=True)
        ]
    if large_contrasts := [item for item in contrasts if abs(item.estimate.value) >= tolerance]:
        return min(large_contrasts, key=lambda item: (item.estimate.p_value, -item.estimate.value))
    return max(
        contrasts, key=lambda item: (item.estimate.max_abs_bound, item.estimate.value), default=None
    )


def _select_shortlist(
    rows: LabeledPredictions, strata: Strata, is_supported: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the cells that deserve an exact interval, and the number of candidate cells.

    A cell is a row (true index, predicted index), and the true index after the last one pools all
    labels. Counts that ignore the groups select the most significant and the largest cells.
    """
    class_count = len(is_supported)
    is_error = (rows.is_correct == 0) & (strata.indices < strata.stratum_count)
    keys = strata.indices[is_error] * (class_count + 1) + rows.y_pred[is_error] + 1
    shape = 2, class_count, class_count + 1
    counts = np.bincount(keys, minlength=int(np.prod(shape))).reshape(shape)
    error_counts = counts.sum(axis=2, keepdims=True)
    cell_counts = counts[..., 1:] * is_supported[:, None]
    row_counts = np.maximum(strata.row_counts.reshape(2, -1, 1), 1)
    total_counts = cell_counts.sum(axis=0)
    proportions = total_counts / np.maximum(error_counts.sum(axis=0), 1)
    effects = np.diff((cell_counts - proportions * error_counts) / row_counts, axis=0)[0]
    variances = (proportions * (1 - proportions) * error_counts / row_counts**2).sum(axis=0)

    source_counts = np.maximum(is_supported.sum() - is_supported, 1)
    effects = np.abs(np.vstack([effects, effects.sum(axis=0) / source_counts]))
    errors = np.sqrt(np.vstack([variances, variances.sum(axis=0) / source_counts**2]))
    pooled_counts = total_counts.sum(axis=0) * ((variances > 0).sum(axis=0) > 1)
    has_enough_rows = np.vstack([total_counts, pooled_counts]) >= MIN_CELL_ROW_COUNT
    cells = np.argwhere(has_enough_rows & (errors > 0))
    if len(cells) <= 2 * SHORTLIST_SIZE:
        return cells, len(cells)
    effects = effects[*cells.T]
    errors = errors[*cells.T]
    top_z_scores = np.argsort(-effects / errors, kind="stable")[:SHORTLIST_SIZE]
    largest = np.argsort(-(effects + 2 * errors), kind="stable")[:SHORTLIST_SIZE]
    return cells[np.union1d(top_z_scores, largest)], len(cells)
