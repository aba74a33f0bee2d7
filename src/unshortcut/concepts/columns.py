"""Concepts that a table has as columns: Booleans, lists of names, and metadata."""

import re

import polars as pl

from unshortcut.concepts.concept import Concept, Tags
from unshortcut.data import limits
from unshortcut.data.json_cells import extract_labels
from unshortcut.data.limits import check_concept_count
from unshortcut.data.table import Table, normalize_name
from unshortcut.data.values import (
    BOOLEAN_VALUES,
    MISSING_MARKERS,
    is_number,
    map_distinct,
    mask_missing,
    to_code_key,
    to_value_key,
)
from unshortcut.errors import InputError, format_values

_UNKNOWN = MISSING_MARKERS | {"unknown", "?"}
_NO_CONCEPT = {"", "none", "-"}
_SEPARATORS = r"""[,;|\n]|['"] ['"]"""  # the last: NumPy's ['a' 'b']
_SAMPLE_SIZE = 1000


def tag_column(table: Table, name: str, setting: str) -> list[Tags]:
    """Return one concept for a Boolean column, or one per name for a column of names."""
    column = extract_labels(table.get_column(name, setting), table.locate_row)
    counts = column.rename("value").drop_nulls().value_counts()
    top_values = counts.top_k(_SAMPLE_SIZE, by=["count", "value"]).iter_rows()
    known_counts = [
        (key, row_count)
        for value, row_count in top_values
        if (key := to_value_key(value)) not in _UNKNOWN
    ]
    boolean_count = sum(
        row_count for key, row_count in known_counts if key in BOOLEAN_VALUES or is_number(key)
    )
    if 2 * boolean_count <= sum(row_count for _, row_count in known_counts):
        return _tag_names(table, column, counts["value"])
    valid_keys = {*BOOLEAN_VALUES, *_UNKNOWN, "none"}
    invalid_value = next(
        (value for value in counts["value"].sort() if to_value_key(value) not in valid_keys), None
    )
    if invalid_value is not None:
        raise InputError(
            f"{table.locate_row((column == invalid_value).arg_true()[0])}: the concept column "
            f"{column.name!r} holds {format_values([invalid_value])}. Use true or false (or 1 or "
            "0), and leave it empty if it is not known. For a column of categories, use it as "
            "metadata instead."
        )
    present = map_distinct(
        column, lambda value: BOOLEAN_VALUES.get(to_value_key(value)), pl.Boolean
    )
    return [Tags(Concept(normalize_name(column.name), "column", column.name), present)]


def parse_names(value: str) -> set[str]:
    """Return the normalized names that the cell `value` lists."""
    return set(map(_normalize_part, re.split(_SEPARATORS, value))) - _NO_CONCEPT


def _normalize_part(part: str) -> str:
    return normalize_name(part).strip(" []{}'\".")


def _tag_names(table: Table, column: pl.Series, values: pl.Series) -> list[Tags]:
    """Return a concept per name. Python runs only on the distinct parts of `values`."""
    split_parts = (
        pl.col("part").str.normalize("NFKC").str.replace_all(_SEPARATORS, ",").str.split(",")
    )
    numbered = pl.DataFrame({"part": values}).with_row_index("value")
    parts = numbered.with_columns(split_parts).explode("part")
    if (part_count := parts["part"].n_unique()) > 20 * limits.CONCEPTS:  # free text: fail fast
        check_concept_count(part_count, table.locate_column(column.name))
    parts = parts.with_columns(name=map_distinct(parts["part"], _normalize_part, pl.String))
    is_unknown = pl.col("name").is_in(sorted(_UNKNOWN - {""}))
    unknown_indices = parts.filter(is_unknown & ~pl.col("value").is_duplicated())["value"]
    concept_parts = parts.filter(~is_unknown, ~pl.col("name").is_in(sorted(_NO_CONCEPT)))
    values_by_name = concept_parts.group_by("name").agg("value").sort("name")
    if values_by_name.is_empty():
        raise InputError(
            f"{table.locate_column(column.name)} names no concept. Fill it, or choose another."
        )
    check_concept_count(values_by_name.height, table.locate_column(column.name))
    positions = pl.int_range(len(values), eager=True)
    codes = column.replace_strict(values, positions, default=len(values))
    # The extra position, the last, is for an empty value.
    absent = pl.repeat(False, len(values) + 1, eager=True).scatter(unknown_indices.sort(), None)
    return [
        Tags(
            Concept(name, "column", column.name),
            absent.clone().scatter(value_indices.sort(), True).gather(codes),
        )
        for name, value_indices in zip(values_by_name["name"], values_by_name["value"], strict=True)
    ]


def tag_metadata(table: Table, name: str, setting: str) -> list[Tags]:
    """Return a concept such as `brand=acme` for each value. A missing value is unknown in all."""
    column = mask_missing(extract_labels(table.get_column(name, setting), table.locate_row))
    if column.n_unique() > 10 * limits.CONCEPTS:
        check_concept_count(column.n_unique(), table.locate_column(column.name))
    values = map_distinct(column, _normalize_category, pl.String)
    categories = values.drop_nulls().unique().sort()
    check_concept_count(len(categories), table.locate_column(column.name))
    if not 2 <= len(categories) <= max(limits.SPARSE_CATEGORIES, len(values) / 2):
        raise InputError(
            f"{table.locate_column(column.name)} has {len(categories):,} different values in "
            f"{len(values):,} rows, so there are no categories to compare. Choose a column such "
            "as brand or language."
        )
    family = normalize_name(column.name)
    values = values.cast(pl.Enum(categories))
    return [
        Tags(Concept(f"{family}={value}", "column", column.name, family), values == value)
        for value in categories
    ]


def read_categories(table: Table, header: str) -> pl.Series:
    """Return the values of a column, as the names of its concepts have them."""
    return map_distinct(
        mask_missing(extract_labels(table.frame[header], table.locate_row)),
        _normalize_category,
        pl.String,
    )


def _normalize_category(value: str) -> str:
    return (
        normalize_name(value) if normalize_name(value) in ("true", "false") else to_code_key(value)
    )
