"""Erasing: the reviewed spans are deleted from every text, in training and at inference."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from unshortcut.concepts.rules import Rule
from unshortcut.edits.eraser import Eraser
from unshortcut.errors import format_values
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    map_concepts,
    mark_skipped_concepts,
)
from unshortcut.fixes.offset import add_offsets
from unshortcut.models.patched import ERASE, Patch

_MAX_QUOTED_WORDS = 8


def erase_concepts(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Return `rows` with an eraser for each concept that has spans."""
    rules, skip_reasons = map_concepts(get_erase_rule, rows, task)
    return mark_skipped_concepts(_build_erased_set(rows, rules), skip_reasons)


def erase_and_add_offsets(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Erase the concepts that have spans, and add offsets for what other words still reveal.

    The offsets are for the concepts that are more than their spans, or else for all concepts.
    """
    erased_set = _build_erased_set(rows, map_concepts(get_erase_rule, rows, task)[0])
    names = tuple(name for name in task.concepts if name not in task.span_only_names)
    offset_set = add_offsets(rows, replace(task, concepts=names or task.concepts))
    return replace(
        offset_set,
        note=f"{erased_set.note} {offset_set.note}",
        options=offset_set.options | erased_set.options,
    )


def get_erase_rule(rows: pl.DataFrame, task: FixTask) -> Rule:
    """Return the rule that locates the spans of `task.concept`. Spans are never guessed."""
    if task.concept not in task.erase_rules:
        raise NotApplicableError("there are no spans to edit, which takes keywords or a pattern")
    return task.erase_rules[task.concept]


def _build_erased_set(rows: pl.DataFrame, rules: Mapping[str, Rule]) -> TrainingSet:
    merged_rules = list(Eraser.from_rules(rules.values()).rules)
    note = f"The model never sees {format_values(rules, 2)}"
    if keywords := merged_rules[0].keywords:
        note += f", with words such as {format_values(keywords, _MAX_QUOTED_WORDS)}"
    return TrainingSet(rows, f"{note}.", options={ERASE: Patch(merged_rules).values["erase"]})


BLIND = Fix(erase_concepts, Complexity.ERASER, is_per_concept=True)
BLIND_OFFSET = Fix(erase_and_add_offsets, Complexity.ERASER_AND_LOGITS, ("offsets",))
