"""The texts of a request to a served model, in any form that MLflow passes on.

The script of every registered version imports `request_texts` from here, so both names must stay.
"""

import csv
import io
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from unshortcut.data.table import to_header_key
from unshortcut.data.text_pairs import join_segments, parse_pair_columns
from unshortcut.errors import InputError, format_count, format_values

_FLOAT_WIDTH = np.array([0.0, ""]).itemsize  # what numpy reserves to write a float as a string


@dataclass(frozen=True)
class _Csv:
    """The body of a CSV request. It is parsed in `predict`, where an error becomes status 400."""

    content: str

    @classmethod
    def read(cls, csv_input: str | IO[str], schema: Any = None) -> "_Csv":
        if isinstance(csv_input, str):
            return cls(Path(csv_input).read_text("utf-8"))
        return cls(csv_input.read())

    def parse_columns(self) -> dict[str, list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), len(self.content)))
        reader = csv.reader(io.StringIO(self.content.removeprefix("\ufeff"), ""), strict=True)
        try:
            names = next(reader, [])
            rows = [(reader.line_num, row or [""]) for row in reader]
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} is not valid CSV: {error}.") from None
        if len(set(names)) < len(names):
            raise InputError("The request has two columns of the same name. Send each once.")
        for line, row in rows:
            if len(row) != len(names):
                raise InputError(
                    f"Line {line} has {format_count(len(row), 'field')}, and the header has "
                    f"{len(names)}. Put a text that has a comma in double quotes, or send JSON."
                )
        return {name: [row[index] for _, row in rows] for index, name in enumerate(names)}


# MLflow's server would parse CSV with pandas' defaults, which drop blank lines, read `NA` as null,
# and take the field before an extra comma for an index. No public interface can prevent that: the
# parser has no setting, and a model receives only its result. So it is replaced here. The server
# loads its model, and with it this module, before any request.
if _server := sys.modules.get("mlflow.pyfunc.scoring_server"):
    vars(_server)["parse_csv_input"] = _Csv.read


def request_texts(request: Any, text_column: str) -> list[str]:
    """Return the texts of `request`: CSV, a table, columns, records, a list or one text."""
    if isinstance(request, _Csv):
        request = request.parse_columns()
    if parts := _find_pair_columns(request, text_column):
        return join_segments(
            *(pl.Series(request_texts(request, part), dtype=pl.String) for part in parts)
        ).to_list()
    if hasattr(request, "columns"):
        name = _find_text_column(list(request.columns), text_column)
        values = _list_values(request[name])
    elif isinstance(request, Mapping):
        values = _list_values(request[_find_text_column(list(request), text_column)])
    else:
        values = _list_values(request)
        if values and all(isinstance(record, Mapping) for record in values):
            names = dict.fromkeys(name for record in values for name in record)
            name = _find_text_column(list(names), text_column)
            values = [record.get(name) for record in values]
    return [_to_text(value, row) for row, value in enumerate(values)]


def _find_pair_columns(request: Any, text_column: str) -> list[str]:
    """Return the columns of a pair of texts, unless the request has the joined column."""
    table = request[0] if isinstance(request, list) and request else request
    names = getattr(table, "columns", table if isinstance(table, Mapping) else ())
    parts = parse_pair_columns(text_column)
    keys = {to_header_key(str(name)) for name in names}
    absent = [part for part in parts if to_header_key(part) not in keys]
    if to_header_key(text_column) in keys or absent == parts:
        return []
    if absent:
        raise InputError(f"The model reads pairs of texts. Add the column {absent[0]!r}.")
    return parts


def _find_text_column(names: list[Any], text_column: str) -> Any:
    accepted = dict.fromkeys([text_column, "text"])
    for expected_name in accepted:
        matches = [
            name for name in names if to_header_key(str(name)) == to_header_key(expected_name)
        ]
        if matches.count(expected_name) == 1:
            return expected_name
        if len(matches) > 1:
            raise InputError(
                f"The request has more than one column named {expected_name!r}. Send one."
            )
        if matches:
            return matches[0]
    if list(map(str, names)) != ["0"]:  # pandas' name for a lone column that has none
        raise InputError(
            f"The request has no column {' or '.join(map(repr, accepted))}. Its columns are: "
            f"{format_values(names, 15) or 'none'}. Rename the one that holds the texts."
        )
    return names[0]


def _list_values(column: Any) -> list[Any]:
    # Keeping the arrays that MLflow nests in a list lets `_to_text` see their type.
    if isinstance(column, np.ndarray) and column.ndim:
        return [column[row, ...] for row in range(len(column))]
    if hasattr(column, "to_list"):
        return column.to_list()
    return list(column) if isinstance(column, list | tuple) else [column]


def _to_text(value: Any, row: int) -> str:
    if isinstance(value, np.ndarray):
        # MLflow's server puts a list into one array of strings, where a NaN becomes "nan". Only
        # an array too narrow for a float is sure to have held none.
        if value.dtype.kind == "U" and value.itemsize >= _FLOAT_WIDTH and (value == "nan").any():
            raise InputError(
                f"Row {row} (counted from 0) is NaN, not a text. Fill it in or leave it out. If "
                "it is the word 'nan', send the texts as dataframe_records."
            )
        return _to_text(value.tolist(), row)
    if isinstance(value, list | tuple) and len(value) == 1:
        return _to_text(value[0], row)
    if not isinstance(value, str):
        raise InputError(
            f"Row {row} (counted from 0) is {format_values([value])}, not a text. Send one JSON "
            "string for each row, or leave the row out."
        )
    return str(value)
