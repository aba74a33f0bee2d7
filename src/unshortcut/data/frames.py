"""A caller's frame as a `Table`, with the cells that its Parquet file would give."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from unshortcut.data.conversion import to_column_dict
from unshortcut.data.reader.cells import convert_frame
from unshortcut.data.table import Table
from unshortcut.errors import InputError


def read_frame(name: str, frame: Any) -> Table:
    """Convert a polars, pandas, Arrow or Hugging Face table, or a dict of columns."""
    frame = to_column_dict(frame)
    if not hasattr(frame, "columns") and not isinstance(frame, Mapping):
        raise InputError(
            f"`{name}` must be a polars or pandas frame, or a Hugging Face dataset. Read the file "
            "into one first."
        )
    if hasattr(type(frame), "column_names"):
        split = next(iter(frame), "train")
        raise InputError(f'`{name}` has splits. Give one split, such as `{name}["{split}"]`.')
    try:
        rows = pl.DataFrame(frame, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"`{name}` cannot be read as a table: {str(error).splitlines()[0]}. Give it "
            "one type of value in each column."
        ) from None
    if rows.is_empty():
        raise InputError(f"`{name}` has no rows. Give a frame with one for each text.")
    return convert_frame(f"`{name}`", rows)
