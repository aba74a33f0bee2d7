"""The steps that `upsample`, `inject` and `splice` share: counting, sampling and adding rows."""

import hashlib
from collections.abc import Callable, Mapping
from itertools import cycle, islice
from typing import Any

import polars as pl

from unshortcut.data.names import CONCEPT
from unshortcut.data.sampling import draw
from unshortcut.errors import format_values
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
from unshortcut.fixes.support import (
    MIN_RELATIVE_SIZE,
    MIN_ROW_COUNT,
    has_low_support,
    mark_skipped_labels,
)

Row = dict[str, Any]


def count_missing_rows(rows: pl.DataFrame, task: FixTask) -> dict[str, int]:
    """Return how many rows with the concept each label needs to match the largest label.

    A label with too few rows to fill has no entry.
    """
    counts = task.count_labels(rows)
    if not any(counts.values()):
        raise NotApplicableError("no train row has the concept")
    max_count = max(counts.values())
    absent_counts = task.count_labels(rows, is_present=False)

    def can_fill(label: str) -> bool:
        # Filling a rare label would put the concept in most of its rows: a new shortcut.
        is_rare = (
            counts[label] < MIN_ROW_COUNT
            and counts[label] + absent_counts[label] < MIN_RELATIVE_SIZE * max_count
        )
        return counts[label] == max_count or not (
            is_rare or has_low_support(absent_counts[label], max_count)
        )

    fillable_labels = list(filter(can_fill, counts))
    missing_counts = {
        label: max_count - counts[label]
        for label in (fillable_labels if len(fillable_labels) > 1 else counts)
    }
    if not any(missing_counts.values()):
        low_support_labels = [label for label in counts if label not in missing_counts]
        exception = (
            f", but for {format_values(low_support_labels)} with too few rows to fill"
            if low_support_labels
            else ""
        )
        raise NotApplicableError(
            f"the labels already have equally many texts with the concept{exception}"
        )
    return missing_counts


def sample_parent_rows(
    rows: pl.DataFrame, task: FixTask, missing_counts: Mapping[str, int], max_use_count: int
) -> list[Row]:
    """Sample the rows to rewrite, each at most `max_use_count` times. They lack the concept."""
    proportion = min(1, (task.settings.max_added or float("inf")) / sum(missing_counts.values()))
    parent_rows: list[Row] = []
    for label, count in missing_counts.items():
        without_concept = rows.filter(~pl.col(task.column), label=label)
        sample = draw(without_concept, count, task.settings.seed, by="id").to_dicts()
        parent_rows += islice(
            cycle(sample), min(round(count * proportion), max_use_count * len(sample))
        )
    if not parent_rows:
        raise NotApplicableError("no row of the rarer labels is known to lack the concept")
    return parent_rows[: task.settings.max_added]


def build_generated_row(
    parent: Row,
    text: str,
    task: FixTask,
    method: str,
    generator: str | None,
    prompt_hash: str | None = None,
    prompt: str | None = None,
) -> Row:
    """Return a copy of `parent` with `text`, which has the concept, and with its provenance."""
    return {
        **parent,
        # A rewrite can add or lose any other concept, and nobody has checked.
        **{name: None for name in parent if name.startswith(CONCEPT)},
        task.column: True,
        "id": f"{parent['id']}+{method}:{hashlib.sha256(text.encode()).hexdigest()[:8]}",
        "text": text,
        "origin": "generated",
        "parent_id": parent["id"],
        "method": method,
        "generator": generator,
        "prompt_hash": prompt_hash,
        "prompt": prompt,
    }


def append_generated_rows(
    rows: pl.DataFrame,
    added_rows: pl.DataFrame,
    task: FixTask,
    missing_counts: Mapping[str, int],
    rejection_counts: Mapping[str, int],
) -> TrainingSet:
    """Return `rows` and `added_rows`. `rejection_counts` has the unused candidates, by reason."""
    rejection_counts = dict(sorted(rejection_counts.items()))
    rejections = "".join(
        f". {count:,} not used: {reason}" for reason, count in rejection_counts.items()
    )
    if added_rows.is_empty():
        raise NotApplicableError(f"there is no usable counterfactual for it{rejections}")
    missing_count = sum(missing_counts.values())
    candidate_count = added_rows.height + sum(rejection_counts.values())
    proportion = added_rows.height / missing_count
    note = (
        f"Added {added_rows.height:,} of the {missing_count:,} rows needed ({proportion:.1%}), "
        f"from {candidate_count:,} candidates{rejections}."
    )
    details = {
        "share_filled": proportion,
        "needed": missing_count,
        "yield": added_rows.height / candidate_count,
        "unused": rejection_counts,
    }
    training_set = TrainingSet(
        pl.concat([rows, added_rows]), note, partial=proportion < 1, details=details
    )
    return mark_skipped_labels(
        training_set,
        [name for name in task.labels.names if name not in missing_counts],
        task.concept,
    )


def build_upsampling_fix(
    apply_to_concept: Callable[[pl.DataFrame, FixTask], TrainingSet], required_resource: Any = None
) -> Fix:
    """Return the fix that adds the rows which `apply_to_concept` generates for each concept."""

    def apply(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
        sets_by_concept, skip_reasons = map_concepts(apply_to_concept, rows, task)
        training_sets = list(sets_by_concept.values())
        added_rows = pl.concat(
            training_set.rows.slice(rows.height) for training_set in training_sets
        )
        all_rows = pl.concat([rows, added_rows.unique("id", keep="first", maintain_order=True)])
        is_partial = any(training_set.partial for training_set in training_sets)
        details = {} if training_sets[1:] else training_sets[0].details
        return mark_skipped_concepts(
            TrainingSet(all_rows, join_notes(sets_by_concept), is_partial, details), skip_reasons
        )

    return Fix(
        apply,
        Complexity.ADDS_ROWS,
        required_resource=required_resource,
        is_default=False,
        is_per_concept=True,
    )
