"""Metrics that rank fixes on held-out rows with the training skew. They decide no verdict.

On such rows some strata are empty, so Bias@C can be undefined.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean
from typing import Annotated

import numpy as np
import polars as pl
from scipy.special import expit, logit

from unshortcut.evidence.estimates import DECIMALS, Estimate
from unshortcut.evidence.outcomes import MIN_GROUP_COUNT, LabeledPredictions, to_stratum_weights
from unshortcut.evidence.strata import Outcome
from unshortcut.stored.mapping import map_to_key

HALF_WEIGHT_SAMPLE_SIZE = 20  # the effective sample size at which a label gets half its weight


@dataclass(frozen=True)
class CounterfactualMetrics:
    """A model's results in percent, on texts that have a cue or receive one.

    Attributes:
        concepts: The concepts whose cues are erased and transplanted together.
        row_count: The number of texts.
        accuracy: On the original texts.
        erased_accuracy: With the cues erased.
        transplanted_accuracy: With the cues of a text of another label.
        change_rate: The predictions that the transplant changes.
        recalls: Each label's mean recall over its original and transplanted texts.
    """

    concepts: list[str]
    row_count: Annotated[int, map_to_key("rows")]
    accuracy: float
    erased_accuracy: Annotated[float, map_to_key("removed")]
    transplanted_accuracy: Annotated[float, map_to_key("moved")]
    change_rate: Annotated[Estimate, map_to_key("changed")]
    recalls: dict[str, float]


@dataclass(frozen=True)
class HeldOutMetrics:
    """A model's metrics in percent on rows that it was not trained on. None is not measured."""

    accuracy: float | None
    recalls: dict[str, float]
    counterfactual: Annotated[CounterfactualMetrics | None, map_to_key("proof")]
    out_of_domain_accuracy: Annotated[float | None, map_to_key("elsewhere")]


def compute_counterfactual_metrics(
    predictions: pl.DataFrame, concepts: Sequence[str]
) -> CounterfactualMetrics | None:
    """Summarize the columns `original`, `erased` and `transplanted` against `label`."""
    row_count = predictions.height
    if not row_count:
        return None
    is_correct = predictions.select(
        pl.col("original", "erased", "transplanted") == pl.col("label"), "label"
    )
    mean_recall = 50 * (pl.col("original").mean() + pl.col("transplanted").mean())
    accuracy, erased, transplanted = 100 * is_correct.drop("label").to_numpy().mean(axis=0)
    change_count = int((predictions["original"] != predictions["transplanted"]).sum())
    center = (change_count + 2) / (row_count + 4)  # Agresti and Coull's interval
    error = (center * (1 - center) / (row_count + 4)) ** 0.5
    return CounterfactualMetrics(
        list(concepts),
        row_count,
        float(accuracy),
        float(erased),
        float(transplanted),
        Estimate(100 * change_count / row_count, 100 * center, 100 * error, max(row_count - 1, 1)),
        dict(sorted(is_correct.group_by("label").agg(mean_recall).rows())),
    )


def compute_label_skew(labels: pl.Series, is_present: pl.Series) -> dict[str, float]:
    """Return for each label the log ratio of its frequency with the concept to that without."""
    frame = pl.DataFrame({"label": labels, "is_present": is_present})
    counts = frame.group_by("label").agg(
        present=pl.col("is_present").sum() + 1, absent=(~pl.col("is_present")).sum() + 1
    )
    present_frequency = pl.col("present") / pl.col("present").sum()
    absent_frequency = pl.col("absent") / pl.col("absent").sum()
    return dict(counts.select("label", (present_frequency / absent_frequency).log()).iter_rows())


def estimate_signed_bias(
    rows: LabeledPredictions,
    presence: np.ndarray,
    label_skew: Mapping[str, float],
    *,
    only_harmed_label: bool = False,
) -> Estimate | None:
    """Estimate how far a concept moves predictions towards its training labels, within labels.

    For two well-supported labels this is Bias@C, signed by `label_skew`.

    Args:
        rows: The held-out rows, with the model's predictions.
        presence: The concept's presence codes.
        label_skew: The result of `compute_label_skew` on the training rows.
        only_harmed_label: With two labels, count only the under-represented one, twice.

    Returns:
        None if no label has rows in both conditions, or if the labels are not skewed.
    """
    strata = rows.build_strata(presence)
    skew = np.array([label_skew.get(name, 0.0) for name in rows.classes.names])
    is_compared = strata.is_testable.reshape(2, -1).all(axis=0)
    if not is_compared.any() or not np.ptp(skew):
        return None
    if only_harmed_label and is_compared.all() and len(skew) == 2:
        is_compared = skew == skew.min()
    row_counts = strata.row_counts.reshape(2, -1)
    sample_sizes = is_compared * row_counts.prod(axis=0) / np.maximum(row_counts.sum(axis=0), 1)
    weights = sample_sizes / (sample_sizes + HALF_WEIGHT_SAMPLE_SIZE)
    outcome = Outcome(((skew - skew.min()) / np.ptp(skew))[rows.y_pred])
    return strata.estimate(outcome, to_stratum_weights(2 * weights / weights.sum()))[0]


def compute_stratum_recalls(rows: LabeledPredictions, presence: np.ndarray) -> dict[str, float]:
    """Return each label's mean of its recalls with and without the concept, in percent.

    A shortcut does its harm in the strata that training lacks, so those cannot be omitted. One with
    fewer than `MIN_GROUP_COUNT` rows is padded with an imputed recall: that of the other condition,
    shifted by the concept's odds ratio for predicting this label on the other labels' rows.
    """
    class_count = len(rows.classes.names)
    indices = rows.compute_stratum_indices(presence)
    is_known = indices < 2 * class_count
    if not is_known.any():
        return {}
    # By condition, true label and predicted label, where the last stands for an unknown class.
    shape = 2, class_count, class_count + 1
    keys = indices[is_known] * (class_count + 1) + rows.y_pred[is_known] % (class_count + 1)
    table = np.bincount(keys, minlength=int(np.prod(shape))).reshape(shape)
    row_counts = table.sum(axis=2)
    label_counts = row_counts.sum(axis=0)
    predicted = table[..., :class_count]
    not_predicted = row_counts[..., None] - predicted
    correct_counts = np.diagonal(predicted, axis1=1, axis2=2)

    # The Mantel-Haenszel odds ratio over the other true labels.
    weights = (1 - np.eye(class_count)) / np.maximum(label_counts, 1)[:, None]
    numerator = (weights * predicted[1] * not_predicted[0]).sum(axis=0) + 0.5
    denominator = (weights * predicted[0] * not_predicted[1]).sum(axis=0) + 0.5
    log_odds = logit((correct_counts + 0.5) / (row_counts + 1))
    imputed_recalls = expit(log_odds[::-1] + np.log(numerator / denominator) * [[-1], [1]])
    padding = np.maximum(MIN_GROUP_COUNT - row_counts, 0) * (row_counts < row_counts[::-1])
    is_supported = label_counts >= min(MIN_GROUP_COUNT, label_counts.max())
    padded_correct_counts = (correct_counts + padding * imputed_recalls)[:, is_supported]
    recalls = 100 * (padded_correct_counts / (row_counts + padding)[:, is_supported]).mean(axis=0)
    labels = compress(rows.classes.names, is_supported)
    return dict(zip(labels, recalls.round(DECIMALS).tolist(), strict=True))


def compute_mean_recalls(recalls: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Return each label's mean over the mappings that have it."""
    values_by_label = defaultdict(list)
    for mapping in recalls:
        for label, recall in mapping.items():
            values_by_label[label].append(recall)
    return {label: fmean(values) for label, values in values_by_label.items()}
