"""Reading a model's scores as numbers, and converting them to probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from unshortcut.data.conversion import convert_tensors, to_categories, to_column_dict
from unshortcut.data.json_cells import extract_class_scores, parse_cell
from unshortcut.data.options import ScoreScale, ValueOptions
from unshortcut.data.values import mask_missing
from unshortcut.errors import InputError, format_values

RANGE_TOLERANCE = 1e-4
ROUNDING_ERROR = 0.006  # of one score that was written with two decimals
_LIST_PATTERN = r"^\[|\d\.?(,? +|[;|])[-\d]|\..*,.*\."


@dataclass(frozen=True)
class Scores:
    """Scores on any scale.

    Attributes:
        values: A row for each row of the data. A missing score is NaN.
        names: The names of the columns, if they have any.
        location: The source, for error messages.
    """

    values: np.ndarray
    names: tuple[str, ...] | None
    location: str

    @property
    def column_count(self) -> int:
        """The number of scores in a row."""
        return self.values.shape[1]

    def select_rows(self, indices: np.ndarray) -> "Scores":
        """Return the scores at `indices`, in that order."""
        return replace(self, values=self.values[indices])


def parse_score_columns(
    columns: Sequence[pl.Series], location: str, locate_row: Callable[[int], str]
) -> Scores:
    """Parse a string column for each class, or one column of numbers, lists or JSON objects."""
    cells = mask_missing(columns[0])
    if len(columns) == 1 and cells.str.contains("{", literal=True).any():
        return _convert_records([cell and parse_cell(cell) for cell in cells], location)
    names: tuple[str, ...] | None = tuple(column.name for column in columns)
    if len(columns) == 1 and cells.str.contains(_LIST_PATTERN).any():
        lists = cells.str.extract_all(r"[^\s,;|\[\]]+")
        width = lists.list.len().drop_nulls()[0]
        invalid_rows = (lists.list.len() != width).arg_true()
        if len(invalid_rows):
            raise InputError(
                f"{locate_row(invalid_rows[0])}: the list of scores does not have {width} values, "
                "as the first does. Give one for each class."
            )
        columns = [lists.list.get(index, null_on_oob=True) for index in range(max(width, 1))]
        names = None
    values = np.column_stack([_parse_numbers(column, locate_row) for column in columns])
    return Scores(values, names, location)


def convert_scores(scores: Any) -> Scores:
    """Convert a column, a matrix, a frame, a dict of columns, or a pipeline's records."""
    location = "`scores`"
    scores = convert_tensors(to_column_dict(scores))
    names = None
    try:
        if isinstance(scores, Mapping) or hasattr(scores, "columns"):
            names = tuple(to_categories("scores", [name for name, _ in scores.items()]))
            scores = np.column_stack([_convert_numbers(column) for _, column in scores.items()])
        elif not hasattr(scores, "__array__") or np.asarray(scores).dtype == object:
            scores = convert_tensors(list(scores))
            first_item = scores[0][0] if isinstance(scores[0], list) else scores[0]
            if isinstance(first_item, dict):
                return _convert_records(scores, location)
        values = _convert_numbers(scores)
    except (TypeError, ValueError, IndexError):
        values = np.empty(())
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(
            f"{location} takes numbers: one for each row, or a full column for each class."
        )
    return Scores(values.reshape(len(values), -1), names, location)


def resolve_scale(scores: Scores, options: ValueOptions) -> ScoreScale:
    """Return the user's `score_scale`, or the only scale that `scores` can have."""
    if options.score_scale:
        return options.score_scale
    values = scores.values
    if is_in_unit_range(values):
        return "probabilities"
    # A single negative value among probabilities, such as -1, marks a failure.
    has_negative_scores = len(np.unique(values[values < 0][:1000])) > 1
    if has_negative_scores and (scores.column_count > 1 or values.max() > 0):
        return "logits"
    if values.min() >= 0 and scores.column_count > 1 and _has_row_sum(values, 100):
        return "percentages"
    alternative = "log-probabilities" if values.max() <= 0 else "percentages"
    raise InputError(
        f"{scores.location} run from {values.min():g} to {values.max():g}, so their scale is "
        f"ambiguous. Give probabilities from 0 to 1, or set "
        f"{options.format_option('score_scale', 'logits')} or "
        f"{options.format_option('score_scale', alternative)}."
    )


def to_probabilities(scores: Scores, scale: ScoreScale, options: ValueOptions) -> np.ndarray:
    """Convert `scores` from `scale`. Several columns are normalized to a sum of 1."""
    values = scores.values
    is_single = scores.column_count == 1
    if scale == "logits":
        return expit(values) if is_single else softmax(values.clip(-1e30, 1e30), axis=1)
    if scale == "log-probabilities":
        values = np.exp(values.clip(max=1))
    elif scale == "percentages":
        values = values / 100
    if not is_in_unit_range(values):
        raise InputError(
            f"{scores.location} run from {scores.values.min():g} to {scores.values.max():g}, so "
            f"they are not {scale}. Correct them, or set "
            f"{options.format_option('score_scale', 'logits')}."
        )
    values = values.clip(0, 1)
    if is_single or _has_row_sum(values, 1):
        return values
    values = values + 1e-12
    return values / values.sum(axis=1, keepdims=True)


def is_in_unit_range(values: np.ndarray) -> bool:
    """Return whether all `values` that are not NaN lie between 0 and 1."""
    return not ((values < -RANGE_TOLERANCE) | (values > 1 + RANGE_TOLERANCE)).any()


def compute_sum_tolerance(column_count: int) -> float:
    """Return the relative error that rounding can cause in the sum of a row of probabilities."""
    return min(ROUNDING_ERROR * column_count, 0.1)


def _has_row_sum(values: np.ndarray, total: float) -> bool:
    return np.allclose(values.sum(axis=1), total, rtol=compute_sum_tolerance(values.shape[1]))


def _parse_numbers(column: pl.Series, locate_row: Callable[[int], str]) -> np.ndarray:
    """Parse numbers as spreadsheets write them: with a decimal comma, a percent sign or a dash."""
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return numbers.to_numpy()
    cells = column.str.normalize("NFKC").str.replace_many([",", "\u2212"], [".", "-"])
    cells = mask_missing(cells.str.replace(r"^\s*[-?\u2013\u2014]\s*$", ""))
    numbers = cells.str.strip_chars_end("% ").cast(pl.Float64, strict=False)
    invalid_rows = (numbers.is_null() & cells.is_not_null()).arg_true()
    if len(invalid_rows):
        raise InputError(
            f"{locate_row(invalid_rows[0])}: the score {format_values([column[invalid_rows[0]]])} "
            f"in {column.name!r} is not a number. Correct it, or leave it empty."
        )
    return (numbers / 100).zip_with(cells.str.ends_with("%").fill_null(False), numbers).to_numpy()


def _convert_numbers(values: Any) -> np.ndarray:
    try:
        return np.asarray(values if hasattr(values, "__array__") else list(values), float)
    except TypeError:  # pandas' NA
        return _parse_numbers(to_categories("scores", values), "`scores`, index {}".format)


def _convert_records(records: Sequence[Any], location: str) -> Scores:
    """Convert rows of labels with scores. A row with one label has the predicted class's score."""
    rows = [
        extract_class_scores([row] if isinstance(row, dict) and "score" in row else row) or {}
        for row in records
    ]
    if all(len(row) < 2 for row in rows):
        return Scores(np.array([[*row.values()] or [np.nan] for row in rows]), None, location)
    names = tuple(dict.fromkeys(name for row in rows for name in row))
    values = [[row.get(name, 0.0 if row else np.nan) for name in names] for row in rows]
    return Scores(np.array(values), names, location)
