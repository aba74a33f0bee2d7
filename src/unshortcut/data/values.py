"""Comparison keys for table cells, so that different spellings of one value are equal."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

import polars as pl

from unshortcut.data import limits
from unshortcut.data.table import normalize_name

# What pandas, R and spreadsheets write for a missing value, in lower case.
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "#value!", "#div/0!", "#ref!", "#name?"}
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d+,\d{1,2})(e[+-]?\d{1,3})?")
_BOOLEAN_KEYS = {"true": "1", "false": "0"}
BOOLEAN_VALUES = {  # by the result of `to_value_key`
    **dict.fromkeys(["1", "yes", "y", "t", "present"], True),
    **dict.fromkeys(["0", "no", "n", "f", "absent"], False),
}


def to_value_key(value: str) -> str:
    """Return a key that is equal for `1`, `1.0`, `1,0` and `True`, and for ` Good ` and `good`."""
    key = normalize_name(value).replace("\u2212", "-")
    if _NUMBER.fullmatch(key):
        return f"{Decimal(key.replace(',', '.')).normalize() + 0:f}"
    key = key.rstrip(".") or key
    return _BOOLEAN_KEYS.get(key, key)


@lru_cache(4 * limits.LABELS)
def to_code_key(value: str) -> str:
    """Return `to_value_key`, but keep the significant zeros of codes such as `3.10` and `007`."""
    key = normalize_name(value).replace("\u2212", "-").removeprefix("+")
    if not _NUMBER.fullmatch(key) or re.search(r"e[+-]|\..*e|^-?\.|^-0[.,]?0*$", key):
        return to_value_key(value)
    return re.sub(r"\.0*$", "", key.replace(",", "."))


def is_number(key: str) -> bool:
    """Return whether `key` is a decimal number."""
    return _NUMBER.fullmatch(key) is not None


def map_distinct(
    column: pl.Series, convert: Callable[[str], object], dtype: type[pl.DataType]
) -> pl.Series:
    """Apply `convert` once to each distinct value of `column`. Nulls stay null."""
    distinct_values = column.drop_nulls().unique()
    if distinct_values.is_empty():
        return pl.Series(column.name, [None] * len(column), dtype)
    converted = pl.Series([convert(value) for value in distinct_values], dtype=dtype)
    return column.replace_strict(distinct_values, converted, default=None, return_dtype=dtype)


def mask_missing(column: pl.Series) -> pl.Series:
    """Strip the cells of `column`, and set each of `MISSING_MARKERS` to null."""
    cells = column.str.strip_chars()
    is_missing = cells.str.to_lowercase().is_in(sorted(MISSING_MARKERS))
    # Among other two-letter codes, such as EU and US, NA is a region.
    if (cells.str.contains("^[A-Z]{2}$") & ~is_missing).any():
        is_missing &= cells != "NA"
    return cells.set(is_missing.fill_null(False), None)
