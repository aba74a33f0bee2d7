"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from unshortcut.data import limits
from unshortcut.data.reader import layout
from unshortcut.data.reader.cells import convert_cells
from unshortcut.data.reader.exports import flatten_label_studio_task
from unshortcut.data.table import Table
from unshortcut.errors import InputError

_BATCH_SIZE = 2_000


def is_json(path: Path, data: bytes) -> bool:
    """Return whether `data` starts with a JSON object, or `path` has a JSON extension."""
    if re.match(rb'\s*(\[\s*)?\{\s*"', data):
        return True
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    has_json_suffix = not suffixes.isdisjoint({".json", ".jsonl", ".ndjson"})
    return has_json_suffix and path.suffix.lower() not in {".csv", ".tsv"}


def read_json(name: str, data: bytes, expected_names: Collection[str], header: bool) -> Table:
    """Read one object per line, a list of objects, or any layout that pandas writes."""
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=None)
    lines = ((number, line) for number, line in enumerate(stream, start=1) if line.strip())
    first_lines = list(islice(lines, 2))
    if not first_lines:
        raise InputError(f"{name} is empty. Check that the export finished.")
    if len(first_lines) == 2 and re.fullmatch(r"\s*\{.*\}\s*", first_lines[0][1]):
        records = (
            (number, _parse_json(name, line.rstrip(), number))
            for number, line in chain(first_lines, lines)
        )
        return _build_table(name, records, "line")
    rows = _list_rows(name, _parse_json(name, data.decode(), 1), expected_names)
    if rows and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
        cells = convert_cells("", rows.pop(0), set()).to_list() if header else [None] * len(rows[0])
        names = layout.build_column_names(cells)
        rows = [dict(zip(names, row, strict=True)) for row in rows]
    return _build_table(name, enumerate(rows, start=1), "record")


def _parse_float(literal: str) -> float:
    """Read 7.0 as 7, because pandas writes integers so in a column that has a missing value."""
    number = float(literal)
    return int(number) if number.is_integer() else number


_DECODER = json.JSONDecoder(parse_float=_parse_float)


def _parse_json(name: str, text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {first_line + error.lineno - 1} is not valid JSON ({error.msg}, column "
            f"{error.colno}). Correct that line."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or a number has too many digits.") from None


def _list_rows(name: str, document: Any, expected_names: Collection[str]) -> list[Any]:
    """Return the rows of a JSON document, each as a dict or a list."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    # Records take far more memory than columns, so the rows are counted first.
    lengths = [len(value) for value in values if isinstance(value, list | dict)]
    limits.check_row_count(max(lengths, default=0), name)
    lists = [value for value in values if isinstance(value, list)]
    if {"columns", "data"} <= document.keys() and len(lists) == len(values):
        names = layout.build_column_names(convert_cells("", document["columns"], set()).to_list())
        return [
            dict(zip(names, row, strict=True))
            if isinstance(row, list) and len(row) == len(names)
            else row
            for row in document["data"]
        ]
    record_lists = [value for value in lists if value and isinstance(value[0], dict)]
    if len(record_lists) == 1:
        return record_lists[0]
    if len(lists) == len(values) and len(set(lengths)) <= 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    # pandas nests rows in columns, or columns in rows.
    inner_keys = dict.fromkeys(chain(*values))
    if _score_header(inner_keys, expected_names) > _score_header(document, expected_names):
        return values
    return [{header: cells.get(key) for header, cells in document.items()} for key in inner_keys]


def _score_header(keys: Collection[str], expected_names: Collection[str]) -> tuple[int, bool]:
    sample = list(islice(keys, _BATCH_SIZE))
    return layout.count_header_matches([sample], expected_names), not all(map(str.isdigit, sample))


def _build_table(name: str, records: Iterator[tuple[int, Any]], unit: str) -> Table:
    frames = []
    positions = []
    non_text_columns: set[str] = set()
    while batch := list(islice(records, _BATCH_SIZE)):
        rows = []
        for position, record in batch:
            if not isinstance(record, dict):
                raise InputError(
                    f"{name}, {unit} {position} is not an object. Write each row like "
                    '{"text": "...", "label": 1}.'
                )
            positions.append(position)
            rows.append(flatten_label_studio_task(record))
        columns = [
            convert_cells(header, [row.get(header) for row in rows], non_text_columns)
            for header in dict.fromkeys(chain(*rows)) or [""]
        ]
        frames.append(pl.DataFrame(columns))
    frame = pl.concat(frames, how="diagonal") if frames else pl.DataFrame()
    table = layout.build_table(name, frame, positions, unit)
    return replace(table, non_text_columns=frozenset(non_text_columns))
