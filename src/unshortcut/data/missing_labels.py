"""Rows without a label. A value that can be a class is excluded only if the user says so."""

from collections.abc import Collection

import polars as pl

from unshortcut.data import limits
from unshortcut.data.options import ValueOptions
from unshortcut.data.values import (
    MISSING_MARKERS,
    is_number,
    map_distinct,
    mask_missing,
    to_code_key,
)
from unshortcut.errors import InputError, format_count, format_values

# A model's failures are written in these ways too, so a prediction does not make one a class.
_NULL_WORDS = {
    "na", "n/a", "nan", "null", "?", "??", "???", "unlabeled", "unlabelled", "no label", "no_label",
    "tbd",
}  # fmt: skip
_CLASS_WORDS = {"none", "unknown", "missing", "undefined", "nil", "-", "--"}
_SENTINEL_NUMBERS = {"-1", "-9", "-99", "-100", "-999", "-9999", "99", "999", "9999"}
_ERROR_CELLS = MISSING_MARKERS - _NULL_WORDS


def find_unlabeled_rows(
    labels: pl.Series,
    predictions: pl.Series | None,
    score_column_count: int,
    location: str,
    options: ValueOptions,
) -> pl.Series:
    """Return a mask of the rows that have no label.

    Raises:
        InputError: A value such as -1 or NA can be a class or a missing label, and `options` does
            not say which.
    """
    if labels.n_unique() > limits.LABEL_SPELLINGS:  # `find_labels` refuses the column
        return mask_missing(labels).is_null()
    keys = map_distinct(labels, to_code_key, pl.String).fill_null("")
    distinct_keys = set(keys.unique())
    declared_keys = set(map(to_code_key, options.declared_classes))
    missing_keys = set(map(to_code_key, options.no_label)) | (_ERROR_CELLS - declared_keys)
    markers = distinct_keys & (_NULL_WORDS | _CLASS_WORDS | _SENTINEL_NUMBERS)
    markers -= missing_keys | declared_keys
    class_keys = distinct_keys - missing_keys - markers
    has_numeric_classes = len(class_keys) > 1 and all(map(is_number, class_keys))
    if has_numeric_classes:
        missing_keys |= markers & _NULL_WORDS
    markers -= missing_keys

    predicted_keys = None
    if markers and predictions is not None:
        distinct_predictions = predictions.drop_nulls().unique().head(limits.LABEL_SPELLINGS)
        predicted_keys = set(map(to_code_key, distinct_predictions))
    for key in sorted(markers):
        if len(class_keys) + len(markers) in (2, score_column_count):
            is_class = True
        elif key in _NULL_WORDS:
            is_class = False
        elif predicted_keys and key in predicted_keys:
            is_class = True
        elif key in _CLASS_WORDS:
            is_class = predicted_keys is None and not has_numeric_classes
        else:
            is_class = _is_within_scale(int(key), class_keys)
        if not is_class:
            raise _build_ambiguity_error(labels.filter(keys == key), location, options)
    return keys.is_in(sorted(missing_keys))


def _is_within_scale(number: int, class_keys: Collection[str]) -> bool:
    """Return whether `number` is in the range of the other labels, as -1 is beside -2."""
    numbers = [float(key) for key in class_keys if is_number(key)]
    return any(other < 0 if number < 0 else other > number / 2 for other in numbers)


def _build_ambiguity_error(cells: pl.Series, location: str, options: ValueOptions) -> InputError:
    values = [cells[0].strip()]
    return InputError(
        f"{location} has {format_values(values)} in {format_count(len(cells), 'row')}, which can "
        "be a class or a missing label. If it is a class, set "
        f"{options.format_option('keep_labels', values)}. If those rows have no label, set "
        f"{options.format_option('no_label', values)}."
    )
