"""Swapping: each training text gets the cues of a random row, so they cannot predict its label.

The model needs no eraser at inference.
"""

import polars as pl

from unshortcut.concepts.rules import Rule
from unshortcut.data.names import CONCEPT
from unshortcut.edits.eraser import Eraser
from unshortcut.edits.formatting import detect_formats
from unshortcut.edits.redistribution import redistribute_cues
from unshortcut.errors import format_values
from unshortcut.fixes.blind import get_erase_rule
from unshortcut.fixes.contract import (
    Complexity,
    Fix,
    FixTask,
    NotApplicableError,
    TrainingSet,
    map_concepts,
    mark_skipped_concepts,
    replace_texts,
)
from unshortcut.models.contract import ROWS_PER_TEXT

# A cue that occurs once predicts whichever label receives it, unless other copies cancel that.
COPY_COUNT = 3


def swap_cues(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Return copies of `rows` with redistributed cues. A row's copies share its weight."""
    rules, skip_reasons = map_concepts(_get_movable_rule, rows, task)
    copies = redistribute_cues(
        rows["text"].to_list(),
        rows["label"].rank("dense").to_numpy(),
        Eraser.from_rules(rules.values()).find_spans(rows["text"]),
        COPY_COUNT,
        abs(task.settings.seed),
    )
    copies = copies.group_by("row", "text", maintain_order=True).agg(
        pl.col("source_row").first(), proportion=pl.len() / COPY_COUNT
    )
    # The first copy replaces its parent, and an unchanged one is the parent itself.
    is_changed = copies["text"] != rows["text"].gather(copies["row"])
    copies = copies.sort("row", is_changed, maintain_order=True)
    copy_indices = copies.select(pl.int_range(pl.len()).over("row")).to_series()
    when_added = pl.when(copy_indices > 0)
    edited_rows = replace_texts(rows[copies["row"]], copies["text"].to_list(), "swap").with_columns(
        *(rows[CONCEPT + name].gather(copies["source_row"]) for name in rules),
        id=when_added.then(pl.format("{}:{}", "id", copy_indices)).otherwise("id"),
        origin=when_added.then(pl.lit("generated")).otherwise("origin"),
        generator=when_added.then(pl.lit("the cues of another row")).otherwise("generator"),
        weight=pl.col("weight") * copies["proportion"],
    )
    note = (
        f"Each text has {COPY_COUNT} copies, each with the cues of a random row for "
        f"{format_values(rules, 2)}. Equal copies are merged."
    )
    options = {ROWS_PER_TEXT: round(edited_rows.height / rows.height, 3)}
    return mark_skipped_concepts(TrainingSet(edited_rows, note, options=options), skip_reasons)


def _get_movable_rule(rows: pl.DataFrame, task: FixTask) -> Rule:
    rule = get_erase_rule(rows, task)
    if any(map(detect_formats, rule.patterns)):
        raise NotApplicableError("the cue is a format of other words, which cannot move alone")
    return rule


SWAP = Fix(swap_cues, Complexity.TEXTS)
