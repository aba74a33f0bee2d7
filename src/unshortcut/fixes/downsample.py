"""Downsampling (Zhou et al. 2024, section 5.1): equal label counts among texts with the concept."""

from collections.abc import Sequence

import polars as pl

from unshortcut.data.names import CONCEPT
from unshortcut.errors import format_count, format_values
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    join_notes,
    map_concepts,
    mark_skipped_concepts,
)
from unshortcut.fixes.support import has_low_support, mark_skipped_labels

_MAX_PASS_COUNT = 3  # further passes lose rows for little gain in balance


def _balance_concept(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    counts = task.count_labels(rows)
    max_count, second_count, *other_counts = sorted(counts.values(), reverse=True)
    if second_count == 0:
        empty_labels = [label for label, count in counts.items() if count == 0]
        raise NotApplicableError(
            f"no train row labelled {format_values(empty_labels)} has the concept"
        )
    # Balancing needs two labels, so the second largest counts however few rows it has.
    quota = min(
        [second_count, *(count for count in other_counts if not has_low_support(count, max_count))]
    )
    remaining_rows = task.limit_concept_rows(rows, dict.fromkeys(counts, quota))
    training_set = TrainingSet(
        remaining_rows, f"Each label keeps {format_count(quota, 'text')} with the concept."
    )
    return mark_skipped_labels(
        training_set, [label for label in counts if counts[label] < quota], task.concept
    )


def downsample(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Balance each concept in turn, repeatedly, since dropping rows for one can skew another."""
    remaining_rows = rows

    def balance(_: pl.DataFrame, concept_task: FixTask) -> TrainingSet:
        nonlocal remaining_rows
        training_set = _balance_concept(remaining_rows, concept_task)
        if training_set.rows["label"].n_unique() < rows["label"].n_unique():
            raise NotApplicableError("a label would lose all its rows")
        remaining_rows = training_set.rows
        return training_set

    for _ in range(_MAX_PASS_COUNT):
        previous_count = remaining_rows.height
        sets_by_concept, skip_reasons = map_concepts(balance, rows, task)
        if remaining_rows.height == previous_count:
            break
    unbalanced_names = [
        concept_task.concept
        for concept_task in task.split_by_concept()
        if concept_task.concept in sets_by_concept
        and len(set(concept_task.count_labels(remaining_rows).values())) > 1
    ]
    dropped_count = rows.height - remaining_rows.height
    note = f"Dropped {format_count(dropped_count, 'row')}. {join_notes(sets_by_concept)}"
    if unbalanced_names and task.concepts[1:]:
        note += f" Label counts still differ for {format_values(unbalanced_names)}."
    # If the other texts have unequal labels, equalizing these ones adds an association.
    details = {
        "tightens_ties": _compute_label_association(remaining_rows, task.concepts)
        > _compute_label_association(rows, task.concepts)
    }
    return mark_skipped_concepts(
        TrainingSet(remaining_rows, note, bool(unbalanced_names), details), skip_reasons
    )


def _compute_label_association(rows: pl.DataFrame, concepts: Sequence[str]) -> float:
    """Return the sum of the L1 distances between the label distributions of each condition."""
    distances = []
    for name in concepts:
        is_present = pl.col(CONCEPT + name)
        counts = rows.group_by("label").agg(within=is_present.sum(), without=(~is_present).sum())
        with_concept, without_concept = (
            counts[condition] / max(counts[condition].sum(), 1) for condition in counts.columns[1:]
        )
        distances.append(float((with_concept - without_concept).abs().sum()))
    return sum(distances)


DOWNSAMPLE = Fix(downsample, Complexity.DROPS_ROWS, is_per_concept=True)
