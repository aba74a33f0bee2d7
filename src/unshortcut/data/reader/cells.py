"""Converting the typed values of JSON, Parquet and frames to the string cells of a `Table`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from unshortcut.data.conversion import build_string_column, convert_scalar, read_chat_content
from unshortcut.data.reader.layout import build_table
from unshortcut.data.table import Table


def convert_frame(name: str, frame: pl.DataFrame) -> Table:
    """Convert the columns of `frame` to strings."""
    non_text_columns: set[str] = set()
    columns = []
    for column in frame:
        dtype = column.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            columns.append(convert_cells(column.name, column.to_list(), non_text_columns))
        else:
            columns.append(column.cast(pl.String))
    table = build_table(name, pl.DataFrame(columns), range(1, frame.height + 1), "row")
    return replace(table, non_text_columns=frozenset(non_text_columns))


def convert_cells(header: str, values: Sequence[Any], non_text_columns: set[str]) -> pl.Series:
    """Convert Python `values` to a string column.

    Chat messages become their content. A list of scalars is joined by commas, any other nested
    value becomes JSON, and binary data becomes null. For those, `header` is added to
    `non_text_columns`, because they are an error only if the column is used as the text.
    """

    def convert_cell(value: Any) -> str | None:
        if not isinstance(value, list | dict):
            try:
                return convert_scalar(value)
            except ValueError:
                non_text_columns.add(header)
                return None
        if (content := read_chat_content(value)) is not None:
            return content
        if value:
            non_text_columns.add(header)
        if isinstance(value, dict) or any(isinstance(item, list | dict) for item in value):
            return json.dumps(value, ensure_ascii=False, default=convert_cell)
        return ", ".join(cell for cell in map(convert_cell, value) if cell is not None)

    cells = [value if type(value) is str else convert_cell(value) for value in values]
    return build_string_column(cells, header)
