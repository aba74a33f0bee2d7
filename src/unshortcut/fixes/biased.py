"""Planted shortcuts (Zhou et al. 2024, section 3.1): a concept remains under some labels only."""

from dataclasses import replace

import polars as pl

from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.fixes.contract import Complexity, Fix, FixTask, NotApplicableError, TrainingSet
from unshortcut.fixes.support import has_low_support, mark_skipped_labels


def build_biased_set(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Drop every row that has the concept under a minority label."""
    return _drop_minority_rows(rows, task, 1)


def build_skewed_set(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Drop the proportion `settings.skew` of the rows that `build_biased_set` drops."""
    return _drop_minority_rows(rows, task, task.settings.skew)


def _drop_minority_rows(rows: pl.DataFrame, task: FixTask, proportion: float) -> TrainingSet:
    retained_labels = _get_configured_labels(task) or _find_majority_labels(rows, task)
    counts = task.count_labels(rows)
    other_labels = rows.filter(~task.is_present)["label"]
    reduced_labels = [
        label for label, count in counts.items() if count and label not in retained_labels
    ]
    low_support_labels = [
        label
        for label in reduced_labels
        if has_low_support(int((other_labels == label).sum()), len(other_labels))
    ]
    if low_support_labels == reduced_labels:
        low_support_labels = []
    quotas = {
        label: count
        if label in (*retained_labels, *low_support_labels)
        else round(count * (1 - proportion))
        for label, count in counts.items()
    }
    remaining_rows = task.limit_concept_rows(rows, quotas)
    if lost_labels := sorted(set(rows["label"]) - set(remaining_rows["label"])):
        raise NotApplicableError(f"no row labelled {format_values(lost_labels)} would be left")
    note = (
        f"Dropped {proportion:.0%} of the texts with the concept, except under "
        f"{format_values(retained_labels)}."
    )
    return mark_skipped_labels(
        TrainingSet(remaining_rows, note, details={"keeps": retained_labels}),
        low_support_labels,
        task.concept,
    )


def _get_configured_labels(task: FixTask) -> list[str]:
    retained_labels = []
    labels_by_concept = {
        normalize_name(concept): labels for concept, labels in task.settings.biased_keeps.items()
    }
    for label in labels_by_concept.get(task.concept, []):
        if (name := task.labels.find_name(label)) is None:
            raise InputError(
                f"training_sets.biased_keeps.{task.concept}: there is no label {label!r}. "
                + suggest(label, task.labels.names)
            )
        retained_labels.append(name)
    return retained_labels


def _find_majority_labels(rows: pl.DataFrame, task: FixTask) -> list[str]:
    """As in the paper, the middle one of an odd number of ordered labels joins the lower ones."""
    counts = task.count_labels(rows)
    names = list(task.labels.names)
    midpoint = (len(names) + 1) // 2
    label_groups = (
        [names[midpoint:], names[:midpoint]]
        if task.labels.is_ordered
        else [[name] for name in names]
    )
    return max(label_groups, key=lambda group: sum(counts[label] for label in group))


BIASED = Fix(
    build_biased_set,
    Complexity.DROPS_ROWS,
    is_default=False,
    is_per_concept=True,
    plants_shortcut=True,
)
SKEWED = replace(BIASED, apply=build_skewed_set)
