"""The flip test on a user's file of pairs and predictions."""

from pathlib import Path
from typing import Literal

import polars as pl

from unshortcut.analysis.flip import FlipTest, evaluate_explicit_pairs
from unshortcut.concepts.concept import Concept
from unshortcut.data import pairs
from unshortcut.data.labels import find_labels
from unshortcut.data.reader import read_table
from unshortcut.data.values import map_distinct, mask_missing, to_value_key
from unshortcut.errors import InputError, format_count, format_values
from unshortcut.evidence.settings import AuditSettings


def evaluate_pair_file(
    path: Path,
    prediction: str,
    baseline: str | None,
    order: list[str] | Literal["unordered"] | None,
    encoding: str | None = None,
    settings: AuditSettings | None = None,
) -> FlipTest:
    """Return the flip test of the file at `path`. Its notes say how the file was read."""
    column_names = {"prediction_": prediction, **({"baseline_": baseline} if baseline else {})}
    table = read_table(path, [*pairs.COLUMNS, *column_names.values()], encoding=encoding)
    prediction_columns = [
        table.get_column(column, "--baseline" if prefix == "baseline_" else "--prediction")
        for prefix, column in column_names.items()
    ]
    for column in prediction_columns:
        if (is_missing := mask_missing(column).is_null()).any():
            raise InputError(
                f"{table.locate_row(is_missing.arg_true()[0])}: the column {column.name!r} has no "
                "prediction. Fill it in, or remove both rows of the pair."
            )
    classes = [
        set(map_distinct(column, to_value_key, pl.String).unique()) for column in prediction_columns
    ]
    if baseline and min(map(len, classes)) > 1 and classes[0].isdisjoint(classes[1]):
        raise InputError(
            f"{table.name}: the model predicts {format_values(sorted(classes[0]))}, but the "
            f"baseline {format_values(sorted(classes[1]))}. Write both the same way."
        )
    # A given order is the whole scale, even if some of it is never predicted.
    all_labels = pl.concat(
        [*prediction_columns, pl.Series(order if isinstance(order, list) else [], dtype=pl.String)]
    )
    if map_distinct(all_labels, to_value_key, pl.String).n_unique() < 2:
        raise InputError(
            f"{table.name}: every prediction is the same, so nothing moved. To measure that, name "
            "all the labels with --label-order."
        )
    labels = find_labels(
        all_labels, f"{table.name}: the column {prediction_columns[0].name!r}", order
    )
    texts = {"text_": "text"} if table.find("text") else {}
    paired = pairs.read_pairs(table, column_names, optional=texts)
    notes = [*table.describe_reading(), labels.describe()]
    if not isinstance(order, list) and len(
        unique_labels := all_labels.filter(all_labels.is_unique())
    ):
        notes.append(
            f"Predicted only once, so check that it is a class: {format_values(unique_labels)}."
        )
    if texts:
        is_equal = (pl.col("text_with") == pl.col("text_without")).fill_null(False)
        if (unedited := paired.filter(is_equal.all().over("concept"))).height:
            raise InputError(
                f"{table.name}: every pair for {unedited['concept'][0]!r} has the same text on "
                "both sides, so nothing could move. Make the pairs with `unshortcut pairs`."
            )
        if len(equal_pairs := paired.filter(is_equal)["pair"]):
            notes.append(
                f"Left out {format_count(len(equal_pairs), 'pair')} with the same text on both "
                f"sides: {format_values(equal_pairs)}."
            )
    if settings:
        settings.check_names(
            [Concept(name, "column", "concept") for name in set(paired["concept"])]
        )
    names = pairs.read_side_names(table)
    if not names and paired["pair"].str.ends_with("+swap").any():
        notes.append("For a swap, the concept is the words that stood on the side `with`.")
    if paired["pair"].str.ends_with(pairs.UNCONTROLLED_SUFFIX).any():
        notes.append(
            "An edit that has two pairs, with control words on the other side and without, counts "
            "once: in the form with the smaller effect."
        )
    sides = [prefix + side for prefix in column_names for side in pairs.CONDITIONS]
    paired = paired.with_columns(
        map_distinct(paired[side], labels.find_name, pl.String) for side in sides
    )
    test = evaluate_explicit_pairs(paired, labels, settings or AuditSettings())
    flips = [
        flip.model_copy(update={"sides": names.get(flip.concept)}) for flip in test.summary.flips
    ]
    return test.with_summary_values(flips=flips, notes=notes)
