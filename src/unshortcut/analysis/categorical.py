"""Descriptive statistics of a categorical column. Only its values' own findings are gated."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from unshortcut.analysis.bias_explanation import find_favored_label
from unshortcut.data.dataset import UNKNOWN_LABEL
from unshortcut.evidence.bias import BiasEstimates, build_contrast_designs
from unshortcut.evidence.contrasts import Contrast
from unshortcut.evidence.estimates import ALPHA, DECIMALS, round_or_none
from unshortcut.evidence.multiple_testing import combine_p_values
from unshortcut.evidence.outcomes import (
    ABSENT,
    MIN_GROUP_COUNT,
    PRESENT,
    UNKNOWN,
    LabeledPredictions,
    to_stratum_weights,
)
from unshortcut.evidence.strata import Strata
from unshortcut.stored.bias import CategoricalFeatureSchema, ValueRatesSchema, WorstPairSchema


def describe_column(
    rows: LabeledPredictions, column: str, concept_names: Sequence[str], estimates: BiasEstimates
) -> CategoricalFeatureSchema:
    """Return each value's rates, a joint p-value, and the two values that differ most."""
    labels = rows.classes.names
    values = [name.removeprefix(f"{column}=") for name in concept_names]
    value_indices = np.full(len(rows.y_true), len(values))
    for index, name in enumerate(concept_names):
        value_indices[estimates.presence[name] == PRESENT] = index
    shape = len(values), len(labels)
    stratum_count = len(values) * len(labels)
    stratum_indices = np.minimum(value_indices * len(labels) + rows.y_true, stratum_count)
    strata = Strata(stratum_indices, stratum_count, rows.dataset.groups)
    row_counts = strata.row_counts.reshape(shape)
    correct_counts = strata.sum_values(rows.is_correct).reshape(shape)
    is_known = (rows.y_pred != UNKNOWN_LABEL) & (value_indices < len(values))
    predicted_keys = (value_indices * len(labels) + rows.y_pred)[is_known]
    predicted_counts = np.bincount(predicted_keys, minlength=stratum_count).reshape(shape)
    negative_counts = row_counts.sum(axis=1, keepdims=True) - row_counts
    with np.errstate(invalid="ignore"):
        recalls = 100 * correct_counts / row_counts
        false_positive_rates = 100 * (predicted_counts - correct_counts) / negative_counts
    rates = [
        ValueRatesSchema(
            value=values[cell[0]],
            label=labels[cell[1]],
            rows=int(row_counts[cell]),
            recall=round_or_none(recalls[cell]),
            false_positive_rate=round_or_none(false_positive_rates[cell]),
        )
        for cell in product(range(len(values)), range(len(labels)))
    ]
    name_set = set(concept_names)
    p_values = [
        contrast.p_value
        for contrast in estimates.contrasts
        if contrast.concept in name_set and contrast.outcome == "predictions"
    ]
    return CategoricalFeatureSchema(
        name=column,
        p_joint=combine_p_values(p_values) if p_values else None,
        rates=rates,
        worst_pair=_find_worst_pair(rows, values, value_indices, strata),
    )


def _find_worst_pair(
    rows: LabeledPredictions, values: Sequence[str], value_indices: np.ndarray, strata: Strata
) -> WorstPairSchema | None:
    """Select by z-score, so that a rare value cannot be chosen for its noise."""
    shape = len(values), len(rows.classes.names)
    group_counts = strata.group_counts.reshape(shape)
    # A label that few values have would leave no pair to compare.
    is_common = (group_counts >= MIN_GROUP_COUNT).sum(axis=0) >= 2
    if is_common.sum() < 2:
        is_common = (group_counts >= 2).sum(axis=0) >= 2
    usable = np.flatnonzero((group_counts[:, is_common] >= 2).all(axis=1))
    if len(usable) < 2 or is_common.sum() < 2:
        return None
    designs = build_contrast_designs(rows.classes, np.tile(MIN_GROUP_COUNT * is_common, 2))
    weights = np.array([design.label_weights for design in designs if design.is_primary])
    row_counts = np.maximum(strata.row_counts.reshape(shape)[usable], 1)
    correct_counts = strata.sum_values(rows.is_correct).reshape(shape)[usable]
    smoothed_recalls = (correct_counts + 1) / (row_counts + 2)
    scores = weights @ (correct_counts / row_counts).T
    variances = weights**2 @ (smoothed_recalls * (1 - smoothed_recalls) / (row_counts + 2)).T
    candidates = []
    for design_index, (score, variance) in enumerate(zip(scores, variances, strict=True)):
        differences = score[:, None] - score
        z_scores = np.round(differences / np.sqrt(variance[:, None] + variance), DECIMALS)
        np.fill_diagonal(z_scores, -1)
        high, low = divmod(int(z_scores.argmax()), len(usable))
        candidates.append((z_scores[high, low], design_index, usable[high], usable[low]))
    _, design_index, first, second = max(candidates)

    presence = np.select(
        [value_indices == first, value_indices == second], [PRESENT, ABSENT], UNKNOWN
    )
    stratum_weights = to_stratum_weights([design.label_weights for design in designs])
    estimates = rows.build_strata(presence).estimate(rows.outcomes["predictions"], stratum_weights)
    contrasts = [
        Contrast(
            "", design.metric, estimate, 0, design.target_label, label_weights=design.label_weights
        )
        for design, estimate in zip(designs, estimates, strict=True)
    ]
    comparison_count = len(usable) * (len(usable) - 1) / 2 * len(weights)
    ci_low, ci_high = estimates[design_index].compute_interval(ALPHA / comparison_count)
    return WorstPairSchema(
        value=values[first],
        against=values[second],
        favours=find_favored_label(contrasts, rows.classes.names),
        bias=estimates[design_index].value,
        ci_low=ci_low,
        ci_high=ci_high,
    )
