"""The typed conversion of Python values to polars columns.

A container is unwrapped to Python values, and each value is converted by its type. A value of any
other type raises `InputError`.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from unshortcut.data import limits
from unshortcut.data.values import map_distinct, mask_missing, to_value_key
from unshortcut.errors import InputError, format_count, format_values

_COLLECTION_TYPES = (list, tuple, set, frozenset, dict)
_FLAGS = {"1": True, "0": False}
_MESSAGE_KEYS = (("role", "content"), ("from", "value"))  # OpenAI's format, and ShareGPT's

Reference = tuple[str, int] | None  # an argument's name, and the length that the others must have


def to_texts(name: str, values: Any, reference: Reference = None) -> pl.Series:
    """Convert strings, UTF-8 bytes or chat messages to a string column. Missing values are null.

    Args:
        name: The argument's name, for error messages.
        values: A list, an array, a series or any other iterable with one value per row.
        reference: The name and the length of an argument whose length `values` must have.
    """
    column = _unwrap_column(name, values, reference)
    if not isinstance(column, pl.Series) or column.dtype != pl.String:
        column = _convert_values(name, column, convert_text)
    is_too_long = column.str.len_chars() > limits.TEXT_CHARACTERS
    if is_too_long.any():
        raise InputError(
            f"The text at index {is_too_long.arg_true()[0]} of `{name}` is over the limit of "
            f"{limits.TEXT_CHARACTERS:,} characters. Split it."
        )
    return column


def to_complete_texts(name: str, values: Any) -> pl.Series:
    """Return `to_texts`, or raise an InputError if a text is missing."""
    column = to_texts(name, values)
    check_complete(name, column.is_null().arg_true())
    return column


def to_group_ids(values: Any, reference: Reference) -> pl.Series:
    """Convert the argument `groups`. A row with a missing value is in no group."""
    return mask_missing(to_categories("groups", values, reference))


def to_categories(name: str, values: Any, reference: Reference = None) -> pl.Series:
    """Convert labels, ids or other scalars to a string column. See `to_texts` for the arguments."""
    return _convert_values(name, _unwrap_column(name, values, reference), convert_scalar)


def to_label_cells(name: str, values: Any, reference: Reference = None) -> pl.Series:
    """Return `to_categories`, with a row's label list or annotation as JSON, as a file has it.

    A matrix or a frame of zeros and ones has one column per label.
    """
    if tuple(getattr(values, "shape", ()))[1:] > (1,):
        values = _convert_indicator_matrix(name, values)
    column = _unwrap_column(name, values, reference)
    return _convert_values(name, column, _convert_label_cell).rename(name)


def to_flags(name: str, values: Any, reference: Reference = None) -> pl.Series:
    """Convert Booleans, or zeros and ones, to a Boolean column. Missing values are null."""
    column = _unwrap_column(name, values, reference)
    if isinstance(column, pl.Series) and column.dtype == pl.Boolean:
        return column
    cells = mask_missing(_convert_values(name, column, convert_scalar))
    flags = map_distinct(cells, lambda cell: _FLAGS.get(to_value_key(cell)), pl.Boolean)
    invalid_rows = (flags.is_null() & cells.is_not_null()).arg_true()
    if len(invalid_rows):
        raise InputError(
            f"`{name}` holds {format_values([cells[invalid_rows[0]]])} at index "
            f"{invalid_rows[0]}. Use True, False, or None if unknown."
        )
    return flags


def to_column_dict(frame: Any) -> Any:
    """Return a polars, Arrow or Hugging Face table as a dict of columns.

    Any other value is returned unchanged. A pandas frame already has the method `items`.
    """
    if isinstance(frame, pl.DataFrame):
        return frame.to_dict()
    if not hasattr(type(frame), "column_names") or isinstance(frame, Mapping):
        return frame
    return frame.to_pydict() if hasattr(frame, "to_pydict") else frame.to_dict()


def convert_text(value: Any) -> str | None:
    """Return the text of a string, of UTF-8 bytes, or of chat messages with one line for each.

    Raises:
        ValueError: `value` is none of these.
    """
    if is_missing(value):
        return None
    if isinstance(value, str):
        return str.__str__(value)  # the content of a subclass, such as a member of an enum
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("The bytes are not UTF-8. Decode them first.") from None
    if (content := read_chat_content(value)) is not None:
        return content
    raise ValueError("A text must be a string, UTF-8 bytes or a list of chat messages.")


def convert_scalar(value: Any) -> str | None:
    """Return a string, a number, a Boolean, a date or a UUID as a table cell.

    Raises:
        ValueError: `value` is none of these.
    """
    if is_missing(value) or isinstance(value, str | bytes | bytearray):
        return convert_text(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{int(value):d}"
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, Decimal | UUID):
        return format(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, _COLLECTION_TYPES):
        raise ValueError("Give one value for each row.")
    raise ValueError("Give a string, a number or a Boolean.")


def read_chat_content(value: Any) -> str | None:
    """Return the content of one chat message or a list of them, or None for any other value."""
    messages = value if isinstance(value, list | tuple) else [value]
    lines = []
    for message in messages:
        if not isinstance(message, Mapping):
            return None
        keys = [key for role, key in _MESSAGE_KEYS if role in message and key in message]
        if not keys:
            return None
        content = to_python(message[keys[0]])
        for part in content if isinstance(content, list) else [content]:
            line = part.get("text") if isinstance(part, Mapping) else part
            if isinstance(line, str):
                lines.append(line)
            elif part is not None:  # a tool call has no content, and an image has no text
                return None
    return "\n".join(lines) if messages else None


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return value != value
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def to_python(value: Any) -> Any:
    """Convert a scalar or an array of NumPy, Arrow, polars or a tensor library to Python values."""
    value = convert_tensors(value) if hasattr(type(value), "detach") else value
    if isinstance(value, pl.Series):
        return value.to_list()
    if hasattr(type(value), "as_py"):
        return value.as_py()
    if hasattr(type(value), "__array__"):
        array = np.asanyarray(value)
        # With nanoseconds, `tolist` would return integers.
        return (array.astype("datetime64[us]") if array.dtype.kind == "M" else array).tolist()
    return value


def convert_tensors(values: Any) -> Any:
    """Convert a torch tensor, or the tensors in a list or dict, to NumPy on the CPU.

    NumPy cannot read a tensor that is on a GPU, requires gradients or has dtype bfloat16.
    Any other value is returned unchanged.
    """
    if hasattr(type(values), "detach"):
        # Move first: Apple's MPS device has no float64.
        tensor = values.detach().cpu()
        try:
            array = tensor.numpy()
        except TypeError:  # bfloat16 and the float8 types
            array = tensor.float().numpy()
        return array if array.ndim else array[()]
    if type(values) is dict:
        return {key: convert_tensors(value) for key, value in values.items()}
    if type(values) in (list, tuple) and any(
        item_type in (list, tuple, dict) or hasattr(item_type, "detach")
        for item_type in set(map(type, values))
    ):
        return type(values)(map(convert_tensors, values))
    return values


def build_string_column(cells: list[str | None], name: str = "") -> pl.Series:
    """Return `cells` as a column. A lone surrogate, as in a cut emoji, becomes a question mark."""
    try:
        return pl.Series(name, cells, pl.String)
    except UnicodeError:
        cells = [cell and cell.encode(errors="replace").decode() for cell in cells]
        return pl.Series(name, cells, pl.String)


def collect_iterators(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with each iterator as a list, so that it can be read more than once."""
    return {
        name: list(values) if isinstance(values, Iterator) else values
        for name, values in arguments.items()
    }


def check_length(name: str, length: int, reference: Reference) -> None:
    """Raise an InputError unless `length` is that of the argument `reference`."""
    if reference is not None and length != reference[1]:
        raise InputError(
            f"`{name}` has {length:,} values, but `{reference[0]}` has {reference[1]:,}. Give one "
            "per row."
        )


def check_complete(name: str, missing_indices: pl.Series) -> None:
    """Raise an InputError if the argument `name` has any `missing_indices`."""
    if len(missing_indices):
        raise InputError(
            f"`{name}` is missing in {format_count(len(missing_indices), 'row')}, at index "
            f"{format_values(missing_indices)}. Fill them in, or leave those rows out."
        )


def check_indexes(arguments: Mapping[str, Any]) -> None:
    """Require one index of all pandas `arguments`, because rows are paired by position."""
    indexes = [
        (name, values.index) for name, values in arguments.items() if hasattr(values, "iloc")
    ]
    for name, index in indexes[1:]:
        first_name, expected_index = indexes[0]
        check_length(name, len(index), (first_name, len(expected_index)))
        if not index.equals(expected_index):
            raise InputError(
                f"`{name}` and `{first_name}` have different pandas indexes, so their rows may not "
                f"belong together. Pair them by index with `{name}.loc[{first_name}.index]`, or by "
                f"position with `{name}.to_numpy()`."
            )


def _unwrap_column(name: str, values: Any, reference: Reference) -> pl.Series | list[Any]:
    """Return a series if the container has a primitive dtype, and otherwise its Python values."""
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    elif hasattr(type(values), "detach"):
        values = convert_tensors(values)
    shape = tuple(getattr(values, "shape", (0,)))
    is_unordered = isinstance(values, Mapping | set | frozenset)
    if is_unordered or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        shape = ()
    if not shape:
        raise InputError(f"`{name}` must be a list or an array with one value per row.")
    if shape[1:] not in ((), (1,)):
        raise InputError(f"`{name}` has the shape {shape}. Give one value per row.")
    if shape[1:]:
        values = np.asarray(values)[:, 0]
    column = _unwrap_primitive_column(values)
    if column is None:
        items = values.tolist() if isinstance(values, np.ndarray) else list(values)
        if set(map(type, items)) in ({bool}, {bool, type(None)}):
            column = pl.Series(items, dtype=pl.Boolean)
        else:
            check_length(name, len(items), reference)
            return items
    check_length(name, len(column), reference)
    return column


def _unwrap_primitive_column(values: Any) -> pl.Series | None:
    """Return an array of strings, numbers or Booleans as a series, without a loop in Python."""
    if hasattr(type(values), "to_pylist"):
        values = pl.Series(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(values, pl.Series):
        if isinstance(dtype, pl.Categorical | pl.Enum):
            return values.cast(pl.String)
        is_primitive = values.dtype.is_numeric() or dtype in (pl.String, pl.Boolean)
        return values if is_primitive else None
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not np.ma.is_masked(values):
        return pl.Series(np.asarray(values))
    return None


def _convert_values(
    name: str, values: pl.Series | list[Any], convert: Callable[[Any], str | None]
) -> pl.Series:
    if isinstance(values, pl.Series):
        if values.dtype == pl.String or convert is not convert_text:
            return (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String)
        values = values.to_list()
    cells = []
    for index, value in enumerate(values):
        try:
            cells.append(value if type(value) is str else convert(to_python(value)))
        except ValueError as error:
            raise InputError(
                f"`{name}` has the {type(value).__name__} {format_values([value])} at index "
                f"{index}. {error}"
            ) from None
    return build_string_column(cells)


def _convert_label_cell(value: Any) -> str | None:
    if not isinstance(value, _COLLECTION_TYPES):
        return convert_scalar(value)
    if not isinstance(value, dict):
        value = list(map(to_python, value))
        if any(isinstance(item, float) and item % 1 for item in value):
            raise ValueError("Give a label or a list of labels. Probabilities belong in `scores`.")
    return json.dumps(value, default=_convert_json_value)


def _convert_json_value(value: Any) -> Any:
    converted = to_python(value)
    return convert_scalar(value) if converted is value else converted


def _convert_indicator_matrix(name: str, indicators: Any) -> list[list[Any]]:
    """Return each row's labels: the column names of a frame, or else its zeros and ones."""
    is_sparse = hasattr(indicators, "toarray")
    matrix = indicators.toarray() if is_sparse else np.asarray(convert_tensors(indicators))
    if matrix.ndim != 2 or not np.isin(matrix, (0, 1)).all():
        raise InputError(
            f"`{name}` has several values per row. Give one, or for several labels a list of them "
            "or a row of zeros and ones. Probabilities belong in `scores`."
        )
    if not hasattr(indicators, "columns"):
        return matrix.astype(int).tolist()
    labels = np.array(to_categories(f"{name}.columns", indicators.columns).to_list())
    return [labels[row.astype(bool)].tolist() for row in matrix]
