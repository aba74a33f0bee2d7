"""Rows with several labels: detecting them, and turning each label into a binary task."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import polars as pl

from unshortcut.data import limits
from unshortcut.data.json_cells import SKIPPED
from unshortcut.data.options import ValueOptions
from unshortcut.data.values import map_distinct, to_code_key, to_value_key
from unshortcut.errors import InputError, format_values, suggest

RowsT = TypeVar("RowsT")
_MAX_LIST_LENGTH = 300  # characters; a longer cell is a text
_INDICATOR_ROW = re.compile(r"\[?[01](\.0?)?(,? [01](\.0?)?)+\]?|[01]([,|;][01]){2,}")


class SeveralLabelsError(InputError):
    """A column has several labels per row. `labels` lists those that some rows lack."""

    def __init__(self, message: str, labels: list[str]) -> None:
        super().__init__(message)
        self.labels = labels


def build_rows_by_label(
    make_rows: Callable[[ValueOptions], RowsT], options: ValueOptions
) -> dict[str, RowsT]:
    """Call `make_rows` once for each label of multi-label rows, or once under the key ""."""
    try:
        return {"": make_rows(options)}
    except SeveralLabelsError as error:
        return {label: make_rows(replace(options, one_label=label)) for label in error.labels}


def check_single_label(
    columns: list[pl.Series], locate: Callable[[str], str], options: ValueOptions
) -> None:
    """Raise an InputError if the labels or the predictions in `columns` are lists of labels."""
    all_cells = pl.concat([column.rename("cell") for column in columns])
    if not all_cells.str.contains(r"[,|;#]|^\[").any():
        return
    counts = all_cells.drop_nulls().value_counts().sort("count", "cell", descending=[True, False])
    declared = set(map(to_code_key, options.declared_classes))
    cells = [
        cell for cell in counts["cell"][: limits.LABEL_SPELLINGS] if len(cell) < _MAX_LIST_LENGTH
    ]
    lists = {cell: _split_cell(cell) for cell in cells if to_code_key(cell) not in declared}
    lists = {cell: parts for cell, parts in lists.items() if len(parts) > 1}
    single_labels = {to_value_key(cell) for cell in cells if cell not in lists}
    if lists and _is_indicator_column(cells):
        examples = list(lists)
        label = "0"
    elif examples := _find_label_lists(lists, single_labels):
        label = lists[examples[0]][0]
    else:
        return
    header = next(column.name for column in columns if (column == examples[0]).any())
    keep_option = options.format_option("keep_labels", examples[:10])
    message = (
        f"{locate(header)} has several labels per row, such as "
        f"{format_values(examples, 2)}. Take one label at a time, starting with\n"
        f"  {options.format_option('one_label', label)}\nIf each such value is one class, set "
        f"{keep_option}"
    )
    if any("#" in cell for cell in examples):  # doccano joins labels so, but a class may too
        raise InputError(message)
    # A label that every row has leaves nothing to compare.
    varying_labels = [
        name
        for name in _list_labels(columns[0])
        if (to_binary_labels(columns[0], name) == "no").any()
    ]
    raise SeveralLabelsError(message, varying_labels) if varying_labels else InputError(message)


def _find_label_lists(lists: dict[str, list[str]], single_labels: set[str]) -> list[str]:
    """Return the cells that are lists, and not class names with a comma.

    An item of a list also occurs alone, or at another index.
    """
    decimals = {cell for cell in lists if re.fullmatch(r"\s*-?\d+,\d+\s*", cell)}
    fractions = {lists[cell][1] for cell in decimals}
    if fractions <= {"0", "5"} or not fractions <= single_labels:
        lists = {cell: parts for cell, parts in lists.items() if cell not in decimals}
    positions = {(part, index) for parts in lists.values() for index, part in enumerate(parts)}
    reordered_labels = {
        part for part, count in Counter(part for part, _ in positions).items() if count > 1
    }
    known_labels = single_labels | reordered_labels
    return [cell for cell, parts in lists.items() if known_labels.intersection(parts)]


def to_binary_labels(column: pl.Series, label: str) -> pl.Series:
    """Return "yes" or "no" for each row. In a row such as `[0, 1, 0]`, `label` is an index."""
    has_indicators = _is_indicator_column(column.drop_nulls().unique().to_list())
    key = to_value_key(label)

    def convert_cell(cell: str) -> str:
        if cell == SKIPPED:
            return cell
        return "yes" if key in _parse_labels(cell, has_indicators) else "no"

    return map_distinct(column, convert_cell, pl.String).fill_null("no")


def check_label_occurs(column: pl.Series, label: str, location: str) -> None:
    """Raise an InputError unless some row of `column` has `label`."""
    if not (to_binary_labels(column, label) == "yes").any():
        labels = _list_labels(column)
        raise InputError(f"{location} never has the label {label!r}. {suggest(label, labels)}")


def _list_labels(column: pl.Series) -> list[str]:
    cells = [cell for cell in column.drop_nulls().unique().sort() if cell != SKIPPED]
    has_indicators = _is_indicator_column(cells)
    return sorted({label for cell in cells for label in _parse_labels(cell, has_indicators)})


def _parse_labels(cell: str, has_indicators: bool) -> list[str]:
    parts = _split_cell(cell)
    return (
        [f"{index}" for index, part in enumerate(parts) if part == "1"] if has_indicators else parts
    )


def _is_indicator_column(cells: list[str]) -> bool:
    return (
        all(map(_INDICATOR_ROW.fullmatch, cells))
        and len({len(_split_cell(cell)) for cell in cells}) == 1
    )


def _split_cell(cell: str) -> list[str]:
    separator = r"[,|;\s]" if re.fullmatch(r"\[[\d.,\s]*\]", cell) else r"[,|;]|(?<=\w)#(?=\w)"
    parts = (part.strip(" []'\"") for part in re.split(separator, cell))
    return [to_value_key(part) for part in parts if part]
