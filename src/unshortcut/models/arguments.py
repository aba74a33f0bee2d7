"""Validation of the estimators' arguments, before NumPy can coerce a missing value or a key."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import pandas
from scipy.sparse import issparse
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from unshortcut.data.conversion import convert_tensors, to_complete_texts
from unshortcut.errors import InputError, format_values


@contextmanager
def translate_errors(argument: str) -> Iterator[None]:
    """Raise scikit-learn's ValueError as an InputError that names `argument`."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{argument}: {error}") from error


def check_rows(argument: str, values: Any, item_name: str) -> None:
    """Reject a mapping, a set or a string, whose iteration does not give ordered rows."""
    if isinstance(values, Mapping | set | frozenset | str | bytes) and not issparse(values):
        advice = (
            "Put a single one in square brackets."
            if isinstance(values, str)
            else "Give the column itself, in the order of the rows."
        )
        raise InputError(
            f"{argument} must be a list of {item_name}, not a {type(values).__name__}. {advice}"
        )


def to_text_list(values: Any) -> list[str]:
    """Return the argument `X` as a list of texts."""
    check_rows("X", values, "texts")
    shape = getattr(values, "shape", (1,))
    if shape[1:] not in ((), (1,)):
        raise InputError(
            f"X has the shape {shape}. Give one column of texts, or use TsetlinMachine for a "
            "matrix of features."
        )
    return to_complete_texts("X", values).to_list()


def to_label_array(values: Any, name: str = "y") -> np.ndarray:
    """Return the argument `name` as an array of class labels of one type."""
    check_rows(name, values, "labels")
    values = convert_tensors(list(values) if _is_lazy_column(values) else values)
    with translate_errors(name):
        labels = column_or_1d(values, warn=True)
    # Beside strings, numpy writes NaN as "nan" and 1 as "1", so the values are read as given.
    object_values = np.asarray(values, object).ravel()
    if missing_indices := np.flatnonzero(pandas.isna(object_values)).tolist():
        raise InputError(
            f"{name} has no label at the positions {format_values(missing_indices)}. Leave those "
            "rows out."
        )
    if len(examples := {isinstance(value, str): value for value in object_values}) > 1:
        raise InputError(
            f"{name} mixes strings with other values, such as {format_values(examples.values())}. "
            "Give every label the same type."
        )
    with translate_errors(name):
        assert_all_finite(labels, input_name=name)
        check_classification_targets(labels)
    return labels


def _is_lazy_column(values: Any) -> bool:
    return isinstance(values, Iterable) and not hasattr(values, "shape")


def to_weight_array(values: Any, row_count: int) -> np.ndarray:
    """Return `sample_weight` as `row_count` finite, non-negative numbers."""
    check_rows("sample_weight", values, "numbers")
    with translate_errors("sample_weight"):
        weights = np.ones(row_count) if values is None else np.asarray(values, float)
    if weights.shape != (row_count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight needs one number for each row, and none below zero.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a weight.")
    return weights


def to_offset_array(values: Any, row_count: int, class_count: int) -> np.ndarray | None:
    """Return `offsets` as a matrix of rows by classes, or None."""
    if values is None:
        return None
    with translate_errors("offsets"):
        offsets = np.asarray(values, float)
    if offsets.shape != (row_count, class_count) or not np.isfinite(offsets).all():
        raise InputError(
            f"offsets needs a finite number for each of {row_count:,} rows and {class_count} "
            f"classes, and has the shape {offsets.shape}."
        )
    return offsets


def check_order(**arguments: Any) -> None:
    """Reject pandas `arguments` that have the same index in different orders.

    Unrelated indexes pass, since a frame of features is often built from shuffled rows.
    """
    indexes = [
        (name, values.index)
        for name, values in arguments.items()
        if isinstance(values, pandas.Series | pandas.DataFrame)
    ]
    for (first, left), (second, right) in pairwise(indexes):
        if len(left) == len(right) and not left.equals(right) and set(left) == set(right):
            raise InputError(
                f"{first} and {second} have the same pandas index in different orders. Pair them "
                f"by index with {second}.loc[{first}.index], or by position with .to_numpy()."
            )


def resolve_seed(random_state: Any) -> int:
    """Return `random_state` if it is a seed, and otherwise draw one from it."""
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
