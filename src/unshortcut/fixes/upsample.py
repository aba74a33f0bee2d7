"""Upsampling (Zhou et al. 2024, section 5.1): add counterfactuals under the rarer labels."""

from collections import Counter, defaultdict

import polars as pl

from unshortcut.data.table import normalize_name
from unshortcut.fixes.added_rows import (
    Row,
    append_generated_rows,
    build_generated_row,
    build_upsampling_fix,
    count_missing_rows,
)
from unshortcut.fixes.contract import FixTask, NotApplicableError, TrainingSet


def upsample(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Add counterfactuals from `task.counterfactuals` until the labels are balanced."""
    if task.counterfactuals is None:
        raise NotApplicableError("data.counterfactuals names no file")
    missing_counts = count_missing_rows(rows, task)
    rewrites = [
        row
        for row in task.counterfactuals.to_dicts()
        if normalize_name(row["concept"]) == task.concept
    ]
    linked_rows, rejection_counts = _link_to_parents(rewrites, rows, task)
    candidate_rows = linked_rows.filter(pl.col("label").is_in(list(missing_counts)))
    if low_support_count := linked_rows.height - candidate_rows.height:
        rejection_counts["their label has too few rows"] = low_support_count
    added_rows = task.sample_by_label(candidate_rows, missing_counts)
    if surplus_count := candidate_rows.height - added_rows.height:
        rejection_counts["their label has enough"] = surplus_count
    return append_generated_rows(rows, added_rows, task, missing_counts, rejection_counts)


def _link_to_parents(
    rewrites: list[Row], rows: pl.DataFrame, task: FixTask
) -> tuple[pl.DataFrame, Counter[str]]:
    """Return a generated row for each usable rewrite, and the counts of the others by reason."""
    by_id = {row["id"]: row for row in rows.iter_rows(named=True)}
    by_text = defaultdict(list)
    for row in by_id.values():
        by_text[normalize_name(row["text"])].append(row)
    generated_rows: dict[str, Row] = {}
    rejection_counts: Counter[str] = Counter()
    for rewrite in rewrites:
        if rewrite["parent_id"] is None:
            parents = by_text.get(normalize_name(rewrite["source"]), [])
        else:
            parents = [by_id[key]] if (key := rewrite["parent_id"].strip()) in by_id else []
        label = rewrite["label"] and task.labels.find_name(rewrite["label"])
        matching_parents = [
            row for row in parents if rewrite["label"] is None or row["label"] == label
        ]
        parent = next((row for row in matching_parents if not row[task.column]), None)
        if not parents:
            rejection_counts["their source is not in train"] += 1
        elif len({row["label"] for row in matching_parents}) != 1:
            rejection_counts["their source has another label"] += 1
        elif parent is None:
            rejection_counts["their source has the concept already"] += 1
        elif normalize_name(rewrite["text"]) == normalize_name(parent["text"]):
            rejection_counts["they repeat their source"] += 1
        else:
            provenance = rewrite["generator"], rewrite["prompt_hash"]
            generated_row = build_generated_row(
                parent, rewrite["text"], task, "upsample", *provenance
            )
            if generated_row["id"] in generated_rows:
                rejection_counts["they are listed twice"] += 1
            generated_rows[generated_row["id"]] = generated_row
    sorted_rows = [generated_rows[key] for key in sorted(generated_rows)]
    return pl.DataFrame(sorted_rows, schema=rows.schema), rejection_counts


UPSAMPLE = build_upsampling_fix(upsample, "counterfactuals")
