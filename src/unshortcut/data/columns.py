"""Validated access to a table's columns of texts, labels, predictions and groups."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from unshortcut.data import limits, multi_label
from unshortcut.data.json_cells import extract_labels
from unshortcut.data.labels import Labels, find_labels
from unshortcut.data.missing_labels import find_unlabeled_rows
from unshortcut.data.options import ValueOptions
from unshortcut.data.prediction_map import apply_map
from unshortcut.data.table import Table
from unshortcut.data.values import MISSING_MARKERS, map_distinct, mask_missing, to_code_key
from unshortcut.errors import InputError, format_values

_ID_PATTERN = r"^[A-Za-z0-9_.:/#-]*[0-9][A-Za-z0-9_.:/#-]*$"
_ID_SAMPLE_SIZE = 1000
_MIN_ID_COUNT = 10
_MIN_ID_PROPORTION = 0.95
_MIN_LABEL_ROW_COUNT = 4
_MAX_RARE_LABEL_PROPORTION = 0.02


def read_texts(table: Table, name: str, setting: str) -> pl.Series:
    """Return the column `name` as texts, unchanged. `setting` is the option that selects it."""
    column = table.get_column(name, setting)
    location = table.locate_column(column.name)
    if column.name in table.non_text_columns:
        raise InputError(
            f"{location} holds lists, objects or binary data. A text must be a string, UTF-8 bytes "
            f"or a list of chat messages. Convert it, or name another column with {setting}."
        )
    is_too_long = column.str.len_chars() > limits.TEXT_CHARACTERS
    if is_too_long.any():
        raise InputError(
            f"{table.locate_row(is_too_long.arg_true()[0])}: the text is longer than the limit of "
            f"{limits.TEXT_CHARACTERS:,} characters. Shorten it or split it."
        )
    sample = column.head(_ID_SAMPLE_SIZE).drop_nulls().str.strip_chars()
    id_count = sample.str.contains(_ID_PATTERN).sum()
    if id_count >= max(_MIN_ID_COUNT, _MIN_ID_PROPORTION * len(sample)):
        raise InputError(
            f"{location} holds ids or numbers ({format_values(sample[:3])}), not texts. Name the "
            f"text column with {setting}."
        )
    return column


def exclude_rows_without_text(table: Table, name: str, setting: str) -> Table:
    """Return the rows of `table` with a text in the column `name`, of which there must be one."""
    table = table.exclude_rows(read_texts(table, name, setting).is_null(), "with no text")
    if table.frame.is_empty():
        raise InputError(f"{table.locate_column(name)} is empty. Name another with {setting}.")
    return table


def read_groups(table: Table, name: str, setting: str) -> pl.Series:
    """Return the column `name` as group ids. pandas writes 7 as 7.0 if any id is missing."""
    return mask_missing(table.get_column(name, setting)).str.replace(r"^(\d+)\.0$", "${1}")


def exclude_missing(table: Table, mask: pl.Series, header: str, setting: str, noun: str) -> Table:
    """Exclude the rows of `mask`, which have no `noun` in the column `header`."""
    if mask.all():
        raise InputError(
            f"{table.locate_column(header)} has no {noun} in any usable row. Fill it, or name "
            f"another with {setting}."
        )
    return table.exclude_rows(mask, f"with no {noun}")


def exclude_rare_labels(table: Table, header: str) -> Table:
    """Exclude the few rows whose label is too rare to test, such as a totals row."""
    column = table.frame[header]
    if column.n_unique() > limits.LABEL_SPELLINGS:  # `find_labels` refuses the column
        return table
    keys = map_distinct(column, to_code_key, pl.String).rename("key")
    is_rare = keys.to_frame().select(pl.len().over("key") < _MIN_LABEL_ROW_COUNT).to_series()
    has_many_rare_rows = is_rare.sum() > _MAX_RARE_LABEL_PROPORTION * len(is_rare)
    if has_many_rare_rows or keys.filter(~is_rare).n_unique() < 2:
        return table
    names = format_values(column.filter(is_rare).unique().sort())
    return table.exclude_rows(is_rare, f"with a label too rare to test ({names})")


def flatten_label_columns(
    table: Table,
    label_header: str,
    output_headers: Iterable[str],
    locate: Callable[[str], str],
    options: ValueOptions,
) -> Table:
    """Return `table` with one class in each cell of these columns. `locate` names a column."""
    headers = (label_header, *output_headers)
    columns = [extract_labels(table.frame[header], table.locate_row) for header in headers]
    label = options.one_label
    if label is None:
        multi_label.check_single_label(columns, locate, options)
    else:
        multi_label.check_label_occurs(columns[0], label, locate(label_header))
        columns = [multi_label.to_binary_labels(column, label) for column in columns]
        table = table.with_notes([f"A row is 'yes' if it lists {label!r}, and 'no' otherwise."])
    return replace(table, frame=table.frame.with_columns(columns))


def exclude_unlabeled(
    table: Table,
    label_header: str,
    location: str,
    options: ValueOptions,
    prediction_header: str | None = None,
    score_column_count: int = 0,
) -> Table:
    """Exclude the rows that have no label. Predictions and scores show which values are classes."""
    predictions = None
    if prediction_header:
        predictions = apply_map(table.frame[prediction_header], options.prediction_map)
    labels = table.frame[label_header]
    mask = find_unlabeled_rows(labels, predictions, score_column_count, location, options)
    if mask.all():
        raise InputError(f"{location} has no label in any usable row. Fill it, or name another.")
    return table.exclude_rows(mask, "with no label")


def find_missing_predictions(
    predictions: pl.Series, labels: pl.Series, options: ValueOptions
) -> pl.Series:
    """Return a mask of the rows without a prediction. NA is a prediction if it is a class."""
    declared_names = pl.Series(
        [*options.prediction_map, *options.declared_classes], dtype=pl.String
    )
    names = pl.concat([labels.unique(), declared_names]).str.strip_chars().str.to_lowercase()
    is_missing = mask_missing(predictions).is_null()
    if marker_classes := sorted(MISSING_MARKERS.intersection(names)):
        is_class = predictions.str.strip_chars().str.to_lowercase().is_in(marker_classes)
        is_missing &= ~is_class.fill_null(False)
    return is_missing


def normalize_labels(
    column: pl.Series, location: str, options: ValueOptions
) -> tuple[Labels, pl.Series]:
    """Return the classes of `column`, and the column with one spelling for each."""
    classes = find_labels(column, location, options.label_order)
    return classes, pl.Series(classes.names).gather(classes.encode(column))
