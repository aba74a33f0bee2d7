"""Excluding rows keeps their columns aligned, and accounts for every row."""

import numpy as np
import polars as pl

from unshortcut.data.labels import Labels
from unshortcut.data.options import ValueOptions
from unshortcut.data.rows import Rows
from unshortcut.data.table import Table


def test_repeated_exclusions_keep_the_weights_and_all_positions():
    labels = pl.Series("label", list("abab"))
    table = Table("rows.csv", labels.to_frame(), pl.Series([2, 3, 4, 5]))
    classes = Labels(("a", "b"), "unordered")
    rows = Rows(table, ValueOptions(), classes, labels, weights=np.array([1.0, 2.0, 3.0, 4.0]))
    rows = rows.exclude_rows(pl.Series([True, False, False, False]), "with no text")
    rows = rows.exclude_rows(pl.Series([False, True, False]), "with no text")
    assert rows.weights.tolist() == [2.0, 4.0]
    assert rows.table.left_out == {"with no text": [2, 4]}
    assert rows.table.input_row_count == 4
