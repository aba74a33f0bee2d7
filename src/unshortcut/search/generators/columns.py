"""The values of a file's metadata columns. Unlike other generators, this one needs the labels."""

import numpy as np
import polars as pl

from unshortcut.concepts.columns import read_categories
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rules import ColumnRule
from unshortcut.data.prediction_map import count_confusions
from unshortcut.data.table import Table, normalize_name
from unshortcut.errors import InputError
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.search.candidates import CandidateSet
from unshortcut.search.settings import SEARCH

MAX_VALUE_COUNT = 200
# The reduction in error from which a column whose values are label names counts as a copy.
LABEL_COPY_THRESHOLD = 0.3


def generate_column_values(
    table: Table, outputs: LabeledPredictions, row_count: int
) -> tuple[CandidateSet, list[str]]:
    """Propose the frequent values of each categorical column of `table`.

    Args:
        table: The metadata of the first rows of the corpus.
        outputs: The labels and predictions of those rows.
        row_count: The number of texts in the corpus.

    Returns:
        The candidates, and the columns that hold ids, measurements, labels or predictions.
    """
    concepts = []
    columns = []
    skipped_headers = []
    for header in table.frame.columns:
        values = _read_categories(table, header)
        if values is None or _is_outcome_copy(values, outputs):
            skipped_headers.append(header)
            continue
        counts = values.drop_nulls().rename("value").value_counts()
        counts = counts.filter(pl.col("count") >= SEARCH.min_row_count)
        counts = counts.sort("count", "value", descending=[True, False])
        for value in counts["value"].head(MAX_VALUE_COUNT):
            rule = ColumnRule(column=header, value=value)
            concepts.append(
                Concept.from_candidate(f"{normalize_name(header)}={value}", "column", rule)
            )
            columns.append(values == value)
    return CandidateSet.from_columns(concepts, columns, row_count), skipped_headers


def _read_categories(table: Table, header: str) -> pl.Series | None:
    """Return the column `header` as categories, or None for ids, measurements and structures."""
    max_value_count = max(MAX_VALUE_COUNT, table.frame.height / SEARCH.min_row_count)
    if table.frame[header].n_unique() > max_value_count:
        return None
    try:
        values = read_categories(table, header)
    except InputError:
        return None
    numbers = values.drop_nulls().cast(pl.Float64, strict=False)
    is_continuous = (
        not numbers.null_count() and numbers.n_unique() > 10 and (numbers % 1 != 0).any()
    )
    return None if is_continuous else values


def _is_outcome_copy(values: pl.Series, outputs: LabeledPredictions) -> bool:
    """Return whether `values` predict the label or the errors, by Goodman and Kruskal's lambda.

    A column that predicts only the predictions may be their cause, unless it holds label names.
    """
    codes = values.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    outcomes = [outputs.y_true, outputs.is_correct]
    threshold = SEARCH.containment
    if not outputs.classes.encode(values.drop_nulls()).null_count():
        outcomes.append(outputs.y_pred)
        threshold = LABEL_COPY_THRESHOLD
    for outcome in outcomes:
        outcome_codes = np.unique(outcome, return_inverse=True)[1]
        counts = count_confusions(codes, codes.max() + 1, outcome_codes, outcome_codes.max() + 1)
        marginal_errors = len(codes) - counts.sum(axis=0).max()
        conditional_errors = len(codes) - counts.max(axis=1).sum()
        if marginal_errors and 1 - conditional_errors / marginal_errors >= threshold:
            return True
    return False
