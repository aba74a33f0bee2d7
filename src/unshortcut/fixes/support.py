"""Whether the training rows have enough counter-examples for a fix.

Offsets and weights make a model learn from the rows whose label the concepts do not predict. If a
label has almost no such rows, the model cannot learn that label at all.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from unshortcut.data.names import CONCEPT
from unshortcut.errors import format_values
from unshortcut.fixes.contract import FixTask, NotApplicableError, TrainingSet, format_skip_reasons
from unshortcut.models.logistic import Logistic

MIN_ROW_COUNT = 10
MIN_RELATIVE_SIZE = 1 / 4  # of the largest label's row count
# Of each label's prediction error under the label prior, this much must remain given the concepts.
MIN_UNEXPLAINED_PROPORTION = 0.1
_INVERSE_PENALTY = 100.0
_NO_COUNTER_EXAMPLES = (
    "the tags nearly equal the label, which leaves too few counter-examples. Label more rows in "
    "which the two differ"
)


def has_low_support(row_count: int, max_row_count: int, min_row_count: int = MIN_ROW_COUNT) -> bool:
    """Return whether a label has too few rows to balance, both absolutely and beside the largest.

    Downsampling to such a label would discard most data, and upsampling it would add a new skew.
    """
    return row_count < min_row_count and row_count < MIN_RELATIVE_SIZE * max_row_count


def describe_skipped_labels(labels: Collection[str], concept: str) -> str:
    """Return the note for `labels` that a fix of `concept` leaves unchanged."""
    noun = "labels" if len(labels) > 1 else "label"
    return (
        f"Left out for too few rows with {format_values([concept])}, or without it: the {noun} "
        f"{format_values(labels, 10)}."
    )


def mark_skipped_labels(
    training_set: TrainingSet, labels: Collection[str], concept: str
) -> TrainingSet:
    """Return `training_set` as a partial set, if there are any `labels`."""
    if not labels:
        return training_set
    note = f"{training_set.note} {describe_skipped_labels(labels, concept)}"
    return replace(training_set, note=note, partial=True)


def select_supported_concepts(rows: pl.DataFrame, task: FixTask) -> tuple[FixTask, dict[str, str]]:
    """Return `task` with the concepts that leave counter-examples, and the others' skip reasons.

    Several concepts can equal the label together. Then the earlier ones take precedence.

    Raises:
        NotApplicableError: If no concept remains.
    """
    if has_counter_examples(rows, task.concepts):
        return task, {}
    names: list[str] = []
    for name in task.concepts:
        if has_counter_examples(rows, [*names, name]):
            names.append(name)
    skip_reasons = {name: _NO_COUNTER_EXAMPLES for name in task.concepts if name not in names}
    if not names:
        raise NotApplicableError(format_skip_reasons(skip_reasons))
    return replace(task, concepts=tuple(names)), skip_reasons


def has_counter_examples(rows: pl.DataFrame, concepts: Sequence[str]) -> bool:
    """Return whether the tags of `concepts` leave enough of every label unexplained."""
    return compute_unexplained_proportion(rows, concepts) >= MIN_UNEXPLAINED_PROPORTION


def compute_unexplained_proportion(rows: pl.DataFrame, concepts: Sequence[str]) -> float:
    """Return the smallest ratio, over labels, of the error with the tags to that without them.

    A row's error is one minus the probability of its label, under a logistic regression on the
    tags. The ratio is 1 for concepts that are independent of the label, and 0 if they equal it.
    """
    tag_columns = [pl.col(CONCEPT + name).cast(pl.Float64) for name in concepts]
    patterns = rows.group_by(*tag_columns, "label", maintain_order=True).len()
    tags = patterns.drop("label", "len").fill_null(0.5).to_numpy()
    label_indices = np.unique(patterns["label"].to_list(), return_inverse=True)[1]
    row_counts = patterns["len"].to_numpy().astype(float)
    label_counts = np.bincount(label_indices, row_counts)
    priors = label_counts / label_counts.sum()
    offsets = np.zeros((len(tags), len(priors)))
    model = Logistic.fit(tags, label_indices, offsets, _INVERSE_PENALTY, row_counts)
    errors = 1 - model.predict_proba(tags)[np.arange(len(tags)), label_indices]
    mean_errors = np.bincount(label_indices, row_counts * errors) / label_counts
    is_compared = (label_counts >= MIN_ROW_COUNT) & (priors < 1)
    return float((mean_errors[is_compared] / (1 - priors[is_compared])).min(initial=1))
